package install

import (
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ml/trainyard/internal/framework"
)

// Uninstall removes the operator and waits until it is gone. With purge it also
// removes the namespace with its claims, and the CRDs, and so every job, but for the kinds to leave.
// It reports whether there was anything to remove.
func Uninstall(ctx context.Context, cluster client.Client, purge bool, leave ...*framework.Kind) (bool, error) {
	objects, err := Objects(Options{})
	if err != nil {
		return false, err
	}
	removed := false
	for _, object := range slices.Backward(objects) {
		if !purge && OutlastsOperator(object) || isJobCRD(object) && slices.Contains(leave, kindServedBy(object.GetName())) {
			continue
		}
		existing, err := find(ctx, cluster, object)
		if err != nil {
			return false, err
		}
		// The namespace that Helm makes has no mark of ours, but what was in it had.
		heldOurs := removed && object.GetKind() == "Namespace"
		if existing == nil || !isOurs(existing) && !heldOurs {
			continue
		}
		propagation := metav1.DeletePropagationBackground
		if object.GetKind() == "Deployment" {
			propagation = metav1.DeletePropagationForeground
		}
		if err := cluster.Delete(ctx, object, client.PropagationPolicy(propagation)); client.IgnoreNotFound(err) != nil {
			return false, err
		}
		// One at a time: the operator needs its rights until it has given up its lease.
		if err := awaitGone(ctx, cluster, object); err != nil {
			return false, fmt.Errorf("waiting for %s %s to go: %w", object.GetKind(), object.GetName(), err)
		}
		removed = true
	}
	if purge && !slices.Contains(leave, framework.TrainJob) {
		return removed, removeRuntimes(ctx, cluster)
	}
	return removed, nil
}

// OutlastsOperator reports whether a later install needs an object. The namespace
// may also hold things of its owners', such as a pull secret.
func OutlastsOperator(object *unstructured.Unstructured) bool {
	return isJobCRD(object) || object.GetKind() == "Namespace" || object.GetKind() == "PersistentVolumeClaim" || object.GetName() == optionsName
}

func awaitGone(ctx context.Context, cluster client.Client, object *unstructured.Unstructured) error {
	return wait.PollUntilContextCancel(ctx, 100*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		existing, err := find(ctx, cluster, object)
		return existing == nil, err
	})
}
