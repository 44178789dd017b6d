package notebook

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/gpu"
)

// poolLabels are how GKE, EKS, eksctl, Karpenter and AKS name a node's pool. People may not list nodes, so any of them will do.
var poolLabels = []string{
	"cloud.google.com/gke-nodepool", "eks.amazonaws.com/nodegroup", "alpha.eksctl.io/nodegroup-name", "karpenter.sh/nodepool", "kubernetes.azure.com/agentpool",
}

// setNodePool takes a pool's name, or a label as KEY=VALUE.
func (n Notebook) setNodePool(text string) error {
	keys, value := poolLabels, text
	if key, rest, isLabel := strings.Cut(text, "="); isLabel {
		keys, value = []string{key}, rest
	}
	if !isLabel(keys[0], value) {
		return fmt.Errorf("%.100q is no node pool; give its name, or a label of its nodes as KEY=VALUE", text)
	}
	var terms []corev1.NodeSelectorTerm
	if text == None {
		text, keys = "", nil
	}
	for _, key := range keys {
		terms = append(terms, corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}}}})
	}
	earlier, _, _ := strings.Cut(n.Annotations[trainyard.NodePool], "=")
	n.requireNodes(func(key string) bool { return key == earlier || slices.Contains(poolLabels, key) }, terms)
	n.annotate(trainyard.NodePool, text)
	return nil
}

func (n Notebook) setGPUs(text string, placement *gpu.Placement) error {
	request, err := gpu.ParseRequest(text)
	if err != nil {
		return fmt.Errorf("%.40q names no GPUs: %w", text, err)
	}
	resources := &n.Server().Resources
	for _, list := range []corev1.ResourceList{resources.Requests, resources.Limits} {
		maps.DeleteFunc(list, func(name corev1.ResourceName, _ resource.Quantity) bool { return gpu.IsDevice(name) })
	}
	var terms []corev1.NodeSelectorTerm
	spec := &n.Spec.Template.Spec
	spec.Tolerations = slices.DeleteFunc(spec.Tolerations, func(toleration corev1.Toleration) bool {
		return request.Count == 0 && toleration == gpu.Toleration && n.Annotations[trainyard.GPUs] != ""
	})
	if n.annotate(trainyard.GPUs, ""); request.Count > 0 {
		if placement == nil {
			placement = new(gpu.Portable(request))
		}
		if placement.Nodes != nil {
			terms = placement.Nodes.NodeSelectorTerms
		}
		set(&resources.Limits, placement.Resource, *resource.NewQuantity(int64(request.Count), resource.DecimalSI))
		n.annotate(trainyard.GPUs, request.String())
	}
	pool, _, _ := strings.Cut(n.Annotations[trainyard.NodePool], "=")
	n.requireNodes(func(key string) bool { return gpu.IsLabel(key) && key != pool }, terms)
	return nil
}

// tolerateGPUs lets a notebook that has one onto the nodes that are kept for GPUs.
func (n Notebook) tolerateGPUs() {
	if spec := &n.Spec.Template.Spec; gpu.IsAsked(spec) && !slices.Contains(spec.Tolerations, gpu.Toleration) {
		spec.Tolerations = append(spec.Tolerations, gpu.Toleration)
	}
}

// requireNodes replaces what the pod asks of some labels by a choice of terms, and keeps all else that it asks.
func (n Notebook) requireNodes(replaced func(key string) bool, choices []corev1.NodeSelectorTerm) {
	spec := &n.Spec.Template.Spec
	maps.DeleteFunc(spec.NodeSelector, func(key, _ string) bool { return replaced(key) })
	if spec.Affinity == nil {
		spec.Affinity = &corev1.Affinity{}
	}
	if spec.Affinity.NodeAffinity == nil {
		spec.Affinity.NodeAffinity = &corev1.NodeAffinity{}
	}
	required := &spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	kept := []corev1.NodeSelectorTerm{{}}
	if *required != nil {
		kept = (*required).NodeSelectorTerms
	}
	if len(choices) == 0 {
		choices = []corev1.NodeSelectorTerm{{}}
	}
	var terms []corev1.NodeSelectorTerm
	anyNode := false
	for _, term := range kept {
		others := slices.DeleteFunc(slices.Clone(term.MatchExpressions), func(r corev1.NodeSelectorRequirement) bool { return replaced(r.Key) })
		for _, choice := range choices {
			both := corev1.NodeSelectorTerm{MatchExpressions: slices.Concat(others, choice.MatchExpressions), MatchFields: term.MatchFields}
			anyNode = anyNode || len(both.MatchExpressions)+len(both.MatchFields) == 0
			if !slices.ContainsFunc(terms, func(have corev1.NodeSelectorTerm) bool { return reflect.DeepEqual(have, both) }) {
				terms = append(terms, both)
			}
		}
	}
	if *required = (&corev1.NodeSelector{NodeSelectorTerms: terms}); anyNode {
		*required = nil
	}
	if reflect.DeepEqual(spec.Affinity.NodeAffinity, &corev1.NodeAffinity{}) {
		spec.Affinity.NodeAffinity = nil
	}
	if *spec.Affinity == (corev1.Affinity{}) {
		spec.Affinity = nil
	}
}
