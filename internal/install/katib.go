package install

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func isKatibCRD(object *unstructured.Unstructured) bool {
	return slices.Contains([]string{"experiments.kubeflow.org", "trials.kubeflow.org", "suggestions.kubeflow.org"}, object.GetName())
}

// HasKatib reports whether another installation has made any of Katib's CRDs. Its Experiments are then left to
// it, and never taken over, as their metrics are in its database.
func HasKatib(ctx context.Context, cluster client.Client) (bool, error) {
	return hasForeign(ctx, cluster, isKatibCRD)
}

// hasForeign reports whether another installation has made any of some CRDs.
func hasForeign(ctx context.Context, cluster client.Client, among func(*unstructured.Unstructured) bool) (bool, error) {
	crds, err := parsedCRDs()
	for _, crd := range slices.DeleteFunc(slices.Clone(crds), func(crd *unstructured.Unstructured) bool { return !among(crd) }) {
		if existing, err := find(ctx, cluster, crd); err != nil || existing != nil && !isOurs(existing) {
			return err == nil, err
		}
	}
	return false, err
}
