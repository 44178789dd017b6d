package job

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trainyard-ml/trainyard/api/trainyard"
)

const (
	// pinAnnotation, on a pod, names the node that the queue chose for it.
	pinAnnotation = trainyard.Prefix + "planned-node"
	// pinPatience covers the scheduler's lag, and the removal of a placeholder.
	pinPatience = 10 * time.Second
)

// pinOf is the node that a replica's new pod has to go to, if any.
func (p *planner) pinOf(replica Replica) string {
	if p.facts.Turn == nil || p.Ledger.Unpinned {
		return ""
	}
	node := p.facts.Turn.Nodes[replica]
	if p.facts.Lost[node] != nil || slices.Contains(p.Ledger.Avoided(), node) {
		return ""
	}
	return node
}

// unpin replaces pods that the scheduler will not put where the queue wanted. It knows
// rules that the queue does not, such as a volume's zone, and so chooses from now on.
func (p *planner) unpin() {
	for _, m := range p.members {
		if m.phase != pending || m.pod.Annotations[pinAnnotation] == "" || m.pod.Spec.NodeName != "" || m.pod.Status.NominatedNodeName != "" {
			continue
		}
		if refusal := unschedulable(m.pod); refusal != nil && p.due(refusal.LastTransitionTime.Add(pinPatience)) {
			p.Ledger.Unpinned, p.Ledger.Seen = true, Roll{} // one that never had a node needs no new attempt
			p.deletePods(m.pod)
		}
	}
}

// Steer sends a new pod to the node that the plan has for it, or else away from those where the job has failed.
func (p *Plan) Steer(replica Replica, pod *corev1.Pod) {
	node, avoided := p.Pins[replica], p.Ledger.Avoided()
	if pod.Spec.NodeName != "" || node == "" && len(avoided) == 0 {
		return
	}
	if pod.Spec.Affinity == nil {
		pod.Spec.Affinity = &corev1.Affinity{}
	}
	if pod.Spec.Affinity.NodeAffinity == nil {
		pod.Spec.Affinity.NodeAffinity = &corev1.NodeAffinity{}
	}
	affinity := pod.Spec.Affinity.NodeAffinity
	named := func(operator corev1.NodeSelectorOperator, name string) corev1.NodeSelectorRequirement {
		return corev1.NodeSelectorRequirement{Key: metav1.ObjectNameField, Operator: operator, Values: []string{name}}
	}
	if node == "" {
		// Only a preference: a faulty script fails everywhere, and must still be able to use up its retries.
		away := corev1.PreferredSchedulingTerm{Weight: 100}
		for _, name := range avoided {
			away.Preference.MatchFields = append(away.Preference.MatchFields, named(corev1.NodeSelectorOpNotIn, name))
		}
		affinity.PreferredDuringSchedulingIgnoredDuringExecution = append(affinity.PreferredDuringSchedulingIgnoredDuringExecution, away)
		return
	}
	if affinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		affinity.RequiredDuringSchedulingIgnoredDuringExecution = &corev1.NodeSelector{NodeSelectorTerms: make([]corev1.NodeSelectorTerm, 1)}
	}
	for i := range affinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
		term := &affinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms[i]
		term.MatchFields = append(term.MatchFields, named(corev1.NodeSelectorOpIn, node))
	}
	pod.Annotations[pinAnnotation] = node
}
