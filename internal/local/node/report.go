package node

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/reference"

	"github.com/trainyard-ml/trainyard/internal/local/node/lifecycle"
)

const (
	// quietStart is how long a new pod's first status waits for its containers.
	quietStart = 250 * time.Millisecond
	apiTimeout = 10 * time.Second
)

// report writes the pod's status if it has changed, and lets go of a deleted pod
// once its final status is stored, which the Job controller relies on.
func (w *worker) report(ctx context.Context, facts lifecycle.Facts, plan lifecycle.Plan, now time.Time) error {
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	pod := facts.Pod
	pods := w.node.Client.CoreV1().Pods(pod.Namespace)
	status := lifecycle.Status(facts, plan, w.reported.Conditions, now)
	final := lifecycle.Terminal(pod.Status.Phase) || lifecycle.Terminal(w.reported.Phase)
	if !final && !equality.Semantic.DeepEqual(status, w.reported) {
		patch, err := statusPatch(pod.UID, status)
		if err != nil {
			return err
		}
		if _, err := pods.Patch(ctx, pod.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status"); err != nil && !apierrors.IsNotFound(err) {
			return err
		}
		w.reported = status
	}
	if pod.DeletionTimestamp == nil || !lifecycle.Terminal(plan.Phase) || w.released {
		return nil
	}
	err := pods.Delete(ctx, pod.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), Preconditions: metav1.NewUIDPreconditions(string(pod.UID))})
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
		return err
	}
	w.released = true
	return nil
}

// statusPatch leaves other writers' conditions alone. The UID, which cannot be
// changed, makes it fail on another pod of the same name.
func statusPatch(uid types.UID, status corev1.PodStatus) ([]byte, error) {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&status)
	if err != nil {
		return nil, err
	}
	conditions, _ := fields["conditions"].([]any)
	for _, entry := range conditions {
		// Conditions are merged, so what no longer applies has to be cleared by name.
		condition, _ := entry.(map[string]any)
		for _, key := range []string{"reason", "message"} {
			if _, set := condition[key]; !set {
				condition[key] = nil
			}
		}
	}
	return json.Marshal(map[string]any{"metadata": map[string]any{"uid": uid}, "status": fields})
}

// event records an event about one of the pod's containers.
func (w *worker) event(pod *corev1.Pod, container *corev1.Container, kind, reason, message string) {
	list := "containers"
	if slices.ContainsFunc(pod.Spec.InitContainers, func(c corev1.Container) bool { return c.Name == container.Name }) {
		list = "initContainers"
	}
	if ref, err := reference.GetPartialReference(scheme.Scheme, pod, "spec."+list+"{"+container.Name+"}"); err == nil {
		w.node.events.Event(ref, kind, reason, message)
	}
}

// warnOnce records that part of the pod's spec has no effect here.
func (w *worker) warnOnce(pod *corev1.Pod, message string) {
	if _, warned := w.warned.LoadOrStore(message, true); !warned {
		w.node.events.Event(pod, corev1.EventTypeWarning, "FieldIgnored", message)
	}
}
