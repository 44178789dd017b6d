package gpu

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/trainyard-ml/trainyard/internal/wording"
)

// OffersReport names the report that holds an Inventory.
const OffersReport = "gpu-offers"

// Inventory is what a target has, whether free or held.
type Inventory struct {
	Offers []Offer `json:"offers"`
	// Fixed says that no node will ever be added, and Autoscaled that some may be on demand.
	Fixed      bool `json:"fixed,omitempty"`
	Autoscaled bool `json:"autoscaled,omitempty"`
	GKE        bool `json:"gke,omitempty"`
	// Notes say why devices are missing.
	Notes []string `json:"notes,omitempty"`
}

// Offer is one kind of device on some like nodes.
type Offer struct {
	Resource corev1.ResourceName `json:"resource"`
	PerNode  int                 `json:"perNode"`
	Nodes    int                 `json:"nodes"`
	// Model is empty if no label tells it, and Profile for a whole GPU.
	Model   string `json:"model,omitempty"`
	Profile string `json:"profile,omitempty"`
	// Shared says that each is one of several turns on a device.
	Shared bool `json:"shared,omitempty"`
	// Labels are those of the nodes that say what the resource is.
	Labels map[string]string `json:"labels,omitempty"`
	// Taint is one that keeps a script's pods off these nodes.
	Taint string `json:"taint,omitempty"`
}

// Survey sums up nodes.
func Survey(nodes []*corev1.Node) Inventory {
	inventory, like := Inventory{Notes: unoffered(nodes)}, map[string]Offer{}
	for _, node := range nodes {
		inventory.Autoscaled = inventory.Autoscaled || node.Labels[karpenterPoolLabel] != ""
		inventory.GKE = inventory.GKE || node.Labels[gkePoolLabel] != ""
		for _, offer := range offersOf(node) {
			key := fmt.Sprintln(offer.Resource, offer, offer.Labels, offer.Taint)
			offer.Nodes += like[key].Nodes
			like[key] = offer
		}
	}
	for _, key := range slices.Sorted(maps.Keys(like)) {
		inventory.Offers = append(inventory.Offers, like[key])
	}
	return inventory
}

// unoffered notes the nodes that have GPUs and offer none, which would otherwise pass for nodes without.
func unoffered(nodes []*corev1.Node) []string {
	const mostNamed = 3
	var names []string
	for _, node := range nodes {
		lacks := node.Labels[presentLabel] == "true" || slices.ContainsFunc(modelLabels, func(key string) bool { return node.Labels[key] != "" })
		for name, quantity := range node.Status.Allocatable {
			// The clouds label other makers' GPUs too.
			lacks = lacks && (quantity.Sign() <= 0 || !IsDevice(name) && !strings.HasSuffix(string(name), "/gpu"))
		}
		if lacks {
			names = append(names, node.Name)
		}
	}
	slices.Sort(names)
	const fix = " Check that NVIDIA's driver and device plugin run there."
	switch len(names) {
	case 0:
		return nil
	case 1:
		return []string{"Node " + names[0] + " has a GPU by its labels, but offers none." + fix}
	}
	return []string{"Nodes " + wording.SomeNames(names, mostNamed) + " have GPUs by their labels, but offer none." + fix}
}

func offersOf(node *corev1.Node) []Offer {
	var offers []Offer
	for _, name := range slices.Sorted(maps.Keys(node.Status.Allocatable)) {
		if quantity := node.Status.Allocatable[name]; IsDevice(name) && quantity.Sign() > 0 {
			offers = append(offers, offerOf(node, name))
		}
	}
	return offers
}

// offerOf says what a resource is on a node, which may have none of it left.
func offerOf(node *corev1.Node, name corev1.ResourceName) Offer {
	quantity := node.Status.Allocatable[name]
	base, renamed := strings.CutSuffix(string(name), sharedSuffix)
	offer := Offer{Resource: name, PerNode: int(min(quantity.Value(), maxPerNode)), Nodes: 1, Labels: map[string]string{}, Taint: otherTaint(node)}
	for _, key := range append([]string{base + replicasSuffix, base + strategySuffix, gkeSliceLabel, gkeSharingLabel}, modelLabels...) {
		if value := node.Labels[key]; value != "" {
			offer.Labels[key] = value
		}
	}
	model, single, sharedProduct := splitProduct(node.Labels[productLabel])
	offer.Model = shortModel(cmp.Or(model, node.Labels[gkeModelLabel], node.Labels[eksModelLabel], node.Labels[karpenterModelLabel]))
	_, alsoRenamed := node.Status.Allocatable[name+sharedSuffix]
	offer.Shared = renamed || isSeveral(node.Labels[base+replicasSuffix]) && !alsoRenamed
	if profile, isSlice := strings.CutPrefix(base, slicePrefix); isSlice {
		if own, _, _ := splitProduct(node.Labels[base+".product"]); own != "" { // the whole GPUs may be of another model
			offer.Model = shortModel(own)
		}
		offer.Profile = profile
	} else {
		offer.Profile = cmp.Or(node.Labels[gkeSliceLabel], single)
		offer.Shared = offer.Shared || sharedProduct || node.Labels[gkeSharingLabel] != ""
	}
	return offer
}

func isSeveral(label string) bool {
	count, _ := strconv.Atoi(label)
	return count > 1
}

// splitProduct reads a label such as A100-SXM4-40GB-MIG-1g.5gb-SHARED.
func splitProduct(label string) (model, profile string, shared bool) {
	label, shared = strings.CutSuffix(label, "-SHARED")
	model, profile, _ = strings.Cut(label, "-MIG-")
	return model, Profile(profile), shared
}

// otherTaint passes over Kubernetes' own taints, which come and go.
func otherTaint(node *corev1.Node) string {
	for _, taint := range node.Spec.Taints {
		usual := taint.Key == string(Whole) && taint.Effect == corev1.TaintEffectNoSchedule
		if !usual && taint.Effect != corev1.TaintEffectPreferNoSchedule && !strings.HasPrefix(taint.Key, "node.kubernetes.io/") {
			return taint.ToString()
		}
	}
	return ""
}

// Describe lists the offers, one to a line, each with the flag that asks for it.
func (i Inventory) Describe() string {
	var lines []string
	for _, offer := range i.Offers {
		line := "  " + offer.String()
		if !i.Fixed && offer.Nodes == 1 {
			line += " on 1 node"
		} else if !i.Fixed {
			line += fmt.Sprintf(" on each of %d nodes", offer.Nodes)
		}
		lines = append(lines, line+": --gpus "+offer.flag())
	}
	return strings.Join(append(lines, i.Notes...), "\n")
}

// String words what one node has.
func (o Offer) String() string {
	what := cmp.Or(o.Model, "GPU")
	if o.Profile != "" {
		what = strings.TrimSuffix("mig-"+o.Profile+" of "+o.Model, " of ")
	}
	if o.Shared {
		what = "shared " + what
	}
	return fmt.Sprintf("%d x %s", o.PerNode, what)
}

func (o Offer) flag() string {
	if o.Profile != "" {
		return "mig-" + o.Profile
	}
	return strings.TrimPrefix(o.Model+":1", ":")
}

// Toleration lets a pod onto the nodes that clouds keep for GPUs. One that asks for a slice does not get it by itself.
var Toleration = corev1.Toleration{Key: string(Whole), Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule}
