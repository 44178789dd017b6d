package install

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ml/trainyard/deploy"
	"github.com/trainyard-ml/trainyard/internal/framework"
)

// podBinding says which service accounts' pods may use the file store. It is the administrator's once it exists.
const podBinding = "trainyard-pod"

var operatorKey = client.ObjectKey{Namespace: deploy.Namespace, Name: deploy.Name}

// Install applies an installation, or upgrades one, and waits until its operator
// leads. It calls progress with each new thing that it is waiting for.
func Install(ctx context.Context, cluster client.Client, options Options, progress func(string)) error {
	if err := preflight(ctx, cluster, &options); err != nil {
		return fmt.Errorf("%w\nNothing was changed", err)
	}
	objects, err := Objects(options)
	if err != nil {
		return err
	}
	if err := Definitions(ctx, cluster, options.Leave...); err != nil {
		return err
	}
	if !slices.Contains(options.Leave, framework.TrainJob) {
		if err := Runtimes(ctx, cluster); err != nil {
			return err
		}
	}
	if err := stopRollingUpdates(ctx, cluster, options); err != nil {
		return err
	}
	for _, object := range slices.DeleteFunc(objects, isJobCRD) {
		if object.GetKind() == "ClusterRoleBinding" && object.GetName() == podBinding {
			if existing, err := find(ctx, cluster, object); err != nil {
				return err
			} else if existing != nil {
				continue
			}
		}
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

func preflight(ctx context.Context, cluster client.Client, options *Options) error {
	err := checkStorage(ctx, cluster, options)
	if err == nil {
		options.LeaveTuning, err = HasKatib(ctx, cluster)
	}
	if err == nil {
		options.LeaveNotebooks, err = HasNotebooks(ctx, cluster)
	}
	if err != nil {
		return err
	}
	return errors.Join(checkGangScheduler(cluster, options.GangScheduler), checkKueue(ctx, cluster))
}

// stopRollingUpdates changes the strategy of an existing Deployment. Applying
// cannot: the rollingUpdate that the API server filled in would stay, and be refused.
func stopRollingUpdates(ctx context.Context, cluster client.Client, options Options) error {
	if options.strategy() != appsv1.RecreateDeploymentStrategyType {
		return nil
	}
	deployment := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: deploy.Namespace, Name: deploy.Name}}
	patch := client.RawPatch(types.MergePatchType, []byte(`{"spec":{"strategy":{"type":"Recreate","rollingUpdate":null}}}`))
	return client.IgnoreNotFound(cluster.Patch(ctx, deployment, patch))
}

// Definitions applies the CRDs of jobs, but for some kinds, and waits until they are served.
// It changes nothing if one of them belongs to another installation.
func Definitions(ctx context.Context, cluster client.Client, leave ...*framework.Kind) error {
	crds, err := JobCRDs()
	if err != nil {
		return err
	}
	hasKatib, err := HasKatib(ctx, cluster)
	if err != nil {
		return err
	}
	hasNotebooks, err := HasNotebooks(ctx, cluster)
	if err != nil {
		return err
	}
	crds = slices.DeleteFunc(crds, func(crd *unstructured.Unstructured) bool {
		return slices.Contains(leave, kindServedBy(crd.GetName())) || hasKatib && isKatibCRD(crd) || hasNotebooks && isNotebookCRD(crd)
	})
	var outdated []*unstructured.Unstructured
	for _, crd := range crds {
		existing, err := find(ctx, cluster, crd)
		switch {
		case err != nil:
			return err
		case existing != nil && !isOurs(existing):
			return fmt.Errorf("the CRD %s belongs to another installation; if no other controller runs its jobs, hand it over with: kubectl label crd %[1]s --overwrite %s=%s",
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
		return !slices.ContainsFunc(crds, func(crd *unstructured.Unstructured) bool {
			// An earlier CRD may have had another version, so this one's is asked for.
			_, err := cluster.RESTMapper().KindFor(schema.ParseGroupResource(crd.GetName()).WithVersion(storedVersion(crd)))
			return err != nil
		}), nil
	})
}

func storedVersion(crd *unstructured.Unstructured) (name string) {
	field, _, _ := unstructured.NestedFieldNoCopy(crd.Object, "spec", "versions") // a copy would include the schemas
	versions, _ := field.([]any)
	for _, item := range versions {
		if version, _ := item.(map[string]any); version["storage"] == true {
			name, _ = version["name"].(string)
		}
	}
	return name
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

func apply(ctx context.Context, cluster client.Client, object *unstructured.Unstructured, options ...client.ApplyOption) error {
	err := cluster.Apply(ctx, client.ApplyConfigurationFromUnstructured(object), append(options, client.FieldOwner(manager), client.ForceOwnership)...)
	if err != nil {
		return fmt.Errorf("applying %s %s: %w", object.GetKind(), object.GetName(), err)
	}
	return nil
}
