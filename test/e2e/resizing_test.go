//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"

	corev1 "k8s.io/api/core/v1"
)

// shareOfCPU keeps torchrun's heartbeats going: on a cluster, a pod that requests no CPU gets only what other scenarios leave.
const shareOfCPU = "--cpus=0.1"

func (m *manifest) withArguments(args ...string) *manifest {
	return m.editPods(func(pod *corev1.PodTemplateSpec) { pod.Spec.Containers[0].Args = args })
}

func loseAndGainElasticWorker(s *session) {
	s.trainyard("run", s.pointsExample("elastic").withArguments("--await-sizes", "3", "2", "3").file(), "-d").ok()
	s.shrinkAndGrow("spirals-elastic")
	s.wantSucceededAcrossNodes("spirals-elastic")
}

func resizeElasticScript(s *session) {
	s.dir = s.repoPath("examples/elastic")
	s.run("train.py", "--name", "spirals", "--workers", "2:3", shareOfCPU, "-d", "--", "--await-sizes", "3", "2", "3").ok()
	s.shrinkAndGrow("spirals")
	_, err := os.Stat(filepath.Join(s.download("spirals"), "model.pt"))
	s.check(err)
}

// shrinkAndGrow takes examples/elastic from three workers to two and back.
func (s *session) shrinkAndGrow(name string) {
	s.Helper()
	s.awaitSizes(name+"-worker-0", 3)
	survivor := s.pods()[name+"-worker-1"].UID
	s.kubectl("scale", "pytorchjob/"+name, "--replicas", "2").ok()
	s.awaitSizes(name+"-worker-0", 3, 2)
	s.kubectl("scale", "pytorchjob/"+name, "--replicas", "3").ok()
	s.trainyard("wait", name).ok()

	var logs string
	for index := range 3 {
		pod := fmt.Sprintf("%s-worker-%d", name, index)
		s.awaitLog(pod, " accuracy=")
		logs += regexp.MustCompile(`(?m)^`).ReplaceAllString(s.kubectl("logs", pod).ok(), fmt.Sprintf("[worker-%d] ", index)) + "\n"
	}
	s.wantOneModelOf(pointCount, logs, s.inOrderOfRank(logs, "worker-0", "worker-1", "worker-2")...)
	// The newcomer took over what the others had learned, and they were not replaced for it.
	s.numberIn(logs, `\[worker-2\] training as rank \d of 3 from epoch ([1-9]\d*)`)
	if now := s.pods()[name+"-worker-1"].UID; now != survivor {
		s.Errorf("worker 1 was replaced")
	}
}

// awaitSizes waits until a worker has been rank 0 of these numbers of ranks, in this order.
// The order matters: if one worker is slow to start, the other two begin without it.
func (s *session) awaitSizes(pod string, sizes ...int) {
	s.Helper()
	pattern := "(?s)"
	for _, size := range sizes {
		pattern += fmt.Sprintf("training as rank 0 of %d .*", size)
	}
	wanted := regexp.MustCompile(pattern)
	s.await(func() error {
		if logs := s.kubectl("logs", pod).String(); !wanted.MatchString(logs) {
			return fmt.Errorf("want %s in:\n%s", wanted, logs)
		}
		return nil
	})
}

// outliveRendezvousHost deletes the one worker that torchrun cannot do without.
func outliveRendezvousHost(s *session) {
	s.run("--name", "sum", "--workers", "2:2", shareOfCPU, "-d", "--", "torchrun", "wait_for_retry.py").ok()
	s.awaitLog("sum-worker-0", "has met the others")
	s.awaitLog("sum-worker-1", "has met the others")
	s.kubectl("delete", "pod", "sum-worker-0").ok()
	s.trainyard("wait", "sum").ok()
	s.wantIn(s.kubectl("logs", "sum-worker-0").ok(), "rank=0 world=2 sum=3\n")
	s.wantIn(s.kubectl("logs", "sum-worker-1").ok(), "rank=1 world=2 sum=3\n")
}

func removeAndAddDynamicWorkers(s *session) {
	const name = "spirals-dynamic-workers"
	resize := func(count int) {
		s.kubectl("patch", "tfjob", name, "--type", "merge", "-p", fmt.Sprintf(`{"spec":{"tfReplicaSpecs":{"Worker":{"replicas":%d}}}}`, count)).ok()
	}
	s.trainyard("run", s.example("dynamic-workers/job.yaml").withArguments("--await-workers", "3").file(), "-d").ok()
	s.awaitLog(name+"-worker-1", "training as worker 1")
	first := s.pods()[name+"-worker-0"].UID
	resize(1)
	s.awaitPods(corev1.PodRunning, name+"-ps-0", name+"-worker-0")
	resize(3)
	s.trainyard("wait", name).ok()
	s.wantSucceededAcrossNodes(name)

	// Only the parameter server can tell worker 0 of the others' steps.
	logs := s.kubectl("logs", name+"-worker-0").ok()
	s.numberIn(logs, `steps by worker: [1-9]\d* [1-9]\d* ([1-9]\d*)\n`)
	if accuracy := s.numberIn(logs, `accuracy=([\d.]+)`); accuracy < minAccuracy {
		s.Errorf("accuracy is %v, want at least %v", accuracy, minAccuracy)
	}
	if now := s.pods()[name+"-worker-0"].UID; now != first {
		s.Errorf("worker 0 was replaced")
	}
}

// numberIn returns what the pattern's group matches, which it must.
func (s *session) numberIn(text, pattern string) float64 {
	s.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(text)
	if match == nil {
		s.Fatalf("want %s in:\n%s", pattern, text)
	}
	s.Log(match[0])
	number, err := strconv.ParseFloat(match[1], 64)
	s.check(err)
	return number
}
