// Package amount holds quantities of resources as plain numbers, which are
// smaller and far quicker to add than Kubernetes' own.
package amount

import (
	"cmp"
	"slices"
	"strings"
	"unique"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
)

// most is 256 TiB. Larger values count as that, so that a role's 10,000 replicas cannot overflow a sum.
const most = 1 << 48

// Amount is so much of a resource: thousandths of a CPU, and whole units of all else.
type Amount struct {
	Name  corev1.ResourceName
	Value int64
}

// Set has one amount for each of some resources, in the order of their names.
type Set []Amount

// Of converts a list of quantities.
func Of(list corev1.ResourceList) Set {
	set := make(Set, 0, len(list))
	for name, quantity := range list {
		value := int64(most)
		switch {
		case quantity.CmpInt64(most) >= 0:
		case isCPU(name):
			value = min(quantity.MilliValue(), most)
		default:
			value = quantity.Value()
		}
		set = append(set, Amount{unique.Make(name).Value(), max(value, 0)})
	}
	slices.SortFunc(set, func(a, b Amount) int { return cmp.Compare(a.Name, b.Name) })
	return set
}

// Requests is what the scheduler sets aside for a pod, with its place among a node's pods.
func Requests(pod *corev1.Pod) Set {
	list := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{UseStatusResources: true})
	list[corev1.ResourcePods] = *resource.NewQuantity(1, resource.DecimalSI)
	return slices.DeleteFunc(Of(list), func(a Amount) bool { return a.Value == 0 })
}

// Limits is the sum of a pod's limits.
func Limits(pod *corev1.Pod) Set {
	return Of(resourcehelper.PodLimits(pod, resourcehelper.PodResourcesOptions{}))
}

// Get returns the amount of a resource, which is 0 if the set lacks it.
func (s Set) Get(name corev1.ResourceName) int64 {
	for _, a := range s {
		if a.Name == name {
			return a.Value
		}
	}
	return 0
}

// Add adds another set so many times. Like append, it may change the receiver.
func (s Set) Add(other Set, times int) Set {
	at := 0
	for _, a := range other {
		for at < len(s) && s[at].Name < a.Name {
			at++
		}
		if at == len(s) || s[at].Name != a.Name {
			s = slices.Insert(s, at, Amount{Name: a.Name})
		}
		s[at].Value += a.Value * int64(times)
	}
	return s
}

// HasDevices reports whether the set holds an extended resource, such as a GPU.
func (s Set) HasDevices() bool {
	return slices.ContainsFunc(s, func(a Amount) bool { return IsDevice(a.Name) })
}

// Describe lists a job's requests in words: devices first, and pods only if there is nothing else.
func (s Set) Describe() string {
	var words []string
	for _, a := range s {
		if IsDevice(a.Name) {
			words = slices.Insert(words, 0, a.String())
		} else if a.Name != corev1.ResourcePods || len(s) == 1 {
			words = append(words, a.String())
		}
	}
	return strings.Join(words, ", ")
}

// IsDevice reports whether a resource is an extended one.
func IsDevice(name corev1.ResourceName) bool {
	return strings.Contains(string(name), "/") && !strings.Contains(string(name), "kubernetes.io/") && !strings.HasPrefix(string(name), "count/")
}

func isCPU(name corev1.ResourceName) bool {
	return name == corev1.ResourceCPU || name == corev1.ResourceRequestsCPU || name == corev1.ResourceLimitsCPU
}

// Quantity converts an amount back.
func (a Amount) Quantity() resource.Quantity {
	switch {
	case isCPU(a.Name):
		return *resource.NewMilliQuantity(a.Value, resource.DecimalSI)
	case IsDevice(a.Name) || strings.HasSuffix(string(a.Name), "pods") || a.Name == "nodes":
		return *resource.NewQuantity(a.Value, resource.DecimalSI)
	default:
		return *resource.NewQuantity(a.Value, resource.BinarySI)
	}
}

// String gives text such as "2 nvidia.com/gpu". An odd number of bytes is rounded up to MiB.
func (a Amount) String() string {
	const mebibyte = 1 << 20
	if a.Quantity().Format == resource.BinarySI && a.Value%mebibyte != 0 {
		a.Value += mebibyte - a.Value%mebibyte
	}
	if a == (Amount{corev1.ResourcePods, 1}) {
		return "1 pod"
	}
	quantity := a.Quantity()
	return quantity.String() + " " + string(a.Name)
}
