package placement

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/trainyard-ml/trainyard/internal/queue"
)

// BarKind is a way in which a node is ruled out.
type BarKind string

// The kinds. A node has the first that applies.
const (
	NodeName BarKind = "nodeName"
	Selector BarKind = "selector"
	Affinity BarKind = "affinity"
	Down     BarKind = "down"
	Cordon   BarKind = "cordon"
	Taint    BarKind = "taint"
)

// Bar is one thing that keeps pods off some nodes.
type Bar struct {
	Kind BarKind `json:"kind"`
	// What is the name, the label or the taint.
	What string `json:"what,omitempty"`
	// Instead holds some of the values that the nodes have for a selector's label.
	Instead []string `json:"instead,omitempty"`
	// Nodes counts them, and Suitable those that are large enough for a pod.
	Nodes    int `json:"nodes"`
	Suitable int `json:"suitable"`
}

func barOf(shape *queue.Shape, node *corev1.Node) Bar {
	where := shape.Where
	if where.NodeName != "" && where.NodeName != node.Name {
		return Bar{Kind: NodeName, What: where.NodeName}
	}
	for _, key := range slices.Sorted(maps.Keys(where.NodeSelector)) {
		if value, has := node.Labels[key]; !has {
			return Bar{Kind: Selector, What: key + "=" + where.NodeSelector[key]}
		} else if value != where.NodeSelector[key] {
			return Bar{Kind: Selector, What: key + "=" + where.NodeSelector[key], Instead: []string{value}}
		}
	}
	if matches, _ := nodeaffinity.GetRequiredNodeAffinity(&corev1.Pod{Spec: where}).Match(node); !matches {
		return Bar{Kind: Affinity}
	}
	switch taint := shape.Repellent(node); taint.Key {
	case corev1.TaintNodeUnreachable, corev1.TaintNodeNotReady:
		return Bar{Kind: Down}
	case corev1.TaintNodeUnschedulable:
		return Bar{Kind: Cordon}
	default:
		return Bar{Kind: Taint, What: taint.ToString()}
	}
}

func (w *Want) addBar(bar Bar, suitable bool) {
	i := slices.IndexFunc(w.Bars, func(have Bar) bool { return have.Kind == bar.Kind && have.What == bar.What })
	if i < 0 {
		i, w.Bars = len(w.Bars), append(w.Bars, Bar{Kind: bar.Kind, What: bar.What})
	}
	have := &w.Bars[i]
	if have.Nodes++; suitable {
		have.Suitable++
	}
	for _, value := range bar.Instead {
		if len(have.Instead) < mostListed && !slices.Contains(have.Instead, value) {
			have.Instead = append(have.Instead, value)
		}
	}
}

// rankBars keeps the few that matter most. Nodes that were chosen and then refuse the pods come before those that were never meant.
func (w *Want) rankBars() {
	chosen := func(bar Bar) int {
		if bar.Kind == NodeName || bar.Kind == Selector || bar.Kind == Affinity {
			return 0
		}
		return bar.Suitable
	}
	slices.SortStableFunc(w.Bars, func(a, b Bar) int {
		return cmp.Or(cmp.Compare(chosen(b), chosen(a)), cmp.Compare(b.Suitable, a.Suitable), cmp.Compare(b.Nodes, a.Nodes))
	})
	w.Bars = w.Bars[:min(len(w.Bars), mostListed)]
}
