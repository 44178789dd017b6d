package gpu

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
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
	inventory, like := Inventory{}, map[string]Offer{}
	for _, node := range nodes {
		inventory.Autoscaled = inventory.Autoscaled || node.Labels[karpenterPoolLabel] != ""
		inventory.GKE = inventory.GKE || node.Labels[gkePoolLabel] != ""
		for _, offer := range offersOf(node) {
			key := fmt.Sprint(offer.Resource, " ", offer)
			offer.Nodes += like[key].Nodes
			like[key] = offer
		}
	}
	for _, key := range slices.Sorted(maps.Keys(like)) {
		inventory.Offers = append(inventory.Offers, like[key])
	}
	return inventory
}

func offersOf(node *corev1.Node) []Offer {
	var offers []Offer
	for _, name := range slices.Sorted(maps.Keys(node.Status.Allocatable)) {
		quantity := node.Status.Allocatable[name]
		if !IsDevice(name) || quantity.Sign() <= 0 {
			continue
		}
		offer := Offer{Resource: name, PerNode: int(min(quantity.Value(), maxPerNode)), Nodes: 1, Labels: map[string]string{}, Taint: otherTaint(node)}
		for _, key := range append([]string{replicasLabel, gkeSliceLabel, gkeSharingLabel}, modelLabels...) {
			if value := node.Labels[key]; value != "" {
				offer.Labels[key] = value
			}
		}
		model, single, sharedProduct := splitProduct(node.Labels[productLabel])
		offer.Model = shortModel(cmp.Or(model, node.Labels[gkeModelLabel], node.Labels[eksModelLabel], node.Labels[karpenterModelLabel]))
		base, renamed := strings.CutSuffix(string(name), sharedSuffix)
		if profile, isSlice := strings.CutPrefix(base, slicePrefix); isSlice {
			if own, _, _ := splitProduct(node.Labels[base+".product"]); own != "" { // the whole GPUs may be of another model
				offer.Model = shortModel(own)
			}
			offer.Profile, offer.Shared = profile, renamed || isSeveral(node.Labels[base+".replicas"])
		} else {
			_, alsoRenamed := node.Status.Allocatable[name+sharedSuffix]
			offer.Profile = cmp.Or(node.Labels[gkeSliceLabel], single)
			offer.Shared = renamed || sharedProduct || node.Labels[gkeSharingLabel] != "" || isSeveral(node.Labels[replicasLabel]) && !alsoRenamed
		}
		offers = append(offers, offer)
	}
	return offers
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
