// Package fit finds what keeps a job's pods from all running on one node, and
// takes it out.
package fit

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation/field"
	resourcehelper "k8s.io/component-helpers/resource"
	scheduling "k8s.io/component-helpers/scheduling/corev1"

	"github.com/trainyard-ml/trainyard/internal/gpu"
)

// Group is some identical pods that must run at once.
type Group struct {
	// Path is that of the pod's spec in the manifest.
	Path     *field.Path
	Replicas int
	Spec     *corev1.PodSpec
}

// Machine is where the pods are to run.
type Machine struct {
	corev1.Node
	PriorityClasses []string
}

// NewMachine describes a node, with the classes that its pods may name.
func NewMachine(node *corev1.Node, classes []schedulingv1.PriorityClass) *Machine {
	machine := &Machine{Node: *node}
	for _, class := range classes {
		machine.PriorityClasses = append(machine.PriorityClasses, class.Name)
	}
	return machine
}

// Misfit is something that was taken out of a group.
type Misfit struct {
	Path *field.Path
	// Cause completes a sentence that starts with the path.
	Cause string
}

// Adjust changes the groups' specs until all their pods fit on the node together,
// and returns what it took out. It fails only if there are too many pods.
func Adjust(groups []Group, node *Machine) ([]Misfit, error) {
	var misfits []Misfit
	pods := 0
	for _, group := range groups {
		pods += group.Replicas
	}
	if most := node.Status.Allocatable.Pods().Value(); int64(pods) > most {
		return nil, fmt.Errorf("asks for %d pods at once, and this machine runs at most %d; lower the replicas, or run it on a cluster", pods, most)
	}
	for _, group := range groups {
		misfits = append(misfits, place(group, node, pods)...)
	}
	totals := requested(groups)
	for _, name := range slices.Sorted(maps.Keys(totals)) {
		total, available := totals[name], node.Status.Allocatable[name]
		if total.Cmp(available) <= 0 {
			continue
		}
		cause := fmt.Sprintf("asks for %s %s in all, and this machine has %s", total.String(), name, amount(name, available))
		if gpu.IsDevice(name) && available.IsZero() {
			cause += otherDevices(node)
		}
		for _, group := range groups {
			for _, path := range drop(group, name) {
				misfits = append(misfits, Misfit{path, cause})
			}
		}
	}
	return misfits, nil
}

// otherDevices words the GPUs and slices that could be asked for instead.
func otherDevices(node *Machine) string {
	var others []string
	for _, offer := range gpu.Survey([]*corev1.Node{&node.Node}).Offers {
		others = append(others, fmt.Sprintf("%d %s", offer.PerNode, offer.Resource))
	}
	if len(others) == 0 {
		return ""
	}
	return ", but has " + strings.Join(others, " and ")
}

func amount(name corev1.ResourceName, quantity resource.Quantity) string {
	switch {
	case quantity.IsZero():
		return "none"
	case name == corev1.ResourceMemory || name == corev1.ResourceEphemeralStorage:
		return fmt.Sprintf("%.1fGi", quantity.AsApproximateFloat64()/(1<<30))
	}
	return quantity.String()
}

// place takes out the constraints on where a pod may run.
func place(group Group, node *Machine, pods int) []Misfit {
	var misfits []Misfit
	spec := group.Spec
	found := func(applies bool, path *field.Path, cause string) bool {
		if applies {
			misfits = append(misfits, Misfit{path, cause})
		}
		return applies
	}
	for _, key := range slices.Sorted(maps.Keys(spec.NodeSelector)) {
		value, has := node.Labels[key]
		if found(!has || value != spec.NodeSelector[key], group.Path.Child("nodeSelector").Key(key), "selects "+spec.NodeSelector[key]+", which this machine is not") {
			delete(spec.NodeSelector, key)
		}
	}
	if found(spec.NodeName != "" && spec.NodeName != node.Name, group.Path.Child("nodeName"), "names another node") {
		spec.NodeName = ""
	}
	if found(spec.SchedulerName != "" && spec.SchedulerName != corev1.DefaultSchedulerName, group.Path.Child("schedulerName"), "names a scheduler that this machine does not run") {
		spec.SchedulerName = ""
	}
	if found(spec.PriorityClassName != "" && !slices.Contains(node.PriorityClasses, spec.PriorityClassName), group.Path.Child("priorityClassName"), "names a priority class that this machine does not have") {
		spec.PriorityClassName, spec.Priority, spec.PreemptionPolicy = "", nil, nil
	}
	if found(spec.RuntimeClassName != nil, group.Path.Child("runtimeClassName"), "names a runtime class, and this machine has none") {
		spec.RuntimeClassName = nil
	}
	if found(slices.ContainsFunc(spec.TopologySpreadConstraints, func(spread corev1.TopologySpreadConstraint) bool {
		_, has := node.Labels[spread.TopologyKey]
		return spread.WhenUnsatisfiable == corev1.DoNotSchedule && (!has || spread.MinDomains != nil && *spread.MinDomains > 1)
	}), group.Path.Child("topologySpreadConstraints"), "spreads pods over places that this machine does not have") {
		spec.TopologySpreadConstraints = nil
	}
	if spec.Affinity == nil {
		return misfits
	}
	path := group.Path.Child("affinity")
	if affinity := spec.Affinity.NodeAffinity; affinity != nil && affinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
		matches, _ := scheduling.MatchNodeSelectorTerms(&node.Node, affinity.RequiredDuringSchedulingIgnoredDuringExecution)
		if found(!matches, path.Child("nodeAffinity"), "requires a node that this machine is not") {
			spec.Affinity.NodeAffinity = nil
		}
	}
	if apart := spec.Affinity.PodAntiAffinity; found(apart != nil && len(apart.RequiredDuringSchedulingIgnoredDuringExecution) > 0 && pods > 1,
		path.Child("podAntiAffinity"), "keeps pods apart, and this is one machine") {
		spec.Affinity.PodAntiAffinity = nil
	}
	return misfits
}

// requested sums the groups' requests as the scheduler will.
func requested(groups []Group) corev1.ResourceList {
	totals := corev1.ResourceList{}
	for _, group := range groups {
		pod := &corev1.Pod{Spec: *group.Spec.DeepCopy()}
		for _, needs := range requirements(Group{Path: group.Path, Spec: &pod.Spec}) {
			// A limit without a request is a request too.
			requests := corev1.ResourceList{}
			maps.Copy(requests, needs.Limits)
			maps.Copy(requests, needs.Requests)
			needs.Requests = requests
		}
		for name, each := range resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}) {
			each.Mul(int64(group.Replicas))
			each.Add(totals[name])
			totals[name] = each
		}
	}
	return totals
}

type located struct {
	*corev1.ResourceRequirements
	path *field.Path
}

func requirements(group Group) []located {
	var all []located
	if group.Spec.Resources != nil {
		all = append(all, located{group.Spec.Resources, group.Path.Child("resources")})
	}
	for i := range group.Spec.InitContainers {
		all = append(all, located{&group.Spec.InitContainers[i].Resources, group.Path.Child("initContainers").Index(i).Child("resources")})
	}
	for i := range group.Spec.Containers {
		all = append(all, located{&group.Spec.Containers[i].Resources, group.Path.Child("containers").Index(i).Child("resources")})
	}
	return all
}

// drop takes a resource out of a group, and returns where it stood.
func drop(group Group, name corev1.ResourceName) []*field.Path {
	var paths []*field.Path
	for _, needs := range requirements(group) {
		if _, ok := needs.Requests[name]; ok {
			paths = append(paths, needs.path.Child("requests").Key(string(name)))
		} else if _, ok := needs.Limits[name]; ok {
			paths = append(paths, needs.path.Child("limits").Key(string(name)))
		}
		delete(needs.Requests, name)
		delete(needs.Limits, name)
	}
	return paths
}
