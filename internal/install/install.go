package install

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ml/trainyard/deploy"
	"github.com/trainyard-ml/trainyard/internal/framework"
	"github.com/trainyard-ml/trainyard/internal/job"
)

var operatorKey = client.ObjectKey{Namespace: deploy.Namespace, Name: deploy.Name}

// Install applies an installation, or upgrades one, and waits until its operator
// leads. It calls progress with each new thing that it is waiting for.
func Install(ctx context.Context, cluster client.Client, image string, progress func(string)) error {
	objects, err := Objects(image)
	if err != nil {
		return err
	}
	if err := Definitions(ctx, cluster); err != nil {
		return err
	}
	for _, object := range slices.DeleteFunc(objects, isCRD) {
		if err := apply(ctx, cluster, object); err != nil {
			return err
		}
	}
	last := ""
	err = wait.PollUntilContextCancel(ctx, 300*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		pending, err := awaited(ctx, cluster)
		if err == nil && pending != "" && pending != last {
			last = pending
			progress(pending)
		}
		return pending == "", err
	})
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("the operator did not start in time: %s\nThe installation stays; correct the cause and run install again, or see: kubectl -n %s describe pods", last, deploy.Namespace)
	}
	return err
}

// Definitions applies the CRDs and waits until they are served. It changes
// nothing if one of them belongs to another installation.
func Definitions(ctx context.Context, cluster client.Client) error {
	crds, err := definitions()
	if err != nil {
		return err
	}
	var outdated []*unstructured.Unstructured
	for _, crd := range crds {
		existing, err := find(ctx, cluster, crd)
		switch {
		case err != nil:
			return err
		case existing != nil && existing.Labels[managedByLabel] != manager:
			return fmt.Errorf("the CRD %s belongs to another installation, probably Kubeflow's Training Operator, and two controllers would fight over its jobs; "+
				"nothing was changed. Once that operator and its webhooks are removed, hand the CRD over with: kubectl label crd %[1]s --overwrite %s=%s",
				crd.GetName(), managedByLabel, manager)
		case existing == nil || existing.Annotations[digestAnnotation] != crd.GetAnnotations()[digestAnnotation]:
			outdated = append(outdated, crd)
		}
	}
	for _, crd := range outdated {
		if err := apply(ctx, cluster, crd); err != nil {
			return err
		}
	}
	return wait.PollUntilContextCancel(ctx, 25*time.Millisecond, true, func(context.Context) (bool, error) {
		return !slices.ContainsFunc(framework.Kinds, func(kind *framework.Kind) bool {
			_, err := cluster.RESTMapper().RESTMapping(kind.GroupKind(), kind.Version)
			return err != nil
		}), nil
	})
}

// find returns the metadata of the cluster's copy of an object, or nil.
func find(ctx context.Context, cluster client.Client, object *unstructured.Unstructured) (*metav1.PartialObjectMetadata, error) {
	existing := &metav1.PartialObjectMetadata{}
	existing.SetGroupVersionKind(object.GroupVersionKind())
	if err := cluster.Get(ctx, client.ObjectKeyFromObject(object), existing); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return existing, nil
}

func apply(ctx context.Context, cluster client.Client, object *unstructured.Unstructured) error {
	err := cluster.Apply(ctx, client.ApplyConfigurationFromUnstructured(object), client.FieldOwner(manager), client.ForceOwnership)
	if err != nil {
		return fmt.Errorf("applying %s %s: %w", object.GetKind(), object.GetName(), err)
	}
	return nil
}

// awaited says what the operator is still short of, or "" once it works.
func awaited(ctx context.Context, cluster client.Client) (string, error) {
	var deployment appsv1.Deployment
	if err := cluster.Get(ctx, operatorKey, &deployment); err != nil {
		return "", err
	}
	var pods corev1.PodList
	if err := cluster.List(ctx, &pods, client.InNamespace(deploy.Namespace), client.MatchingLabels(deployment.Spec.Selector.MatchLabels)); err != nil {
		return "", err
	}
	pods.Items = slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil })
	status, wanted := deployment.Status, ptr.Deref(deployment.Spec.Replicas, 1)
	if wanted == 0 {
		return "", fmt.Errorf("the operator is scaled to zero; start it with: kubectl -n %s scale deployment %s --replicas 1", deploy.Namespace, deploy.Name)
	}
	if status.ObservedGeneration < deployment.Generation || status.UpdatedReplicas < wanted || status.Replicas > wanted || status.AvailableReplicas < wanted {
		return trouble(&deployment, pods.Items), nil
	}
	var lease coordinationv1.Lease
	if err := cluster.Get(ctx, operatorKey, &lease); client.IgnoreNotFound(err) != nil {
		return "", err
	}
	if !slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool {
		return strings.HasPrefix(ptr.Deref(lease.Spec.HolderIdentity, ""), pod.Name+"_")
	}) {
		return "waiting for the operator to take the lead", nil
	}
	return "", nil
}

func trouble(deployment *appsv1.Deployment, pods []corev1.Pod) string {
	for _, condition := range deployment.Status.Conditions {
		if condition.Type == appsv1.DeploymentReplicaFailure {
			return condition.Message
		}
	}
	for i := range pods {
		if obstacle := job.ObstacleOf(&pods[i]); obstacle != nil {
			return obstacle.Message
		}
		if job.Restarts(&pods[i]) > 0 {
			return job.Failure(&pods[i])
		}
	}
	return "waiting for the operator's pod"
}

// Uninstall removes the operator and waits until it is gone. With purge it also
// removes the CRDs, and so every job. It reports whether there was anything to remove.
func Uninstall(ctx context.Context, cluster client.Client, purge bool) (bool, error) {
	objects, err := Objects("")
	if err != nil {
		return false, err
	}
	removed := false
	for _, object := range slices.Backward(objects) {
		// The namespace may hold things of its owners', such as a pull secret.
		if !purge && (isCRD(object) || object.GetKind() == "Namespace") {
			continue
		}
		existing, err := find(ctx, cluster, object)
		if err != nil {
			return false, err
		}
		if existing == nil || existing.Labels[managedByLabel] != manager {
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
	return removed, nil
}

func awaitGone(ctx context.Context, cluster client.Client, object *unstructured.Unstructured) error {
	return wait.PollUntilContextCancel(ctx, 100*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		existing, err := find(ctx, cluster, object)
		return existing == nil, err
	})
}
