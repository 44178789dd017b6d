package workload

import (
	"context"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	"github.com/trainyard-ml/trainyard/internal/framework"
)

// PodsOf returns the pods of a job or a run whose object is not at hand.
// It misses those of a plain Job with manualSelector, as only the Job tells their labels.
func PodsOf(ctx context.Context, api typedcorev1.PodInterface, kind, name, uid string) ([]*corev1.Pod, error) {
	label := kubeflowv1.JobNameLabel
	if kind == framework.PlainJob.Kind {
		label = batchv1.JobNameLabel
	}
	return controlledPods(ctx, api, label+"="+name, uid)
}

// LivePods is Pods for a caller whose client reads from a cache.
func (w Workload) LivePods(ctx context.Context, api typedcorev1.PodInterface) ([]*corev1.Pod, error) {
	return controlledPods(ctx, api, w.PodSelector().String(), string(w.GetUID()))
}

func controlledPods(ctx context.Context, api typedcorev1.PodInterface, selector, uid string) (pods []*corev1.Pod, _ error) {
	list, err := api.List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return nil, err
	}
	for i := range list.Items {
		if owner := metav1.GetControllerOfNoCopy(&list.Items[i]); owner != nil && string(owner.UID) == uid {
			pods = append(pods, &list.Items[i])
		}
	}
	return pods, nil
}
