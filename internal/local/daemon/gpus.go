package daemon

import (
	"context"
	"errors"
	"os"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/trainyard-ml/trainyard/internal/census"
	"github.com/trainyard-ml/trainyard/internal/gpu"
	"github.com/trainyard-ml/trainyard/internal/local/home"
	"github.com/trainyard-ml/trainyard/internal/local/node/devices"
	"github.com/trainyard-ml/trainyard/internal/report"
)

// newPool keeps to the devices of whoever started us: on a shared machine, the others are not theirs.
func newPool(clientset kubernetes.Interface) *devices.Pool {
	pool := devices.New(clientset.CoreV1().Nodes(), home.NodeName)
	if visible, set := os.LookupEnv(gpu.VisibleVariable); set {
		pool.Visible = &visible
	}
	return pool
}

var errNoNode = errors.New("the node cannot be read; run the command again")

// gpuReports look at the machine anew. The Node is the pool's, as the census may lag behind that.
func gpuReports(pool *devices.Pool, view *census.Census) report.Set {
	return report.Set{
		gpu.OffersReport: func(ctx context.Context, _ report.MayView) (any, error) {
			node, machine := pool.Observe(ctx)
			if node == nil {
				return nil, errNoNode
			}
			inventory := gpu.Survey([]*corev1.Node{node})
			inventory.Fixed, inventory.Notes = true, machine.Notes
			return inventory, nil
		},
		gpu.HoldingsReport: func(ctx context.Context, mayView report.MayView) (any, error) {
			node, machine := pool.Observe(ctx)
			if node == nil || !view.Synced() && !cache.WaitForCacheSync(ctx.Done(), view.Synced) {
				return nil, errNoNode
			}
			holdings := gpu.Tally([]*corev1.Node{node}, view.Pods(), map[string][]gpu.Reading{node.Name: machine.Devices}, mayView)
			holdings.Notes = machine.Notes
			return holdings, nil
		},
	}
}
