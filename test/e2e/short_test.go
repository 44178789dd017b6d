//go:build e2e

package e2e

import (
	"slices"
	"testing"
)

// repeats names the scenarios that a short run leaves to another suite. Each framework, each
// kind of job and each way to resize stays on both targets, in one of its forms.
// hack/e2e fails if no suite has played one of them.
var repeats = map[string][]string{
	"TestLocal": {
		// The ordinary user plays these in local mode.
		"pytorch", "lightning", "kubectl", "scale", "stop-resume-rm", "failure",
		"script-pytorch", "script-tensorflow", "script-lightning", "script-torchrun", "script-processes", "script-retry",
		"script-odd-names", "script-secret", "script-again", "script-notebook", "script-packages", "script-mxnet",
		"pipeline-flow", "fault-observed-plain-job",
		// The cluster plays these.
		"parameter-server", "script-elastic", "xgboost", "jax", "paddle", "mxnet",
	},
	"TestCluster": {
		"tensorflow", "elastic", "script-lightning", "script-xgboost", "script-jax", "script-paddle", "script-mxnet",
		"mpi-v1-openmpi4", "mpi-v1-intel", "script-mpi-mpich", "script-mpi-failure", "trainjob-jax", "trainjob-xgboost",
		"metrics-lightning", "fault-observed-tensorflow",
	},
}

func skipRepeat(t *testing.T, suite, scenario string) {
	if testing.Short() && slices.Contains(repeats[suite], scenario) {
		t.Skip("another suite plays it")
	}
}
