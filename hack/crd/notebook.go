package main

import (
	"k8s.io/apimachinery/pkg/runtime"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
)

// addNotebookBetaVersion serves the version that Kubeflow's own form writes.
func addNotebookBetaVersion(crd map[string]any) {
	if below(crd, "metadata")["name"] != "notebooks.kubeflow.org" {
		return
	}
	v1 := below(crd, "spec")["versions"].([]any)[0].(map[string]any)
	beta := runtime.DeepCopyJSON(v1)
	beta["name"], beta["storage"] = kubeflowv1.NotebookBetaVersion, false
	below(crd, "spec")["versions"] = []any{v1, beta}
}
