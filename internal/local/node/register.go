package node

import (
	"context"
	"fmt"
	"maps"
	"runtime"
	"slices"

	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"github.com/trainyard-ml/trainyard/internal/local/node/podenv"
)

const maxPods = 256

// measure returns what this machine offers, with the disk that holds dir.
func measure(dir string) (corev1.ResourceList, error) {
	memory, err := totalMemory()
	if err != nil {
		return nil, fmt.Errorf("cannot read the size of memory: %w", err)
	}
	var disk unix.Statfs_t
	if err := unix.Statfs(dir, &disk); err != nil {
		return nil, fmt.Errorf("cannot read the size of the disk under %s: %w", dir, err)
	}
	return corev1.ResourceList{
		corev1.ResourceCPU:              *resource.NewQuantity(int64(runtime.NumCPU()), resource.DecimalSI),
		corev1.ResourceMemory:           *resource.NewQuantity(int64(memory), resource.BinarySI),
		corev1.ResourceEphemeralStorage: *resource.NewQuantity(int64(disk.Blocks*uint64(disk.Bsize)), resource.BinarySI),
		corev1.ResourcePods:             *resource.NewQuantity(maxPods, resource.DecimalSI),
	}, nil
}

// register creates or updates the Node, keeping the labels, taints and extended
// resources that others gave it.
func (n *node) register(ctx context.Context, port int) error {
	nodes := n.Client.CoreV1().Nodes()
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		object, err := nodes.Get(ctx, n.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			object = &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: n.Name}}
			n.describe(&object.Status, port)
			object, err = nodes.Create(ctx, object, metav1.CreateOptions{})
		} else if err == nil {
			n.describe(&object.Status, port)
			object, err = nodes.UpdateStatus(ctx, object, metav1.UpdateOptions{})
		}
		if err != nil {
			return err
		}
		metav1.SetMetaDataLabel(&object.ObjectMeta, corev1.LabelHostname, n.Name)
		metav1.SetMetaDataLabel(&object.ObjectMeta, corev1.LabelOSStable, runtime.GOOS)
		metav1.SetMetaDataLabel(&object.ObjectMeta, corev1.LabelArchStable, runtime.GOARCH)
		// Admission taints a new node, and no controller here would lift that.
		object.Spec.Taints = slices.DeleteFunc(object.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == corev1.TaintNodeNotReady })
		_, err = nodes.Update(ctx, object, metav1.UpdateOptions{})
		return err
	})
}

func (n *node) describe(status *corev1.NodeStatus, port int) {
	if status.Capacity == nil {
		status.Capacity = corev1.ResourceList{}
	}
	maps.Copy(status.Capacity, n.capacity)
	status.Allocatable = status.Capacity.DeepCopy()
	status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: podenv.Address}}
	status.DaemonEndpoints.KubeletEndpoint.Port = int32(port)
	status.NodeInfo.OperatingSystem, status.NodeInfo.Architecture = runtime.GOOS, runtime.GOARCH
	now := metav1.Now()
	status.Conditions = []corev1.NodeCondition{{
		Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "NodeReady", Message: "Trainyard runs pods on this machine.",
		LastHeartbeatTime: now, LastTransitionTime: now,
	}}
}
