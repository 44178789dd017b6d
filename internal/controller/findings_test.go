package controller

import (
	"context"
	"testing"
	"time"

	"golang.org/x/time/rate"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/fake"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ml/trainyard/internal/evidence"
	"github.com/trainyard-ml/trainyard/internal/workload"
)

type noPods struct{ client.Client }

func (noPods) List(context.Context, client.ObjectList, ...client.ListOption) error { return nil }

func TestAJobThatWaitedForTheOperatorGetsNoWarning(t *testing.T) {
	blocked := map[string]any{"type": "Blocked", "status": "True", "reason": "FailedCreate", "message": "a policy refuses the pods"}
	for want, conditions := range [][]any{nil, {blocked}} {
		w := workload.Workload{Unstructured: &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": "kubeflow.org/v1", "kind": "PyTorchJob", "metadata": map[string]any{"namespace": "team", "name": "old"},
			"status": map[string]any{"conditions": conditions},
		}}}
		w.SetCreationTimestamp(metav1.NewTime(time.Now().Add(-time.Hour)))
		core := fake.NewClientset().CoreV1()
		r := &findingsReconciler{kind: w.GroupVersionKind(), client: noPods{}, budget: rate.NewLimiter(1, 1), sources: evidence.Sources{Core: core}}
		if _, err := r.look(t.Context(), w, w.Summarize(nil, time.Now()), &look{said: map[string]saying{}}); err != nil {
			t.Fatal(err)
		}
		if events, err := core.Events("team").List(t.Context(), metav1.ListOptions{}); err != nil || len(events.Items) != want {
			t.Errorf("with the conditions %v, the events are %v (%v); want %d", conditions, events, err, want)
		}
	}
}
