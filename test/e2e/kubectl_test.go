//go:build e2e

package e2e

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

// applyAndWatchWithKubectl never calls trainyard. It runs a job with one
// worker, then edits the manifest and runs it with five.
func applyAndWatchWithKubectl(s *session) {
	for _, workers := range []int{1, 5} {
		file := s.testdata("all-reduce.yaml").withWorkers(workers).file()
		s.wantIn(s.kubectl("apply", "-f", file).ok(), "pytorchjob.kubeflow.org/all-reduce created")

		pods := pytorchPods("all-reduce", workers)
		s.await(func() error { return contains(s.kubectl("get", "pods").ok(), pods...) })
		s.await(func() error {
			if s.pods()[pods[0]].Status.Phase == corev1.PodPending {
				return fmt.Errorf("%s is pending", pods[0])
			}
			return nil
		})
		// Importing PyTorch takes seconds, so the sum arrives while kubectl follows the log.
		world := workers + 1
		outcome := fmt.Sprintf("world=%d sum=%d\n", world, world*(world+1)/2)
		s.wantIn(s.kubectl("logs", "-f", pods[0]).ok(), outcome)

		s.awaitPods(corev1.PodSucceeded, pods...)
		for rank, pod := range pods {
			s.wantIn(s.kubectl("logs", pod).ok(), fmt.Sprintf("rank=%d %s", rank, outcome))
		}
		s.kubectl("wait", "pytorchjob/all-reduce", "--for", "condition=Succeeded", "--timeout", "1m").ok()
		s.wantIn(s.kubectl("get", "pytorchjobs").ok(), "STATE", "Succeeded")
		s.wantSucceededInYAML(workers)

		s.kubectl("delete", "-f", file).ok()
		s.awaitNoPods()
	}
}

func (s *session) wantSucceededInYAML(workers int) {
	s.Helper()
	var list struct {
		Items []struct {
			Status struct {
				StartTime, CompletionTime string
				ReplicaStatuses           map[string]struct{ Active, Succeeded int }
			}
		}
	}
	text := s.kubectl("get", "pytorchjobs", "-o", "yaml").ok()
	s.check(yaml.Unmarshal([]byte(text), &list))
	if len(list.Items) != 1 {
		s.Fatalf("want one job in:\n%s", text)
	}
	status := list.Items[0].Status
	if status.StartTime == "" || status.CompletionTime == "" {
		s.Errorf("want a start and a completion time in:\n%s", text)
	}
	for role, count := range map[string]int{"Master": 1, "Worker": workers} {
		if got := status.ReplicaStatuses[role]; got.Succeeded != count || got.Active != 0 {
			s.Errorf("%s: got %+v, want %d succeeded and none active", role, got, count)
		}
	}
	s.wantIn(text, "reason: PyTorchJobSucceeded")
}

// scaleWithKubectl resizes a running job, up with "scale" and down with "apply".
func scaleWithKubectl(s *session) {
	s.kubectl("apply", "-f", s.testdata("idle.yaml").file()).ok()
	s.awaitPods(corev1.PodRunning, pytorchPods("idle", 1)...)

	s.kubectl("scale", "pytorchjob/idle", "--replicas", "5").ok()
	s.awaitPods(corev1.PodRunning, pytorchPods("idle", 5)...)
	s.awaitLog("idle-worker-4", "rank=5 world=6")

	s.kubectl("apply", "-f", s.testdata("idle.yaml").withWorkers(2).file()).ok()
	s.awaitPods(corev1.PodRunning, pytorchPods("idle", 2)...)
}
