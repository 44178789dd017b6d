// Package sidedoor lets trainyard act as a pod's supervisor or agent without
// first initialising Kubernetes' packages, which would cost each of them a tenth
// of a second. Import it for its effect.
package sidedoor

import (
	"os"

	"github.com/trainyard-ml/trainyard/internal/agent"
	_ "github.com/trainyard-ml/trainyard/internal/local/sidedoor/supervisor" // opens first
)

// Go initialises the packages that are ready in the order of their paths, and ours sorts before k8s.io.
func init() {
	if len(os.Args) > 1 && os.Args[1] == agent.LocalCommand {
		os.Exit(agent.Main(os.Args[2:]))
	}
}
