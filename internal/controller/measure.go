package controller

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ml/trainyard/internal/amount"
	"github.com/trainyard-ml/trainyard/internal/job"
	"github.com/trainyard-ml/trainyard/internal/queue"
)

// measurement is what the pods of one version of a job would be.
type measurement struct {
	owner      types.UID
	generation int64
	// shapes has one for each sample.
	shapes []*queue.Shape
	// The job's priority is that of its lowest pod.
	priority   int32
	mayPreempt bool
	// foreign says that another scheduler or queue has been given the pods.
	foreign bool
	// guessed is why the API server did not show some pod, if it did not.
	guessed error
	// doubted says that the queue has found room by that guess, so that only the real thing will do from now on.
	doubted bool
}

// measurer has the API server try a job's pods. Only it knows what they become: their priority,
// a LimitRange's defaults, a RuntimeClass's overhead, and the sidecars and tolerations that are added.
type measurer struct {
	client client.Client
	live   client.Reader
	// known maps a job's name to its measurement. It only saves requests.
	known sync.Map
}

// measure fails if a pod is refused for more than its quota, unless the job has been admitted already.
func (m *measurer) measure(ctx context.Context, owner client.Object, admitted bool, samples func() ([]*corev1.Pod, error)) (*measurement, error) {
	key := client.ObjectKeyFromObject(owner)
	known, _ := m.known.Load(key)
	earlier, _ := known.(*measurement)
	current := earlier != nil && earlier.owner == owner.GetUID() && earlier.generation == owner.GetGeneration()
	if current && !earlier.doubted {
		return earlier, nil
	}
	pods, err := samples()
	if err != nil {
		return nil, err
	}
	result := &measurement{owner: owner.GetUID(), generation: owner.GetGeneration(), mayPreempt: true}
	tried, errs := make([]*corev1.Pod, len(pods)), make([]error, len(pods))
	var tries sync.WaitGroup
	for i, sample := range pods {
		tries.Go(func() { tried[i], errs[i] = m.try(ctx, sample) })
	}
	tries.Wait()
	for i, sample := range pods {
		pod, err := tried[i], errs[i]
		if err != nil && !admitted && (current || !isOverQuota(err)) {
			return nil, err
		} else if err != nil {
			pod, result.guessed = m.guess(ctx, sample), err
		}
		if priority := ptr.Deref(pod.Spec.Priority, 0); i == 0 || priority < result.priority {
			result.priority = priority
		}
		result.mayPreempt = result.mayPreempt && ptr.Deref(pod.Spec.PreemptionPolicy, "") != corev1.PreemptNever
		result.foreign = result.foreign || !job.UsesDefaultScheduler(&pod.Spec)
		result.shapes = append(result.shapes, queue.ShapeOf(pod))
	}
	m.known.Store(key, result)
	return result, nil
}

func (m *measurer) try(ctx context.Context, sample *corev1.Pod) (*corev1.Pod, error) {
	pod := sample.DeepCopy()
	err := m.client.Create(ctx, pod, client.DryRunAll)
	if apierrors.IsAlreadyExists(err) {
		pod = sample.DeepCopy()
		pod.GenerateName, pod.Name = pod.Name, ""
		err = m.client.Create(ctx, pod, client.DryRunAll)
	}
	return pod, err
}

func isOverQuota(err error) bool {
	return apierrors.IsForbidden(err) && (strings.Contains(err.Error(), "exceeded quota") || strings.Contains(err.Error(), "status unknown for quota"))
}

// guess does what most API servers would.
func (m *measurer) guess(ctx context.Context, sample *corev1.Pod) *corev1.Pod {
	pod := sample.DeepCopy()
	var ranges corev1.LimitRangeList
	_ = m.live.List(ctx, &ranges, client.InNamespace(pod.Namespace)) // without them the guess is only worse
	var defaults corev1.LimitRangeItem
	for _, limits := range ranges.Items {
		if i := slices.IndexFunc(limits.Spec.Limits, func(item corev1.LimitRangeItem) bool { return item.Type == corev1.LimitTypeContainer }); i >= 0 {
			defaults = limits.Spec.Limits[i]
		}
	}
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			resources := &containers[i].Resources
			resources.Requests = overlay(defaults.DefaultRequest, resources.Limits, resources.Requests)
			resources.Limits = overlay(defaults.Default, resources.Limits)
		}
	}
	for _, request := range amount.Requests(pod) {
		if amount.IsDevice(request.Name) {
			pod.Spec.Tolerations = append(pod.Spec.Tolerations, corev1.Toleration{Key: string(request.Name), Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule})
		}
	}
	var classes schedulingv1.PriorityClassList
	_ = m.client.List(ctx, &classes)
	pod.Spec.Priority, pod.Spec.PreemptionPolicy = nil, nil // an author's own figure counts for nothing
	for _, class := range classes.Items {
		if class.Name == pod.Spec.PriorityClassName || pod.Spec.PriorityClassName == "" && class.GlobalDefault {
			pod.Spec.Priority, pod.Spec.PreemptionPolicy = &class.Value, class.PreemptionPolicy
		}
	}
	return pod
}

func overlay(lists ...corev1.ResourceList) corev1.ResourceList {
	result := corev1.ResourceList{}
	for _, list := range lists {
		maps.Copy(result, list)
	}
	return result
}
