package workload

import (
	"context"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	"github.com/trainyard-ml/trainyard/internal/framework"
)

type labelledPods struct {
	client.Client
	pods []corev1.Pod
}

func (c labelledPods) List(_ context.Context, list client.ObjectList, options ...client.ListOption) error {
	selector, pods := (&client.ListOptions{}).ApplyOptions(options).LabelSelector, list.(*corev1.PodList)
	for _, pod := range c.pods {
		if selector.Matches(labels.Set(pod.Labels)) {
			pods.Items = append(pods.Items, pod)
		}
	}
	return nil
}

type livePods struct {
	typedcorev1.PodInterface
	all labelledPods
}

func (c livePods) List(ctx context.Context, options metav1.ListOptions) (*corev1.PodList, error) {
	selector, err := labels.Parse(options.LabelSelector)
	if err != nil {
		return nil, err
	}
	pods := &corev1.PodList{}
	return pods, c.all.List(ctx, pods, client.MatchingLabelsSelector{Selector: selector})
}

func TestEachPodOfAPlainJobIsListedOnce(t *testing.T) {
	var api labelledPods
	var jobs []Workload
	for name, podLabels := range map[string]labels.Set{
		"usual":  {batchv1.JobNameLabel: "usual"},
		"both":   {batchv1.JobNameLabel: "both", kubeflowv1.JobNameLabel: "both"},
		"manual": {},
	} {
		podLabels["app"] = name
		w := Named("ns", name)
		w.SetGroupVersionKind(framework.PlainJob)
		w.SetUID(types.UID(name))
		w.Object["spec"] = map[string]any{"manualSelector": name == "manual", "selector": map[string]any{"matchLabels": map[string]any{"app": name}}}
		jobs = append(jobs, w)
		api.pods = append(api.pods, corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: podLabels, OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(w, framework.PlainJob)}}})
	}
	pods, err := PodsByJob(t.Context(), api, "ns", jobs)
	for _, w := range jobs {
		if got := len(pods[w.GetUID()]); got != 1 || err != nil {
			t.Errorf("%s has %d pods, %v", w, got, err)
		}
		if live, err := w.LivePods(t.Context(), livePods{all: api}); len(live) != 1 || err != nil {
			t.Errorf("%s has %d live pods, %v", w, len(live), err)
		}
	}
}
