package queue

import (
	"encoding/json"
	"slices"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/trainyard-ml/trainyard/internal/amount"
)

var cordon = &corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}

// Shape is what a pod needs, and where it can go.
type Shape struct {
	Requests, Limits amount.Set
	// Where holds only the fields of its spec that choose nodes.
	Where corev1.PodSpec
	// Alone says that no two such pods share a node.
	Alone bool
	// Loose says that the scheduler must be left to choose its node.
	Loose bool

	// whereKey is equal for shapes that can go to the same nodes.
	whereKey string
	scope    scope
}

// ShapeOf measures a pod.
func ShapeOf(pod *corev1.Pod) *Shape {
	spec := &pod.Spec
	s := &Shape{
		Requests: amount.Requests(pod), Limits: amount.Limits(pod), Alone: alone(pod), Loose: len(spec.TopologySpreadConstraints)+len(spec.ResourceClaims) > 0,
		Where: corev1.PodSpec{NodeName: spec.NodeName, NodeSelector: spec.NodeSelector, Tolerations: slices.Clone(spec.Tolerations)},
	}
	s.scope = scopeOf(spec, s)
	if affinity := spec.Affinity; affinity != nil {
		s.Loose = s.Loose || affinity.PodAffinity != nil || affinity.PodAntiAffinity != nil
		if nodes := affinity.NodeAffinity; nodes != nil {
			s.Loose = s.Loose || len(nodes.PreferredDuringSchedulingIgnoredDuringExecution) > 0
			s.Where.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: nodes.RequiredDuringSchedulingIgnoredDuringExecution}}
		}
	}
	key, _ := json.Marshal(s.Where) // the API's types have no field that can fail
	s.whereKey = string(key)
	return s
}

// Idle reports whether the pod requests nothing, so that there is nothing to wait for on a node.
func (s *Shape) Idle() bool { return len(s.Requests) <= 1 }

// alone finds the two usual ways of asking for a node each: a host port, and anti-affinity to oneself.
func alone(pod *corev1.Pod) bool {
	for _, container := range pod.Spec.Containers {
		if slices.ContainsFunc(container.Ports, func(port corev1.ContainerPort) bool { return port.HostPort != 0 || pod.Spec.HostNetwork }) {
			return true
		}
	}
	if pod.Spec.Affinity == nil || pod.Spec.Affinity.PodAntiAffinity == nil {
		return false
	}
	return slices.ContainsFunc(pod.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution, func(term corev1.PodAffinityTerm) bool {
		selector, err := metav1.LabelSelectorAsSelector(term.LabelSelector)
		return err == nil && term.TopologyKey == corev1.LabelHostname && len(term.Namespaces) == 0 && selector.Matches(labels.Set(pod.Labels))
	})
}

// eligible lists, by index, the nodes that the pod's selectors and tolerations allow.
func (s *Shape) eligible(nodes []Node) []int32 {
	required := nodeaffinity.GetRequiredNodeAffinity(&corev1.Pod{Spec: s.Where})
	indices := []int32{}
	for i, node := range nodes {
		if s.allows(node.Node, required) {
			indices = append(indices, int32(i))
		}
	}
	return indices
}

// Allows reports whether the pod's selectors and tolerations let it go to a node.
func (s *Shape) Allows(node *corev1.Node) bool {
	return s.allows(node, nodeaffinity.GetRequiredNodeAffinity(&corev1.Pod{Spec: s.Where}))
}

func (s *Shape) allows(node *corev1.Node, required nodeaffinity.RequiredNodeAffinity) bool {
	if s.Where.NodeName != "" && s.Where.NodeName != node.Name || s.Repellent(node) != nil {
		return false
	}
	matches, _ := required.Match(node) // a selector that cannot be read matches nothing
	return matches
}

// Like reports whether two pods need the same of the same nodes.
func (s *Shape) Like(other *Shape) bool {
	return s.whereKey == other.whereKey && s.Alone == other.Alone && slices.Equal(s.Requests, other.Requests)
}

// Repellent returns a taint that keeps the pod off a node, or nil. A cordon counts as one.
func (s *Shape) Repellent(node *corev1.Node) *corev1.Taint {
	tolerated := func(taint *corev1.Taint) bool {
		// A pod that names its node never meets the scheduler.
		soft := taint.Effect == corev1.TaintEffectPreferNoSchedule || taint.Effect == corev1.TaintEffectNoSchedule && s.Where.NodeName != ""
		return soft || corev1helpers.TolerationsTolerateTaint(logr.Discard(), s.Where.Tolerations, taint, true)
	}
	for i := range node.Spec.Taints {
		taint := &node.Spec.Taints[i]
		// Whatever a pod tolerates, it cannot start on a node that is down.
		if down := taint.Key == corev1.TaintNodeUnreachable || taint.Key == corev1.TaintNodeNotReady; down || !tolerated(taint) {
			return taint
		}
	}
	if node.Spec.Unschedulable && !tolerated(cordon) {
		return cordon
	}
	return nil
}
