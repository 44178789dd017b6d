package gpu

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/trainyard-ml/trainyard/internal/census"
	"github.com/trainyard-ml/trainyard/internal/report"
)

// HoldingsReport names the report that holds Holdings.
const HoldingsReport = "gpus"

// Holdings says who holds what on each node. Its JSON is that of "trainyard gpus".
type Holdings struct {
	Nodes []Node   `json:"nodes"`
	Notes []string `json:"notes,omitempty"`
}

// Node is a node, with or without devices.
type Node struct {
	Name string `json:"name"`
	// State is Ready, NotReady or Cordoned.
	State string `json:"state"`
	// MilliCPU is in thousandths of a core, and Memory in bytes.
	MilliCPU Share    `json:"milliCPU"`
	Memory   Share    `json:"memory"`
	Devices  []Device `json:"devices"`
	// Unmatched are readings of which it is not known which of Devices they are.
	Unmatched []Reading `json:"unmatched,omitempty"`
}

// Share is how much of a node its pods have reserved.
type Share struct {
	Requested   int64 `json:"requested"`
	Allocatable int64 `json:"allocatable"`
}

// Device is one unit of a node's resource.
type Device struct {
	Resource corev1.ResourceName `json:"resource"`
	Reading
	Shared bool `json:"shared,omitempty"`
	// Holder is nil if it is free.
	Holder *Holder `json:"holder,omitempty"`
}

// Holder is a pod. Someone who may not view its namespace is told no more than that and the time.
type Holder struct {
	Namespace string    `json:"namespace"`
	Since     time.Time `json:"since"`
	Pod       string    `json:"pod,omitempty"`
	// Kind and Job are those of its controller.
	Kind string `json:"kind,omitempty"`
	Job  string `json:"job,omitempty"`
}

// Tally puts together nodes, their pods, and the readings by node.
func Tally(nodes []*corev1.Node, pods []*census.Pod, readings map[string][]Reading, mayView report.MayView) Holdings {
	onNode := map[string][]*census.Pod{}
	for _, pod := range pods {
		if !pod.Placeholder {
			onNode[pod.Node] = append(onNode[pod.Node], pod)
		}
	}
	holdings := Holdings{Nodes: []Node{}, Notes: unoffered(nodes)}
	for _, node := range nodes {
		holdings.Nodes = append(holdings.Nodes, tallyNode(node, onNode[node.Name], readings[node.Name]))
	}
	slices.SortFunc(holdings.Nodes, func(a, b Node) int { return cmp.Compare(a.Name, b.Name) })
	for _, node := range holdings.Nodes {
		for _, device := range node.Devices {
			if holder := device.Holder; holder != nil && !mayView(holder.Namespace) {
				*holder = Holder{Namespace: holder.Namespace, Since: holder.Since}
			}
		}
	}
	return holdings
}

func tallyNode(node *corev1.Node, pods []*census.Pod, readings []Reading) Node {
	slices.SortFunc(pods, func(a, b *census.Pod) int {
		return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	tally := Node{
		Name: node.Name, State: stateOf(node), Devices: []Device{},
		MilliCPU: Share{Allocatable: node.Status.Allocatable.Cpu().MilliValue()}, Memory: Share{Allocatable: node.Status.Allocatable.Memory().Value()},
	}
	for _, pod := range pods {
		tally.MilliCPU.Requested += pod.Requests.Get(corev1.ResourceCPU)
		tally.Memory.Requested += pod.Requests.Get(corev1.ResourceMemory)
	}
	for _, name := range devicesOn(node, pods) {
		offer := offerOf(node, name)
		device, count := Device{Resource: offer.Resource, Reading: Reading{Model: offer.Model, Profile: offer.Profile}, Shared: offer.Shared}, 0
		for _, pod := range pods {
			// There may be more than the node offers, if one has failed under its pod.
			for range min(pod.Requests.Get(offer.Resource), int64(maxPerNode-count)) {
				held := device
				held.Holder = &Holder{Namespace: pod.Namespace, Since: pod.Since, Pod: pod.Name, Kind: pod.Owner.Kind, Job: pod.Owner.Name}
				tally.Devices, count = append(tally.Devices, held), count+1
			}
		}
		tally.Devices = append(tally.Devices, slices.Repeat([]Device{device}, max(offer.PerNode-count, 0))...)
	}
	tally.Unmatched = identify(tally.Devices, readings)
	slices.SortStableFunc(tally.Devices, func(a, b Device) int { return compareIndexes(a.Index, b.Index) })
	return tally
}

// devicesOn includes what only the pods name: they run on when a driver or a device plugin fails.
func devicesOn(node *corev1.Node, pods []*census.Pod) []corev1.ResourceName {
	names := slices.Collect(maps.Keys(node.Status.Allocatable))
	for _, pod := range pods {
		for _, request := range pod.Requests {
			names = append(names, request.Name)
		}
	}
	names = slices.DeleteFunc(names, func(name corev1.ResourceName) bool { return !IsDevice(name) })
	slices.Sort(names)
	return slices.Compact(names)
}

// identify gives devices their readings, where the holders tell which is which, and returns the rest.
func identify(devices []Device, readings []Reading) []Reading {
	assign := func(wanted func(Device, Reading) bool) {
		readings = slices.DeleteFunc(slices.Clone(readings), func(reading Reading) bool {
			i := slices.IndexFunc(devices, func(d Device) bool { return d.Index == "" && d.Profile == reading.Profile && wanted(d, reading) })
			if i >= 0 {
				reading.Model = cmp.Or(shortModel(reading.Model), devices[i].Model)
				devices[i].Reading = reading
			}
			return i >= 0
		})
	}
	assign(func(d Device, r Reading) bool { return d.Holder != nil && d.holder() == r.Pod })
	// What remains of a profile is interchangeable if it is all free, or all one pod's.
	holders := map[string][]string{}
	for _, device := range devices {
		if device.Index == "" && !slices.Contains(holders[device.Profile], device.holder()) {
			holders[device.Profile] = append(holders[device.Profile], device.holder())
		}
	}
	assign(func(d Device, _ Reading) bool { return len(holders[d.Profile]) == 1 })
	return readings
}

func (d Device) holder() string {
	if d.Holder == nil {
		return ""
	}
	return d.Holder.Namespace + "/" + d.Holder.Pod
}

// compareIndexes puts 2 before 10, and no index last.
func compareIndexes(a, b string) int {
	if a == "" || b == "" {
		return cmp.Compare(len(b), len(a))
	}
	return slices.CompareFunc(strings.Split(a, "/"), strings.Split(b, "/"), func(a, b string) int {
		return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
	})
}

func stateOf(node *corev1.Node) string {
	switch {
	case !slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	}):
		return "NotReady"
	case node.Spec.Unschedulable:
		return "Cordoned"
	}
	return "Ready"
}
