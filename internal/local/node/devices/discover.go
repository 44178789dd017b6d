// Package devices is the local node's device plugin: it finds this machine's GPUs
// and MIG slices, advertises them, and lends each to one pod at a time.
package devices

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/retry"

	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/gpu"
	"github.com/trainyard-ml/trainyard/internal/gpu/smi"
)

const (
	// lookEvery is long, as each look wakes a laptop's GPU. Commands ask for one when it matters.
	lookEvery = 5 * time.Minute
	// lookPatience is how long a command waits for a new look, if there is an earlier one.
	lookPatience = 3 * time.Second
	// advertised, on the Node, lists the resources and labels that are ours to withdraw.
	advertised = trainyard.Prefix + "advertised"
)

// Pool is this machine's devices.
type Pool struct {
	nodes typedcorev1.NodeInterface
	node  string
	// Find returns the path of nvidia-smi, or nothing.
	Find func() string
	// Visible, unless it is nil, is a value of CUDA_VISIBLE_DEVICES that narrows the pool.
	Visible *string

	asks chan chan struct{}
	// known is closed after the first look.
	known chan struct{}

	mutex   sync.Mutex
	machine gpu.Machine
	// published is the Node after the last look.
	published *corev1.Node
	loans     map[types.UID]loan
}

// New returns a pool for the named Node. It is empty until it runs.
func New(nodes typedcorev1.NodeInterface, node string) *Pool {
	return &Pool{nodes: nodes, node: node, Find: smi.Find, asks: make(chan chan struct{}), known: make(chan struct{}), loans: map[types.UID]loan{}}
}

// Run keeps the Node, which must exist, up to date until ctx ends.
func (p *Pool) Run(ctx context.Context) {
	for answer := p.known; ; {
		p.look(ctx)
		close(answer)
		select {
		case <-ctx.Done():
			return
		case answer = <-p.asks:
		case <-time.After(lookEvery):
			answer = make(chan struct{})
		}
	}
}

// Refresh looks again. Only for the first look does it wait for a slow nvidia-smi.
func (p *Pool) Refresh(ctx context.Context) {
	answer := p.known
	if isClosed(answer) {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, lookPatience)
		defer cancel()
		answer = make(chan struct{})
		select {
		case p.asks <- answer:
		case <-ctx.Done():
		}
	}
	select {
	case <-answer:
	case <-ctx.Done():
	}
}

func isClosed(signal chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}

func (p *Pool) look(ctx context.Context) {
	var found []smi.GPU
	var err error
	if program := p.Find(); program != "" {
		found, err = smi.Inspect(ctx, program)
	}
	machine := gpu.NewMachine(found)
	if p.Visible != nil {
		machine.Narrow(*p.Visible, found)
	}
	p.mutex.Lock()
	if errors.Is(err, smi.ErrTimeout) { // a busy driver has lost no device
		machine = gpu.Machine{Devices: slices.Clone(p.machine.Devices), MIGCapable: p.machine.MIGCapable}
		for i := range machine.Devices {
			machine.Devices[i].Usage = smi.Usage{MemoryTotal: machine.Devices[i].MemoryTotal}
		}
	}
	if err != nil {
		machine.Notes = append(machine.Notes, strings.TrimSuffix(err.Error(), ".")+". Check the NVIDIA driver.")
	}
	p.machine = machine
	p.mutex.Unlock()
	if err := p.publish(ctx, machine); err != nil && ctx.Err() == nil {
		slog.Warn("cannot advertise the GPUs", "error", err)
	}
}

// publish writes labels and resources at once, which a Node's status allows.
func (p *Pool) publish(ctx context.Context, machine gpu.Machine) error {
	resources, labels := machine.Advertise()
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		before, err := p.nodes.Get(ctx, p.node, metav1.GetOptions{})
		if err != nil {
			return err
		}
		node := before.DeepCopy()
		for _, name := range strings.Fields(node.Annotations[advertised]) {
			delete(node.Labels, name)
			delete(node.Status.Capacity, corev1.ResourceName(name))
			delete(node.Status.Allocatable, corev1.ResourceName(name))
		}
		delete(node.Annotations, advertised)
		names := slices.Collect(maps.Keys(labels))
		for key, value := range labels {
			metav1.SetMetaDataLabel(&node.ObjectMeta, key, value)
		}
		for name, count := range resources {
			node.Status.Capacity[name], node.Status.Allocatable[name], names = count, count, append(names, string(name))
		}
		if slices.Sort(names); len(names) > 0 {
			metav1.SetMetaDataAnnotation(&node.ObjectMeta, advertised, strings.Join(names, " "))
		}
		if !equality.Semantic.DeepEqual(before, node) {
			if node, err = p.nodes.UpdateStatus(ctx, node, metav1.UpdateOptions{}); err != nil {
				return err
			}
		}
		p.mutex.Lock()
		defer p.mutex.Unlock()
		p.published = node
		return nil
	})
}

// Observe looks again, and returns the Node, if it could be read, and the machine with its devices' holders.
func (p *Pool) Observe(ctx context.Context) (*corev1.Node, gpu.Machine) {
	p.Refresh(ctx)
	p.mutex.Lock()
	defer p.mutex.Unlock()
	machine := p.machine
	machine.Devices = slices.Clone(machine.Devices)
	for i, device := range machine.Devices {
		machine.Devices[i].Pod = p.holder(device.UUID)
	}
	return p.published, machine
}
