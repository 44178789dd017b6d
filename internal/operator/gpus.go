package operator

import (
	"context"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/trainyard-ml/trainyard/internal/admission"
	"github.com/trainyard-ml/trainyard/internal/census"
	"github.com/trainyard-ml/trainyard/internal/gpu"
	"github.com/trainyard-ml/trainyard/internal/gpu/dcgm"
	"github.com/trainyard-ml/trainyard/internal/report"
)

var errNotCounted = errors.New("the operator has not listed the cluster's nodes and pods yet; try again, and if it lasts, ask the cluster's administrator to run trainyard install again")

// GPUReports returns the reports on a cluster's GPUs.
func GPUReports(view *census.Census, core typedcorev1.CoreV1Interface) report.Set {
	exporters := &dcgm.Scraper{Pods: core.Pods(metav1.NamespaceAll)}
	return report.Set{
		gpu.OffersReport: func(ctx context.Context, _ report.MayView) (any, error) {
			if !view.Synced() {
				return nil, errNotCounted
			}
			inventory := gpu.Survey(view.Nodes())
			inventory.Autoscaled = inventory.Autoscaled || admission.HasClusterAutoscaler(ctx, core)
			return inventory, nil
		},
		gpu.HoldingsReport: func(ctx context.Context, mayView report.MayView) (any, error) {
			if !view.Synced() {
				return nil, errNotCounted
			}
			var readings map[string][]gpu.Reading
			var missing error
			if len(gpu.Survey(view.Nodes()).Offers) > 0 {
				readings, missing = exporters.Read(ctx)
			}
			holdings := gpu.Tally(view.Nodes(), view.Pods(), readings, mayView)
			if missing != nil {
				holdings.Notes = append(holdings.Notes, "Utilisation and memory are missing, as "+missing.Error()+".")
			}
			return holdings, nil
		},
	}
}
