// Package gpu knows how NVIDIA's GPUs and MIG slices show in Kubernetes: what a
// node offers, what a request must say to get it, and who holds what. It is pure.
package gpu

import (
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// The resources of NVIDIA's device plugin.
const (
	// Whole is a GPU, but on some nodes a slice or a share of one. It is also the key of the usual taint.
	Whole corev1.ResourceName = "nvidia.com/gpu"

	slicePrefix  = "nvidia.com/mig-"
	sharedSuffix = ".shared"
	// After a resource's name, these make the labels that say how it is shared.
	replicasSuffix = ".replicas"
	strategySuffix = ".sharing-strategy"
)

// The labels of NVIDIA's feature discovery, and of the clouds.
const (
	productLabel = "nvidia.com/gpu.product"
	// presentLabel needs no driver, unlike the others.
	presentLabel = "nvidia.com/gpu.present"
	// singleLabel is on the nodes whose Whole is a slice by the single strategy.
	singleLabel = "nvidia.com/gpu.slices.gi"

	gkeModelLabel   = "cloud.google.com/gke-accelerator"
	gkeSliceLabel   = "cloud.google.com/gke-gpu-partition-size"
	gkeSharingLabel = "cloud.google.com/gke-gpu-sharing-strategy"
	gkePoolLabel    = "cloud.google.com/gke-nodepool"

	eksModelLabel       = "eks.amazonaws.com/instance-gpu-name"
	karpenterModelLabel = "karpenter.k8s.aws/instance-gpu-name"
	karpenterPoolLabel  = "karpenter.sh/nodepool"
)

// modelLabels has the clouds' first, as an autoscaler knows those of a node that is yet to be made.
var modelLabels = []string{gkeModelLabel, eksModelLabel, karpenterModelLabel, productLabel}

// IsLabel reports whether a node's label says which GPUs it has.
func IsLabel(key string) bool {
	return strings.HasPrefix(key, "nvidia.com/") || key == gkeSliceLabel || key == gkeSharingLabel || slices.Contains(modelLabels, key)
}

// gkeModels are the values of gkeModelLabel, which do not all follow from a model's name.
var gkeModels = []string{
	"nvidia-tesla-t4", "nvidia-l4", "nvidia-tesla-a100", "nvidia-a100-80gb", "nvidia-h100-80gb", "nvidia-h100-mega-80gb", "nvidia-h200-141gb", "nvidia-b200",
}

// sharingStrategies are the values of a strategy's label, but for "none".
var sharingStrategies = []string{"mps", "time-slicing"}

// IsDevice reports whether a resource counts NVIDIA's GPUs, slices or shares.
func IsDevice(name corev1.ResourceName) bool {
	return name == Whole || name == Whole+sharedSuffix || IsSlice(name)
}

// IsSlice reports whether a resource counts slices of one profile.
func IsSlice(name corev1.ResourceName) bool { return strings.HasPrefix(string(name), slicePrefix) }

// IsAsked reports whether any container of a pod asks for a device.
func IsAsked(spec *corev1.PodSpec) bool {
	return slices.ContainsFunc(slices.Concat(spec.InitContainers, spec.Containers), func(c corev1.Container) bool { return len(asked(&c)) > 0 })
}

// asked counts a container's devices. Kubernetes demands that request and limit agree.
func asked(container *corev1.Container) map[corev1.ResourceName]int {
	counts := map[corev1.ResourceName]int{}
	for _, list := range []corev1.ResourceList{container.Resources.Requests, container.Resources.Limits} {
		for name, quantity := range list {
			if IsDevice(name) && quantity.Sign() > 0 {
				counts[name] = int(min(quantity.Value(), maxPerNode+1))
			}
		}
	}
	return counts
}

// maxPerNode limits how many devices of one resource a node is believed to have.
const maxPerNode = 1024

// Profile writes a slice's profile as resources and labels do.
func Profile(text string) string { return strings.NewReplacer("+", ".", ",", ".").Replace(text) }

var notInLabel = regexp.MustCompile(`[^A-Za-z0-9_. -]`)

// Product writes a model's name as feature discovery does.
func Product(model string) string {
	name := strings.Join(strings.Fields(notInLabel.ReplaceAllString(model, "")), "-")
	return strings.Trim(name[:min(len(name), 63)], "-_.")
}

// shortModel leaves out the brands, which labels and people write or not as they like.
func shortModel(label string) string {
	return strings.Join(slices.DeleteFunc(strings.Split(label, "-"), func(word string) bool {
		return slices.Contains([]string{"nvidia", "tesla", "geforce"}, strings.ToLower(word))
	}), "-")
}

// isModel reports whether a label has all the words asked for: a100 and
// a100-80gb both name an A100-SXM4-80GB, and l4 does not name an L40S.
func isModel(asked, label string) bool {
	asked, label = strings.ToLower(shortModel(asked)), strings.ToLower(shortModel(label))
	words := strings.Split(label, "-")
	return label != "" && (asked == strings.Join(words, "") ||
		!slices.ContainsFunc(strings.Split(asked, "-"), func(word string) bool { return !slices.Contains(words, word) }))
}
