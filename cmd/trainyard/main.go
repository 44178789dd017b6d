// Command trainyard runs distributed training on this machine or on Kubernetes.
package main

import (
	"os"

	"github.com/trainyard-ml/trainyard/internal/cli"
	"github.com/trainyard-ml/trainyard/internal/local/daemon"
	"github.com/trainyard-ml/trainyard/internal/local/node/shim"
)

func main() {
	shim.Intercept()
	os.Exit(cli.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr, daemon.Run))
}
