//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
)

// pointCount is the size of the training set in examples/points.py.
const pointCount = 6000

// pointsExample is an example that writes into its working folder, which our ConfigMap of scripts cannot be.
func (s *session) pointsExample(name string) *manifest {
	return s.example(name + "/job.yaml").editPods(func(pod *corev1.PodTemplateSpec) {
		if container := &pod.Spec.Containers[0]; container.WorkingDir != "" {
			script := &container.Command[len(container.Command)-1]
			*script, container.WorkingDir = filepath.Join(container.WorkingDir, *script), "/tmp"
		}
	})
}

func trainXGBoost(s *session) { s.trainOnPoints("xgboost", pointCount, "master-0", "worker-0") }
func trainJAX(s *session)     { s.trainOnPoints("jax", 10*pointCount, "worker-0", "worker-1") }
func trainPaddle(s *session)  { s.trainOnPoints("paddle", 4*pointCount, "worker-0", "worker-1") }

func (s *session) trainOnPoints(example string, samples int, replicas ...string) {
	s.Helper()
	logs := s.trainyard("run", s.pointsExample(example).file()).ok()
	s.wantOneModelOf(samples, logs, s.inOrderOfRank(logs, replicas...)...)
	for _, replica := range replicas {
		s.wantIn(logs, fmt.Sprintf("[%s] all ranks together saw %d samples\n", replica, samples))
	}
	s.wantSucceededAcrossNodes("spirals-" + example)
}

func trainMXNet(s *session) {
	s.wantOneMXNetModel(s.trainyard("run", s.pointsExample("mxnet").file()).ok())
	s.wantSucceededAcrossNodes("spirals-mxnet")
}

func (s *session) wantOneMXNetModel(logs string) {
	s.Helper()
	s.wantOneModelOf(4*pointCount, logs, s.inOrderOfRank(logs, "worker-0", "worker-1")...)
}

// inOrderOfRank sorts replicas by the rank that they report, for the frameworks that deal ranks themselves.
func (s *session) inOrderOfRank(logs string, replicas ...string) (sorted []string) {
	s.Helper()
	for rank := range replicas {
		pattern := fmt.Sprintf(`(?m)^\[(%s)\] +rank=%d `, strings.Join(replicas, "|"), rank)
		match := regexp.MustCompile(pattern).FindStringSubmatch(logs)
		if match == nil {
			s.Fatalf("want one of %v to report as rank %d in:\n%s", replicas, rank, logs)
		}
		sorted = append(sorted, match[1])
	}
	return sorted
}

// trainSideBySide runs two jobs of a kind at once, in one folder and on one address.
func trainSideBySide(s *session) {
	for _, example := range []struct {
		name, environment string
		samples           int
		replicas          []string
	}{
		{"xgboost", "frameworks", pointCount, []string{"master-0", "worker-0"}},
		{"paddle", "frameworks", 4 * pointCount, []string{"worker-0", "worker-1"}},
		{"mxnet", "mxnet", 4 * pointCount, []string{"worker-0", "worker-1"}},
	} {
		using(example.environment, func(s *session) {
			file, names := s.pointsExample(example.name).file(), []string{example.name + "-a", example.name + "-b"}
			for _, name := range names {
				s.trainyard("run", file, "--name", name, "-d").ok()
			}
			for _, name := range names {
				s.trainyard("wait", name).ok()
				logs := s.trainyard("logs", name, "-f").ok()
				s.wantOneModelOf(example.samples, logs, s.inOrderOfRank(logs, example.replicas...)...)
			}
		})(s)
	}
}

func meetThroughTracker(s *session) {
	s.sumOverTwoProcessesEach("plain_xgboost.py", "XGBoostJob", "master-0", "worker-0")
}

func initializeJAXWithoutArguments(s *session) {
	s.sumOverTwoProcessesEach("plain_jax.py", "JAXJob", "worker-0", "worker-1")
}

func startPaddleWithoutLauncher(s *session) {
	s.sumOverTwoProcessesEach("plain_paddle.py", "PaddleJob", "worker-0", "worker-1")
}

func (s *session) sumOverTwoProcessesEach(script, kind string, replicas ...string) {
	s.Helper()
	s.wantAllReducedBy(s.runAcrossNodes(script, "--name", "sum", "--workers", "2", "--processes", "2").ok(), 2, replicas...)
	s.wantSucceededAs("sum", kind)
}

func trainMXNetScript(s *session) {
	s.dir = s.repoPath("examples/mxnet")
	s.wantOneMXNetModel(s.runAcrossNodes("train.py", "--name", "spirals", "--workers", "2").ok())
	s.wantSucceededAs("spirals", "MXJob")
	_, err := os.Stat(filepath.Join(s.download("spirals"), "model.params"))
	s.check(err)

	// Its scheduler and server are never called on, and must not keep the job from succeeding.
	s.dir = s.folderOf(files{"alone.py": "import os, mxnet\nprint('rank', os.environ['RANK'], 'of', os.environ['WORLD_SIZE'])\n"})
	s.wantIn(s.run("alone.py", "--workers", "2").ok(), "[worker-0] rank 0 of 2\n", "[worker-1] rank 1 of 2\n")
}

var slicesNamed atomic.Int32

// runAcrossNodes is run for two workers that, on the test cluster, find no room on one node.
func (s *session) runAcrossNodes(args ...string) result {
	s.Helper()
	if s.testcluster == "" {
		return s.run(args...)
	}
	// A kind of slice each, or jobs that run together would each hold half of what they need.
	slice := fmt.Sprintf("mig-1g.%dgb", slicesNamed.Add(1))
	for _, node := range []string{"1", "2"} {
		s.command(s.testcluster, "advertise", node, "nvidia.com/"+slice+"=1").ok()
	}
	// Paddle would take a worker with a GPU at its word.
	return s.run(append(args, "--gpus", slice, "--env", "PADDLE_DISTRI_BACKEND=gloo")...)
}

func (s *session) wantSucceededAs(name, kind string) {
	s.Helper()
	s.wantSucceededAcrossNodes(name)
	if got := s.job(name).Kind; got != kind {
		s.Errorf("got a %s, want a %s", got, kind)
	}
}

// failInOneMXNetWorker would hang if that worker waited for the other as it exits.
func failInOneMXNetWorker(s *session) {
	s.dir = s.folderOf(files{"fail.py": "import mxnet as mx\nstore = mx.kv.create('dist_sync')\nassert store.rank == 0, 'only this worker'\nstore._barrier()\nstore._barrier()\n"})
	s.wantIn(s.run("fail.py", "--workers", "2").exits(1).stdout, "only this worker")
}
