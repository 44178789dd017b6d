package gpu

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/trainyard-ml/trainyard/internal/gpu/smi"
	"github.com/trainyard-ml/trainyard/internal/job"
)

// VisibleVariable tells CUDA which devices a process may use.
const VisibleVariable = "CUDA_VISIBLE_DEVICES"

// Reading is a GPU or a slice, as nvidia-smi or a DCGM exporter sees it.
type Reading struct {
	// Index is a GPU's number, and for a slice that and its own: "0/2".
	Index string `json:"index,omitempty"`
	UUID  string `json:"uuid,omitempty"`
	Model string `json:"model,omitempty"`
	// Profile is empty for a whole GPU.
	Profile string `json:"profile,omitempty"`
	smi.Usage
	// Pod is the NAMESPACE/NAME of its holder, if the source knows one.
	Pod string `json:"-"`
}

func (r Reading) resource() corev1.ResourceName {
	if r.Profile == "" {
		return Whole
	}
	return corev1.ResourceName(slicePrefix + r.Profile)
}

// Machine is what one machine gives to pods.
type Machine struct {
	Devices    []Reading
	MIGCapable bool
	// Notes say why devices are missing.
	Notes []string
}

// NewMachine offers each slice, and each GPU that is not in MIG mode.
func NewMachine(gpus []smi.GPU) Machine {
	var m Machine
	for _, card := range gpus {
		index, model := strconv.Itoa(card.Index), Product(card.Model)
		m.MIGCapable = m.MIGCapable || card.MIGCapable
		if !card.MIG {
			m.Devices = append(m.Devices, Reading{Index: index, UUID: card.UUID, Model: model, Usage: card.Usage})
		} else if len(card.Slices) == 0 {
			m.Notes = append(m.Notes, fmt.Sprintf("GPU %s is in MIG mode and has no slices, so nothing can use it; "+
				"make some with nvidia-smi mig -cgi PROFILE -C, or end that mode with nvidia-smi -i %[1]s -mig 0.", index))
		}
		for _, slice := range card.Slices {
			m.Devices = append(m.Devices, Reading{Index: index + "/" + strconv.Itoa(slice.Index), UUID: slice.UUID, Model: model, Profile: Profile(slice.Profile), Usage: slice.Usage})
		}
	}
	return m
}

// Narrow keeps the devices that a value of VisibleVariable names. A GPU's number or UUID stands for its slices too.
func (m *Machine) Narrow(visible string, gpus []smi.GPU) {
	kept, before := map[string]bool{}, len(m.Devices)
	for entry := range strings.SplitSeq(visible, ",") {
		entry, known := strings.TrimSpace(entry), false
		for _, card := range gpus {
			all := entry == strconv.Itoa(card.Index) || abbreviates(entry, card.UUID)
			kept[card.UUID], known = kept[card.UUID] || all, known || all
			for _, slice := range card.Slices {
				one := abbreviates(entry, slice.UUID)
				kept[slice.UUID], known = kept[slice.UUID] || all || one, known || one
			}
		}
		if !known {
			break // as CUDA does
		}
	}
	if m.Devices = slices.DeleteFunc(m.Devices, func(device Reading) bool { return !kept[device.UUID] }); len(m.Devices) < before {
		m.Notes = append(m.Notes, fmt.Sprintf("Local mode was started with %s=%.200s, which hides %d of %d devices; to change that: trainyard down, then trainyard up.",
			VisibleVariable, visible, before-len(m.Devices), before))
	}
}

func abbreviates(entry, uuid string) bool {
	return len(entry) > len("GPU-") && strings.HasPrefix(uuid, entry)
}

// Advertise returns the resources and labels that the device plugin and feature
// discovery would give the machine under the mixed strategy.
func (m Machine) Advertise() (corev1.ResourceList, map[string]string) {
	resources, labels := corev1.ResourceList{}, map[string]string{}
	groups := map[corev1.ResourceName][]Reading{}
	for _, device := range m.Devices {
		groups[device.resource()] = append(groups[device.resource()], device)
	}
	for name, devices := range groups {
		resources[name] = *resource.NewQuantity(int64(len(devices)), resource.DecimalSI)
		labels[string(name)+".count"] = strconv.Itoa(len(devices))
		if total := devices[0].MemoryTotal; total != nil && oneModel(devices) {
			labels[string(name)+".memory"] = strconv.FormatInt(*total>>20, 10)
		}
		if own := devices[0].Model + "-MIG-" + devices[0].Profile; IsSlice(name) && oneModel(devices) {
			labels[string(name)+".product"] = Product(own)
		}
		labels["nvidia.com/mig.strategy"], labels["nvidia.com/mig.capable"] = "mixed", strconv.FormatBool(m.MIGCapable)
	}
	// With several models, a label would promise what a pod may not get.
	named := groups[Whole]
	if len(named) == 0 {
		named = m.Devices
	}
	if len(named) > 0 && oneModel(named) {
		labels[productLabel] = named[0].Model
	}
	return resources, labels
}

func oneModel(devices []Reading) bool {
	return !slices.ContainsFunc(devices, func(device Reading) bool { return device.Model != devices[0].Model })
}

// Grant holds the UUIDs of a pod's devices.
type Grant map[corev1.ResourceName][]string

// UUIDs lists them all.
func (g Grant) UUIDs() []string {
	var all []string
	for _, name := range slices.Sorted(maps.Keys(g)) {
		all = append(all, g[name]...)
	}
	return all
}

// Take chooses count devices of a resource that are not held, or returns how many there are at all.
func (m Machine) Take(name corev1.ResourceName, count int, held func(uuid string) bool) (uuids []string, existing int) {
	var free []Reading
	for _, device := range m.Devices {
		if device.resource() != name {
			continue
		}
		if existing++; !held(device.UUID) {
			free = append(free, device)
		}
	}
	if len(free) < count {
		return nil, existing
	}
	// Programs outside Trainyard hold nothing, but their memory shows. A display takes less than this unit.
	gibibytes := func(device Reading) int {
		if device.MemoryUsed == nil {
			return 0
		}
		return int(*device.MemoryUsed >> 30)
	}
	slices.SortStableFunc(free, func(a, b Reading) int { return gibibytes(a) - gibibytes(b) })
	for _, device := range free[:count] {
		uuids = append(uuids, device.UUID)
	}
	return uuids, existing
}

// Needs counts a pod's devices as the scheduler does.
func Needs(spec *corev1.PodSpec) map[corev1.ResourceName]int {
	needs := map[corev1.ResourceName]int{}
	share(spec, func(_ string, name corev1.ResourceName, _, end int) { needs[name] = max(needs[name], end) })
	return needs
}

// For returns the UUIDs of one container's part of the grant.
func (g Grant) For(spec *corev1.PodSpec, container string) []string {
	part := Grant{}
	share(spec, func(owner string, name corev1.ResourceName, start, end int) {
		if owner == container && end <= len(g[name]) {
			part[name] = g[name][start:end]
		}
	})
	return part.UUIDs()
}

// share gives each container a span of the pod's devices. Those of an init container are used again once it has ended.
func share(spec *corev1.PodSpec, give func(container string, name corev1.ResourceName, start, end int)) {
	taken := map[corev1.ResourceName]int{}
	for i, container := range slices.Concat(spec.InitContainers, spec.Containers) {
		stays := i >= len(spec.InitContainers) || job.IsSidecar(&container)
		for name, count := range asked(&container) {
			if give(container.Name, name, taken[name], taken[name]+count); stays {
				taken[name] += count
			}
		}
	}
}

// Visible reads a value of VisibleVariable as it would be read in a container that has only these devices.
func Visible(value string, own []string) []string {
	var visible []string
	for entry := range strings.SplitSeq(value, ",") {
		entry = strings.TrimSpace(entry)
		i, err := strconv.Atoi(entry)
		if err != nil {
			i = slices.IndexFunc(own, func(uuid string) bool { return abbreviates(entry, uuid) })
		}
		if i < 0 || i >= len(own) || slices.Contains(visible, own[i]) {
			break
		}
		visible = append(visible, own[i])
	}
	return visible
}
