// Package sidedoor lets trainyard act as a pod's supervisor or agent without
// first initialising Kubernetes' packages, which would cost each of them a tenth
// of a second. Import it for its effect.
//
// Go initialises the packages that are ready in the order of their paths, and ours sort before k8s.io.
// A door opens once all that it imports is ready, so each is a package that imports only what it needs.
package sidedoor

import (
	"os"

	"github.com/trainyard-ml/trainyard/internal/agent"
	"github.com/trainyard-ml/trainyard/internal/agent/bucket"
	"github.com/trainyard-ml/trainyard/internal/agent/cmdline"
	_ "github.com/trainyard-ml/trainyard/internal/local/sidedoor/quick"      // opens second
	_ "github.com/trainyard-ml/trainyard/internal/local/sidedoor/supervisor" // opens first
)

// This door opens late, as the S3 client imports packages of net/http that nothing before k8s.io does.
func init() {
	if len(os.Args) > 1 && os.Args[1] == cmdline.LocalCommand {
		os.Exit(agent.Main(os.Args[2:], bucket.Fetch))
	}
}
