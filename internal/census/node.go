package census

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func trimNode(object any) (any, error) {
	node, ok := object.(*corev1.Node)
	if !ok {
		return object, nil
	}
	trimmed := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: node.Name, ResourceVersion: node.ResourceVersion, Labels: node.Labels},
		Spec:       corev1.NodeSpec{Taints: node.Spec.Taints, Unschedulable: node.Spec.Unschedulable},
		Status:     corev1.NodeStatus{Allocatable: node.Status.Allocatable},
	}
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			trimmed.Status.Conditions = []corev1.NodeCondition{{Type: condition.Type, Status: condition.Status}}
		}
	}
	return trimmed, nil
}

func trimQuota(object any) (any, error) {
	if quota, ok := object.(*corev1.ResourceQuota); ok {
		quota.ManagedFields, quota.Annotations = nil, nil
	}
	return object, nil
}

// Lost returns the taint with which Kubernetes has given a node up, or nil. It withholds
// that taint when all nodes fall silent at once, as the fault is then likely its own.
func Lost(node *corev1.Node) *corev1.Taint {
	if node == nil {
		return nil
	}
	i := slices.IndexFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
		return taint.Effect == corev1.TaintEffectNoExecute && (taint.Key == corev1.TaintNodeUnreachable || taint.Key == corev1.TaintNodeOutOfService)
	})
	if i < 0 {
		return nil
	}
	return &node.Spec.Taints[i]
}
