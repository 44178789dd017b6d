package census

import (
	"reflect"
	"time"
	"unique"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/api/trainyard/v1alpha1"
	"github.com/trainyard-ml/trainyard/deploy"
	"github.com/trainyard-ml/trainyard/internal/amount"
	"github.com/trainyard-ml/trainyard/internal/job"
)

const (
	ownerIndex = "owner"
	// placeholderPriority is the value of the PriorityClass in the operator's manifest.
	placeholderPriority = -9
)

// Pod is a pod's totals, and enough to say whose they are.
type Pod struct {
	Namespace, Name string
	UID             types.UID
	// Node is empty until the pod is scheduled.
	Node string
	// Owner is its controller, if it has one.
	Owner    Owner
	Requests amount.Set
	// Since is when it got its node, or until then when it was made.
	Since time.Time
	// GoneBy is the end of its grace period, once it is being deleted.
	GoneBy time.Time
	// Devices is the annotation of that name.
	Devices string
	// StartingSince is set while nothing in it runs yet, and RunningSince while its containers do.
	StartingSince, RunningSince time.Time
	// MaroonedAt is job.MaroonedAt.
	MaroonedAt time.Time
	// Placeholder pods are the queue's, and yield to any other. Meek ones wait for a node, and could not make them.
	Placeholder, Meek bool

	version string
}

// Owner names a pod's controller. A pipeline's steps queue one by one, so each has a UID of its own.
type Owner struct {
	Kind, Name string
	UID        types.UID
}

// GetObjectMeta lets an informer hold the pod.
func (p *Pod) GetObjectMeta() metav1.Object {
	return &metav1.ObjectMeta{Namespace: p.Namespace, Name: p.Name, UID: p.UID, ResourceVersion: p.version}
}

func (p *Pod) equal(other *Pod) bool {
	copied := *other
	copied.version = p.version
	return reflect.DeepEqual(p, &copied)
}

func trimPod(object any) (any, error) {
	pod, ok := object.(*corev1.Pod)
	if !ok {
		return object, nil
	}
	trimmed := &Pod{
		Namespace: shared(pod.Namespace), Name: pod.Name, UID: pod.UID, Node: shared(pod.Spec.NodeName), version: pod.ResourceVersion,
		Requests: amount.Requests(pod), Since: pod.CreationTimestamp.Time, Devices: pod.Annotations[trainyard.Devices],
		Placeholder: IsPlaceholder(pod), MaroonedAt: job.MaroonedAt(pod),
	}
	trimmed.Meek = pod.Spec.NodeName == "" && !trimmed.Placeholder && (!job.UsesDefaultScheduler(&pod.Spec) ||
		ptr.Deref(pod.Spec.Priority, 0) <= placeholderPriority || ptr.Deref(pod.Spec.PreemptionPolicy, "") == corev1.PreemptNever)
	if job.Starting(pod) {
		trimmed.StartingSince = job.StartingSince(pod)
	} else if pod.Status.Phase == corev1.PodRunning {
		trimmed.RunningSince = job.RunningSince(pod)
	}
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		trimmed.Owner = Owner{shared(owner.Kind), shared(owner.Name), shared(owner.UID)}
		if owner.Kind == v1alpha1.PipelineRunKind.Kind {
			trimmed.Owner.UID = job.StepTicket(owner.UID, pod.Name)
		} else if owner.Kind == "StatefulSet" && pod.Labels[kubeflowv1.NotebookNameLabel] == owner.Name {
			trimmed.Owner.Kind = kubeflowv1.NotebookKind.Kind
		}
	}
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionTrue && !condition.LastTransitionTime.IsZero() {
			trimmed.Since = condition.LastTransitionTime.Time
		}
	}
	if pod.DeletionTimestamp != nil {
		trimmed.GoneBy = pod.DeletionTimestamp.Time
	}
	return trimmed, nil
}

// IsPlaceholder reports whether a pod stands in for a waiting job's. The label alone would let anybody hide a pod from the queue.
func IsPlaceholder(pod *corev1.Pod) bool {
	return pod.Labels[trainyard.Placeholder] != "" && pod.Namespace == deploy.Namespace
}

func shared[T ~string](text T) T { return unique.Make(text).Value() }

func ownerOf(object any) ([]string, error) {
	if pod, ok := object.(*Pod); ok && pod.Owner.UID != "" {
		return []string{string(pod.Owner.UID)}, nil
	}
	return nil, nil
}

// PodsOf returns those of Pods that an object controls.
func (c *Census) PodsOf(owner types.UID) []*Pod {
	pods, _ := c.pods.GetIndexer().ByIndex(ownerIndex, string(owner)) // New added the index
	return as[*Pod](pods)
}
