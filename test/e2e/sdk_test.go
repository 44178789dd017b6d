//go:build e2e

package e2e

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

// sdk runs a program that uses one of Kubeflow's SDKs, with nothing set but the kubeconfig. It must give no warning.
func (s *session) sdk(program string, args ...string) string {
	s.Helper()
	user := *s
	user.exported = append(slices.Clip(s.exported), "KUBECONFIG="+cmp.Or(s.user, s.kubeconfig))
	arguments := append([]string{filepath.Join("sdk", program), s.namespace, s.image, s.hostPath()}, args...)
	done := user.command(filepath.Join(s.toolFolder("sdk"), "bin", "python3"), arguments...).exits(0)
	if done.stderr != "" {
		s.Errorf("the SDK complained:\n%s", done)
	}
	return done.stdout
}

func useTrainerClient(s *session) {
	s.wantIn(s.sdk("trainer_client.py"),
		"runtimes: deepspeed-distributed jax-distributed torch-distributed xgboost-distributed\n",
		"status: Complete node-0=Succeeded node-1=Succeeded\n", "node-0 rank=0 total=11\n", "node-1 rank=1 total=11\n",
		"events: True\n", "listed: True\n", "left: []\n")
	s.awaitNoPods()
	// The SDK has the function written under its file's name, and local pods start in this folder.
	if _, err := os.Stat(s.repoPath("test/e2e/testdata/trainer_client.py")); err == nil {
		s.Error("the function was written to the user's folder")
	}
}

func awaitResumedJobWithTrainerClient(s *session) {
	s.create(fmt.Sprintf(`{"apiVersion": "trainer.kubeflow.org/v1alpha1", "kind": "TrainJob", "metadata": {"name": "resumed"}, "spec": {
		"suspend": true, "runtimeRef": {"name": "torch-distributed"}, "trainer": {"numNodes": 2, "image": %q, "command": ["sleep", "600"]}}}`, cmp.Or(s.image, "unused")))
	s.kubectl("wait", "trainjob/resumed", "--for", "condition=Suspended", "--timeout", awaitTimeout.String()).ok()
	s.trainyard("resume", "resumed").ok()
	s.wantIn(s.sdk("trainer_client.py", "resumed"), "status: Running\n")
}

func useTrainingClient(s *session) {
	s.wantIn(s.sdk("training_client.py"),
		"succeeded: True\n", "sum-master-0 rank=0 total=11\n", "sum-worker-0 rank=1 total=11\n", "pytorchjob/sum", "listed: sum\n", "left: []\n")
	s.awaitNoPods()
}
