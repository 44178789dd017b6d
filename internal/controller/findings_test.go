package controller

import (
	"context"
	"testing"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/fake"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ml/trainyard/internal/evidence"
	"github.com/trainyard-ml/trainyard/internal/workload"
)

type withPods struct {
	client.Client
	pods []corev1.Pod
}

func (c withPods) List(_ context.Context, list client.ObjectList, _ ...client.ListOption) error {
	list.(*corev1.PodList).Items = c.pods
	return nil
}

func TestAJobThatWaitedForTheOperatorGetsNoWarning(t *testing.T) {
	blocked := map[string]any{"type": "Blocked", "status": "True", "reason": "FailedCreate", "message": "a policy refuses the pods"}
	for want, conditions := range [][]any{nil, {blocked}} {
		w := workload.Workload{Unstructured: &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": "kubeflow.org/v1", "kind": "PyTorchJob", "metadata": map[string]any{"namespace": "team", "name": "old"},
			"status": map[string]any{"conditions": conditions},
		}}}
		w.SetCreationTimestamp(metav1.NewTime(time.Now().Add(-time.Hour)))
		core := fake.NewClientset().CoreV1()
		r := &findingsReconciler{kind: w.GroupVersionKind(), client: withPods{}, budget: rate.NewLimiter(1, 1), sources: evidence.Sources{Core: core}}
		if _, err := r.look(t.Context(), w, w.Summarize(nil, time.Now()), &look{said: map[string]saying{}}); err != nil {
			t.Fatal(err)
		}
		if events, err := core.Events("team").List(t.Context(), metav1.ListOptions{}); err != nil || len(events.Items) != want {
			t.Errorf("with the conditions %v, the events are %v (%v); want %d", conditions, events, err, want)
		}
	}
}

func TestARestartBetweenTwoDistantLooksIsAnnounced(t *testing.T) {
	ago := func(d time.Duration) metav1.Time { return metav1.NewTime(time.Now().Add(-d)) }
	w := workload.Workload{Unstructured: &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "kubeflow.org/v1", "kind": "PyTorchJob", "metadata": map[string]any{"namespace": "team", "name": "old"},
		"status": map[string]any{"conditions": []any{map[string]any{"type": "Running", "status": "True"}}},
	}}}
	w.SetCreationTimestamp(ago(time.Hour))
	pod := corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "old-master-0"},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "pytorch"}}},
		Status: corev1.PodStatus{Phase: corev1.PodRunning, ContainerStatuses: []corev1.ContainerStatus{{
			Name: "pytorch", RestartCount: 1, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: ago(5 * time.Minute)}},
			LastTerminationState: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 137, Reason: "OOMKilled", FinishedAt: ago(5 * time.Minute)}},
		}}},
	}
	for since, want := range map[time.Duration]bool{6 * time.Minute: true, 3 * time.Minute: false, time.Minute: false} {
		r := &findingsReconciler{kind: w.GroupVersionKind(), client: withPods{pods: []corev1.Pod{pod}}, budget: rate.NewLimiter(1, 1), sources: evidence.Sources{Core: fake.NewClientset().CoreV1()}}
		last := &look{at: ago(since).Time, said: map[string]saying{}}
		if _, err := r.look(t.Context(), w, w.Summarize(nil, time.Now()), last); err != nil {
			t.Fatal(err)
		}
		if _, got := last.said["out-of-memory"]; got != want || time.Since(last.at) >= since {
			t.Errorf("%s after the last look, it said %v and noted the time %s", since, last.said, last.at)
		}
	}
}
