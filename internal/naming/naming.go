// Package naming says which replica a pod is, and under which names its files are stored.
// It needs no API client.
package naming

import (
	"cmp"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/framework"
	"github.com/trainyard-ml/trainyard/internal/job"
)

// ReplicaName is a pod's name within its job: "worker-0", an index, or the
// random end of its own name.
func ReplicaName(pod *corev1.Pod) string {
	if name := pod.Annotations[trainyard.Replica]; name != "" {
		return name
	}
	if replicaType := pod.Labels[kubeflowv1.ReplicaTypeLabel]; replicaType != "" {
		return replicaType + "-" + cmp.Or(pod.Labels[kubeflowv1.ReplicaIndexLabel], "0")
	}
	return cmp.Or(pod.Annotations[batchv1.JobCompletionIndexAnnotation], strings.TrimPrefix(pod.Name, pod.GenerateName))
}

// MainContainer names the container of a pod that trains.
func MainContainer(pod *corev1.Pod) string {
	if name := pod.Annotations[trainyard.MainContainer]; job.ContainerNamed(&pod.Spec, name) != nil {
		return name
	}
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		if kind := framework.KindOf(schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind)); kind != nil && kind.Container != "" {
			return kind.Container
		}
	}
	return pod.Spec.Containers[0].Name
}

// CompareReplicas orders the names of replicas, with worker-2 before worker-10.
func CompareReplicas(a, b string) int {
	role := func(name string) string { return name[:strings.LastIndexByte(name, '-')+1] }
	return cmp.Or(cmp.Compare(role(a), role(b)), cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
}

// LeadFirst is CompareReplicas with the replica that leads before all. A step's name and a dot may come before each.
func LeadFirst(a, b string) int {
	leads := func(name string) int {
		role, _, _ := strings.Cut(name[strings.LastIndexByte(name, '.')+1:], "-")
		return slices.Index([]string{"launcher", "chief", "master"}, role)
	}
	return cmp.Or(cmp.Compare(leads(b), leads(a)), CompareReplicas(a, b))
}
