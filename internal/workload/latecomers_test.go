package workload

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/job"
)

func TestLatecomers(t *testing.T) {
	pod := func(replica string, phase corev1.PodPhase) *corev1.Pod {
		role, index, _ := strings.Cut(replica, "-")
		made := &corev1.Pod{Status: corev1.PodStatus{Phase: phase}}
		made.Labels = map[string]string{kubeflowv1.ReplicaTypeLabel: role, kubeflowv1.ReplicaIndexLabel: index}
		return made
	}
	lead := pod("worker-0", corev1.PodSucceeded)
	for name, test := range map[string]struct {
		pods     []*corev1.Pod
		late     []string
		patience time.Duration
	}{
		"all ended":         {[]*corev1.Pod{lead, pod("worker-1", corev1.PodFailed)}, nil, time.Minute},
		"workers":           {[]*corev1.Pod{pod("worker-10", corev1.PodRunning), lead, pod("worker-2", corev1.PodRunning)}, []string{"worker-2", "worker-10"}, time.Minute},
		"parameter servers": {[]*corev1.Pod{lead, pod("ps-0", corev1.PodRunning), pod("worker-1", corev1.PodRunning)}, []string{"worker-1"}, 15 * time.Second},
	} {
		if late, patience := Latecomers(test.pods); !slices.Equal(late, test.late) || patience != test.patience {
			t.Errorf("%s: got %v for %s, want %v for %s", name, late, patience, test.late, test.patience)
		}
	}
}

func TestOnlyWorkersAreCutShort(t *testing.T) {
	stopped := func(role string, change func(*corev1.Pod)) *corev1.Pod {
		pod := &corev1.Pod{Spec: corev1.PodSpec{ActiveDeadlineSeconds: new(job.StopDeadline), Containers: []corev1.Container{{Name: "main"}}}}
		pod.Status.Phase, pod.Labels = corev1.PodFailed, map[string]string{kubeflowv1.ReplicaTypeLabel: role, kubeflowv1.ReplicaIndexLabel: "0"}
		change(pod)
		return pod
	}
	asItIs := func(*corev1.Pod) {}
	pods := []*corev1.Pod{
		stopped("worker", asItIs),
		stopped("failed", func(pod *corev1.Pod) { pod.Spec.ActiveDeadlineSeconds = nil }),
		stopped("server", func(pod *corev1.Pod) { pod.Annotations = map[string]string{trainyard.Serves: "true"} }),
		stopped("done", func(pod *corev1.Pod) {
			pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: "sidecar"})
			pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "main", State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{}}}}
		}),
	}
	if got := slices.Concat(CutShort(pods), CutShort(append(pods, stopped("ps", asItIs)))); !slices.Equal(got, []string{"worker-0"}) {
		t.Errorf("got %v", got)
	}
}
