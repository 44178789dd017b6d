package script

import (
	"errors"
	"regexp"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

const (
	wholeGPU = "nvidia.com/gpu"
	maxGPUs  = 64
)

// GPUs is what each worker asks for.
type GPUs struct {
	Count int
	// Model is in lower case, such as "l4" or the slice "mig-1g.10gb". Empty means any.
	Model string
}

var gpuRequest = regexp.MustCompile(`^(?:(\d+)|([a-z](?:[a-z0-9.-]{0,38}[a-z0-9])?)(?::(\d+))?)$`)

// ParseGPUs reads COUNT, MODEL or MODEL:COUNT.
func ParseGPUs(text string) (GPUs, error) {
	if match := gpuRequest.FindStringSubmatch(strings.ToLower(text)); match != nil && match[2] != "all" && match[2] != "auto" {
		count, err := strconv.Atoi(match[1] + match[3])
		if match[1]+match[3] == "" {
			count, err = 1, nil
		}
		if err == nil && count <= maxGPUs {
			return GPUs{Count: count, Model: strings.TrimPrefix(match[2], "nvidia-")}, nil
		}
	}
	return GPUs{}, errors.New("give each worker's GPUs as a count up to 64, a model or a MIG slice: 1, L4:2 or mig-1g.10gb")
}

func (g GPUs) request(p *pod) {
	if g.Count == 0 {
		return
	}
	name := corev1.ResourceName(wholeGPU)
	if strings.HasPrefix(g.Model, "mig-") {
		name = corev1.ResourceName("nvidia.com/" + g.Model)
	} else if g.Model != "" {
		p.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: g.nodes()}}
	}
	if p.main.Resources.Limits == nil {
		p.main.Resources.Limits = corev1.ResourceList{}
	}
	p.main.Resources.Limits[name] = *resource.NewQuantity(int64(g.Count), resource.DecimalSI)
	p.Tolerations = append(p.Tolerations, corev1.Toleration{Key: wholeGPU, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule})
}

// nodes selects the model by any of the labels that clouds and NVIDIA's feature discovery give it.
func (g GPUs) nodes() *corev1.NodeSelector {
	upper := strings.ToUpper(g.Model)
	selector := &corev1.NodeSelector{}
	for _, label := range [][]string{
		{"cloud.google.com/gke-accelerator", "nvidia-" + g.Model, "nvidia-tesla-" + g.Model},
		{"eks.amazonaws.com/instance-gpu-name", g.Model},
		{"karpenter.k8s.aws/instance-gpu-name", g.Model},
		{"nvidia.com/gpu.product", "NVIDIA-" + upper, "Tesla-" + upper, upper},
	} {
		selector.NodeSelectorTerms = append(selector.NodeSelectorTerms, corev1.NodeSelectorTerm{
			MatchExpressions: []corev1.NodeSelectorRequirement{{Key: label[0], Operator: corev1.NodeSelectorOpIn, Values: label[1:]}},
		})
	}
	return selector
}
