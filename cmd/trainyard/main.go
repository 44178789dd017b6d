// Command trainyard runs distributed training on this machine or on Kubernetes.
package main

import (
	"os"

	"github.com/trainyard-ml/trainyard/internal/cli"
	"github.com/trainyard-ml/trainyard/internal/local/daemon"
	_ "github.com/trainyard-ml/trainyard/internal/local/sidedoor" // supervisors and agents start there
)

func main() {
	os.Exit(cli.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr, daemon.Run))
}
