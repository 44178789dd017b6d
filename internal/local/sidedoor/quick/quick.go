// Package quick is the side door of an agent that has no bucket to read.
package quick

import (
	"os"

	"github.com/trainyard-ml/trainyard/internal/agent"
	"github.com/trainyard-ml/trainyard/internal/agent/cmdline"
)

func init() {
	if len(os.Args) > 1 && os.Args[1] == cmdline.LocalCommand && !agent.MayFetchBucket() {
		os.Exit(agent.Main(os.Args[2:], nil))
	}
}
