package script

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/trainyard-ml/trainyard/internal/gpu"
)

// GPUs is what each worker asks for.
type GPUs struct {
	Count int
	// Model is that of a gpu.Request.
	Model string
	// Placement is nil unless the request was resolved against a target.
	Placement *gpu.Placement
}

// ParseGPUs reads COUNT, MODEL or MODEL:COUNT.
func ParseGPUs(text string) (GPUs, error) {
	request, err := gpu.ParseRequest(text)
	return GPUs{Count: request.Count, Model: request.Model}, err
}

// Request returns what was asked for.
func (g GPUs) Request() gpu.Request { return gpu.Request{Count: g.Count, Model: g.Model} }

func (g GPUs) request(p *pod) {
	if g.Count == 0 {
		return
	}
	placement := gpu.Portable(g.Request())
	if g.Placement != nil {
		placement = *g.Placement
	}
	if placement.Nodes != nil {
		p.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: placement.Nodes}}
	}
	if p.main.Resources.Limits == nil {
		p.main.Resources.Limits = corev1.ResourceList{}
	}
	p.main.Resources.Limits[placement.Resource] = *resource.NewQuantity(int64(g.Count), resource.DecimalSI)
	p.Tolerations = append(p.Tolerations, gpu.Toleration)
}
