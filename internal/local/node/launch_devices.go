package node

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/gpu"
	"github.com/trainyard-ml/trainyard/internal/local/node/devices"
	"github.com/trainyard-ml/trainyard/internal/local/node/lifecycle"
	"github.com/trainyard-ml/trainyard/internal/local/node/podenv"
)

// borrowDevices finds the container's GPUs and slices, and notes the pod's in its annotation.
func (l *launching) borrowDevices(ctx context.Context) error {
	grant, err := l.node.Devices.Lend(ctx, l.pod, l.dir.devices())
	if errors.Is(err, devices.ErrHeld) {
		return &startError{lifecycle.ReasonCreating, err}
	} else if err != nil {
		return err
	}
	l.devices = grant.For(&l.pod.Spec, l.container.Name)
	all := strings.Join(grant.UUIDs(), ",")
	if all == l.pod.Annotations[trainyard.Devices] {
		return nil
	}
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"uid": l.pod.UID, "annotations": map[string]string{trainyard.Devices: all}}})
	if err == nil {
		_, err = l.node.Client.CoreV1().Pods(l.pod.Namespace).Patch(ctx, l.pod.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	}
	if err != nil {
		return fmt.Errorf("cannot note the pod's devices: %w", err)
	}
	return nil
}

// showDevices has CUDA see only the container's own. A machine without nvidia-smi is left
// alone: other makers' libraries read the variable too, and their GPUs cannot be asked for.
func (l *launching) showDevices(env podenv.Variables) {
	if len(l.devices) == 0 && l.node.Devices.Find() == "" {
		return
	}
	visible := l.devices
	if own, set := l.Env[gpu.VisibleVariable]; set {
		visible = gpu.Visible(own, l.devices)
	}
	env[gpu.VisibleVariable] = strings.Join(visible, ",")
}
