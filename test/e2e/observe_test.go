//go:build e2e

package e2e

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// job is what "trainyard get -o json" prints.
type job struct {
	Name, Namespace, Kind  string
	State, Reason, Message string
	Replicas               []struct{ Name, Pod, State, Node string }
	Origin                 struct{ Code, Repeats string }
}

func (s *session) job(name string) job {
	s.Helper()
	var got job
	s.trainyard("get", name, "-o", "json").decode(&got)
	return got
}

func (s *session) wantState(name, state string) job {
	s.Helper()
	got := s.job(name)
	if got.State != state {
		s.Fatalf("want state %s, got %+v", state, got)
	}
	return got
}

// pods returns the namespace's pods by name.
func (s *session) pods() map[string]corev1.Pod {
	s.Helper()
	var list corev1.PodList
	s.kubectl("get", "pods", "-o", "json").decode(&list)
	pods := map[string]corev1.Pod{}
	for _, pod := range list.Items {
		pods[pod.Name] = pod
	}
	return pods
}

// awaitPods waits until the namespace holds just the named pods, all in the given phase.
func (s *session) awaitPods(phase corev1.PodPhase, names ...string) map[string]corev1.Pod {
	s.Helper()
	var pods map[string]corev1.Pod
	s.await(func() error {
		pods = s.pods()
		for name, pod := range pods {
			if !slices.Contains(names, name) || pod.Status.Phase != phase {
				return fmt.Errorf("pod %s is %s; want only %v, all %s", name, pod.Status.Phase, names, phase)
			}
		}
		if len(pods) != len(names) {
			return fmt.Errorf("%d pods exist; want %v", len(pods), names)
		}
		return nil
	})
	return pods
}

func (s *session) awaitNoPods() {
	s.Helper()
	s.await(func() error {
		if left := len(s.pods()); left > 0 {
			return fmt.Errorf("%d pods are left", left)
		}
		return nil
	})
}

func (s *session) awaitLog(pod string, parts ...string) {
	s.Helper()
	s.await(func() error { return contains(s.kubectl("logs", pod).String(), parts...) })
}

// pytorchPods names the pods of a PyTorchJob that has a master, in order of rank.
func pytorchPods(job string, workers int) []string {
	names := []string{job + "-master-0"}
	for index := range workers {
		names = append(names, fmt.Sprintf("%s-worker-%d", job, index))
	}
	return names
}
