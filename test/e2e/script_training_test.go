//go:build e2e

package e2e

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
)

// spiralSamples are four passes over 6,000 points.
const spiralSamples = 4 * 6000

const printDigestOfModel = `import sys, torch, data, model
loaded = model.build(data.ARMS)
loaded.load_state_dict(torch.load(sys.argv[1]))
print(model.digest(loaded))`

// trainSpirals trains a project of several files, and loads its model on this machine.
func trainSpirals(s *session) {
	s.dir = s.repoPath("examples/spirals")
	run := s.run("train.py", "--workers", "2", "--name", "spirals")
	weights := s.wantOneModelOf(spiralSamples, run.ok(), "master-0", "worker-0")
	s.wantIn(run.stderr, "Outputs: checkpoints/", "trainyard outputs spirals")

	model := filepath.Join(s.download("spirals"), "checkpoints/model.pt")
	if loaded := strings.TrimSpace(s.command("python3", "-B", "-c", printDigestOfModel, model).ok()); loaded != weights {
		s.Errorf("the downloaded model has the weights %s, and the ranks had %s", loaded, weights)
	}
	if inProject, _ := filepath.Glob(filepath.Join(s.dir, "checkpoints")); len(inProject) > 0 {
		s.Errorf("the job wrote %v into the project itself", inProject)
	}
}

// runDemo runs the README's main command, which "make demo" is, word for word.
func runDemo(s *session) {
	s.dir = s.repoPath(".")
	logs := s.command("bin/trainyard", "run", "examples/spirals/train.py", "--workers", "2").ok()
	s.wantOneModelOf(spiralSamples, logs, "master-0", "worker-0")
}

func trainTensorFlowScript(s *session) {
	s.dir = s.repoPath("examples/tensorflow")
	logs := s.run("train.py", "--workers", "2", "--", "--epochs", "1").ok()
	s.wantOneModelOf(totalSamples/2, logs, "worker-0", "worker-1")
	if got := s.wantState(s.onlyJob(), "Succeeded"); got.Kind != "TFJob" {
		s.Errorf("got a %s, want a TFJob", got.Kind)
	}
}

func spanWorkersWithLightning(s *session) {
	logs := s.run("plain_trainer.py", "--workers", "2").ok()
	// Ranks that trained alone would have seen all eight samples, or have different weights.
	first := regexp.MustCompile(`\[master-0\] rank=0 (world=2 samples=4 weight=\S+\n)`).FindStringSubmatch(logs)
	if first == nil {
		s.Fatalf("want rank 0 of 2 to report half of the samples in:\n%s", logs)
	}
	s.wantIn(logs, "[worker-0] rank=1 "+first[1])
}

func launchWithTorchrun(s *session) {
	s.wantAllReduced(s.run("--workers", "2", "--", "torchrun", "all_reduce.py").ok(), 1)
}

func startProcessesInEachWorker(s *session) {
	s.wantAllReduced(s.run("all_reduce.py", "--workers", "2", "--processes", "2").ok(), 2)
}

// startOneProcessPerGPU has GPUs that are only advertised, so it reduces on the CPU.
func startOneProcessPerGPU(s *session) {
	for _, node := range []string{"1", "2"} {
		s.command(s.testcluster, "advertise", node, "nvidia.com/gpu=2").ok()
	}
	s.wantAllReduced(s.run("all_reduce.py", "--workers", "2", "--gpus", "2").ok(), 2)
	// Only their requests for GPUs make sure that the workers share no node.
	s.wantSucceededAcrossNodes(s.onlyJob())
	s.wantIn(s.kubectl("get", "pods", "-o", `jsonpath={.items[*].spec.containers[0].resources.limits.nvidia\.com/gpu}`).ok(), "2 2")
}

// wantAllReduced checks the output of all_reduce.py from two workers.
func (s *session) wantAllReduced(logs string, processes int) {
	s.Helper()
	s.wantAllReducedBy(logs, processes, "master-0", "worker-0")
}

func (s *session) wantAllReducedBy(logs string, processes int, replicas ...string) {
	s.Helper()
	world := len(replicas) * processes
	for rank := range world {
		replica := replicas[rank/processes]
		s.wantIn(logs, fmt.Sprintf("[%s] local=%d rank=%d world=%d sum=%d\n", replica, rank%processes, rank, world, world*(world+1)/2))
	}
}
