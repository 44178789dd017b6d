package devices

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trainyard-ml/trainyard/internal/atomicfile"
	"github.com/trainyard-ml/trainyard/internal/gpu"
)

// loan is a pod's devices. It is on disk before any process has them, and until the last has ended.
type loan struct {
	// Pod is its NAMESPACE/NAME.
	Pod   string    `json:"pod"`
	Grant gpu.Grant `json:"devices"`
	file  string
}

// ErrHeld says that the devices exist, and will be free once other processes have ended.
var ErrHeld = errors.New("an earlier pod still has processes on them")

// Recall takes up the loan in a file, if there is one. All must be recalled before any is made.
func (p *Pool) Recall(pod types.UID, file string) {
	recalled := loan{file: file}
	if err := atomicfile.ReadJSON(file, &recalled); err != nil {
		if !errors.Is(err, fs.ErrNotExist) {
			slog.Warn("cannot read which devices a pod has", "error", err)
		}
		return
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.loans[pod] = recalled
}

// Lend gives a pod all the devices that it asks for, the same ones every time, and records that in a file.
func (p *Pool) Lend(ctx context.Context, pod *corev1.Pod, file string) (gpu.Grant, error) {
	needs := gpu.Needs(&pod.Spec)
	if len(needs) == 0 {
		return nil, nil
	}
	select {
	case <-p.known:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	node, err := p.nodes.Get(ctx, p.node, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if earlier, found := p.loans[pod.UID]; found {
		return earlier.Grant, nil
	}
	made := loan{Pod: pod.Namespace + "/" + pod.Name, Grant: gpu.Grant{}, file: file}
	for name, count := range needs {
		uuids, existing := p.machine.Take(name, count, func(uuid string) bool { return p.holder(uuid) != "" })
		_, offered := node.Status.Allocatable[name]
		switch {
		case uuids != nil:
			made.Grant[name] = uuids
		case existing >= count:
			return nil, fmt.Errorf("waiting for %d %s: %w", count, name, ErrHeld)
		case !offered || slices.Contains(strings.Fields(node.Annotations[advertised]), string(name)):
			return nil, fmt.Errorf("the pod asks for %d %s, and this machine now has %d; see: trainyard gpus", count, name, existing)
		} // Otherwise somebody else put the resource on the Node, and it is only a number.
	}
	if err := atomicfile.WriteJSON(file, made); err != nil {
		return nil, fmt.Errorf("cannot record the pod's devices: %w", err)
	}
	p.loans[pod.UID] = made
	return made.Grant, nil
}

// Return frees the devices of a pod that has no processes, and will have none.
func (p *Pool) Return(pod types.UID) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if ended, found := p.loans[pod]; found {
		_ = os.Remove(ended.file) // if it stays, the next node returns it again
		delete(p.loans, pod)
	}
}

func (p *Pool) holder(uuid string) string {
	for _, lent := range p.loans {
		for _, uuids := range lent.Grant {
			if slices.Contains(uuids, uuid) {
				return lent.Pod
			}
		}
	}
	return ""
}
