package install

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const runtimesFile = "runtimes.yaml"

func isRuntime(object *unstructured.Unstructured) bool { return object.Object["spec"] != nil }

// Runtimes adds the default runtimes, and what Kubeflow's SDK reads beside them. Of
// what exists already it changes only a runtime that is as an earlier release left it.
func Runtimes(ctx context.Context, cluster client.Client) error {
	objects, err := load(runtimesFile)
	if err != nil {
		return err
	}
	return addOrRefresh(ctx, cluster, objects)
}

// RuntimesAlone is Runtimes for the operator, which may write nothing else.
func RuntimesAlone(ctx context.Context, cluster client.Client) error {
	objects, err := load(runtimesFile)
	if err != nil {
		return err
	}
	return addOrRefresh(ctx, cluster, slices.DeleteFunc(objects, func(object *unstructured.Unstructured) bool { return !isRuntime(object) }))
}

func addOrRefresh(ctx context.Context, cluster client.Client, objects []*unstructured.Unstructured) error {
	for _, object := range objects {
		existing, err := find(ctx, cluster, object)
		if err != nil {
			return err
		}
		// The annotation pairs our spec with the generation that holds it, which any edit raises.
		spec, _ := json.Marshal(object.Object["spec"]) // it was read from JSON
		digest, generation := fmt.Sprintf("%x", sha256.Sum256(spec)), int64(1)
		if existing != nil {
			was, untouched := strings.CutSuffix(existing.Annotations[digestAnnotation], fmt.Sprint("/", existing.Generation))
			if !untouched || was == digest {
				continue
			}
			generation = existing.Generation + 1
			object.SetResourceVersion(existing.ResourceVersion)
		}
		if isRuntime(object) {
			object.SetAnnotations(map[string]string{digestAnnotation: fmt.Sprint(digest, "/", generation)})
		}
		if err := apply(ctx, cluster, object); err != nil {
			return err
		}
	}
	return nil
}

// removeRuntimes deletes what Runtimes made, but for the namespace, which others may have come to use.
func removeRuntimes(ctx context.Context, cluster client.Client) error {
	objects, err := load(runtimesFile)
	if err != nil {
		return err
	}
	for _, object := range objects {
		if object.GetKind() == "Namespace" || isRuntime(object) { // runtimes go with their CRD
			continue
		}
		if err := removeIfOurs(ctx, cluster, object); err != nil {
			return err
		}
	}
	return nil
}

func removeIfOurs(ctx context.Context, cluster client.Client, object *unstructured.Unstructured) error {
	existing, err := find(ctx, cluster, object)
	if existing == nil || !isOurs(existing) {
		return err
	}
	return client.IgnoreNotFound(cluster.Delete(ctx, object))
}
