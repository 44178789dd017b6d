package cli

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/local/launch"
)

func notebooksAmong(objects []*unstructured.Unstructured) []*unstructured.Unstructured {
	return slices.DeleteFunc(slices.Clone(objects), func(object *unstructured.Unstructured) bool { return object.GetKind() != kubeflowv1.NotebookKind.Kind })
}

// recordNotebooksLaunch is recordLaunch for a manifest's Notebooks. One that exists keeps its runtime and environment, and so its kernels.
func (a *app) recordNotebooksLaunch(ctx context.Context, objects []*unstructured.Unstructured, settings launch.Settings) error {
	for _, object := range notebooksAmong(objects) {
		existing, _, err := a.notebooks().Get(ctx, client.ObjectKeyFromObject(object))
		if err == nil && existing.Annotations[trainyard.Submission] != "" {
			object.SetAnnotations(labels.Merge(object.GetAnnotations(), labels.Set{trainyard.Submission: existing.Annotations[trainyard.Submission]}))
		} else if _, err := a.recordLaunch([]*unstructured.Unstructured{object}, settings); err != nil {
			return err
		}
	}
	return nil
}
