// Command trainyard-agent works inside a script's pods: it fetches the code, runs it and saves its outputs.
package main

import (
	"os"

	"github.com/trainyard-ml/trainyard/internal/agent"
	"github.com/trainyard-ml/trainyard/internal/agent/bucket"
)

func main() { os.Exit(agent.Main(os.Args[1:], bucket.Fetch)) }
