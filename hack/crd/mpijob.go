package main

import (
	"k8s.io/apimachinery/pkg/runtime"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
)

// addMPIOperatorVersion gives the MPIJob's CRD its v2beta1: the same fields, so that
// the two convert without a webhook and lose nothing, with defaults of its own.
// The stored version must stay the one without them, as a stored object gets its defaults when it is read.
func addMPIOperatorVersion(crd map[string]any) {
	if below(crd, "metadata")["name"] != "mpijobs.kubeflow.org" {
		return
	}
	v1 := below(crd, "spec")["versions"].([]any)[0].(map[string]any)
	fields := func(version map[string]any) map[string]any {
		return below(version, "schema", "openAPIV3Schema", "properties", "spec", "properties")
	}
	managedBy := below(fields(v1), "runPolicy", "properties", "managedBy")
	managedBy["enum"] = append(managedBy["enum"].([]any), kubeflowv1.ManagedByMPIOperator)

	v2 := runtime.DeepCopyJSON(v1)
	v2["name"], v2["storage"] = kubeflowv1.MPIOperatorVersion.Version, false
	for name, value := range map[string]any{
		"slotsPerWorker": 1, "runLauncherAsWorker": false, "sshAuthMountPath": kubeflowv1.DefaultSSHAuthMountPath,
		"launcherCreationPolicy": kubeflowv1.LauncherAtStartup, "mpiImplementation": kubeflowv1.OpenMPI,
	} {
		below(fields(v2), name)["default"] = value
	}
	below(crd, "spec")["versions"] = []any{v1, v2}
}

func below(node map[string]any, path ...string) map[string]any {
	for _, key := range path {
		node = node[key].(map[string]any)
	}
	return node
}
