package install

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const notebooksFile = "notebooks.yaml"

func isNotebookCRD(object *unstructured.Unstructured) bool {
	return object.GetName() == "notebooks.kubeflow.org"
}

// HasNotebooks reports whether another installation has made the Notebook's CRD. Its notebooks are
// then left to it, and never taken over, as that would end their kernels and their way in.
func HasNotebooks(ctx context.Context, cluster client.Client) (bool, error) {
	return hasForeign(ctx, cluster, isNotebookCRD)
}

// NotebookRole applies the role that notebooks get. On a cluster Install does.
func NotebookRole(ctx context.Context, cluster client.Client) error {
	objects, err := load(notebooksFile)
	if err != nil {
		return err
	}
	return apply(ctx, cluster, objects[0])
}
