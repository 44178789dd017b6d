package ir

import (
	"errors"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/trainyard-ml/trainyard/internal/pipeline"
)

func claim(action, name string) *pipeline.Resource {
	object := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "PersistentVolumeClaim"}}
	object.SetName(name)
	return &pipeline.Resource{Action: action, Object: object, Outputs: func(map[string]any) (pipeline.Values, error) {
		return pipeline.Values{Parameters: map[string]any{"name": name}}, nil
	}}
}

// createClaim is kubernetes.CreatePVC, whose inputs depend on the SDK's version.
func createClaim() pipeline.Expr {
	return pipeline.Compute(func(scope pipeline.Scope) (any, error) {
		input := func(name string) any { return scope(pipeline.Ref{Name: pipeline.Parameter(name)}) }
		name, suffix := pipeline.Text(input("pvc_name")), pipeline.Text(input("pvc_name_suffix"))
		if (name == "") == (suffix == "") {
			return nil, errors.New("it needs either pvc_name or pvc_name_suffix; give one of the two")
		} else if name == "" {
			name = pipeline.Text(scope(pipeline.Variable(pipeline.TaskUID).Reads[0])) + suffix
		}
		spec := map[string]any{"accessModes": input("access_modes"), "resources": map[string]any{"requests": map[string]any{"storage": input("size")}}}
		// The SDK's default class is the empty one, which only a claim on a named volume can mean.
		if class, volume := pipeline.Text(input("storage_class_name")), pipeline.Text(input("volume_name")); volume != "" {
			spec["storageClassName"], spec["volumeName"] = class, volume
		} else if class != "" {
			spec["storageClassName"] = class
		}
		if source := input("data_source"); source != nil {
			spec["dataSource"] = source
		}
		create := claim("create", name)
		if create.Object.Object["spec"] = spec; input("annotations") != nil {
			create.Object.Object["metadata"].(map[string]any)["annotations"] = input("annotations")
		}
		return &pipeline.Work{Resource: create}, nil
	})
}

func deleteClaim() pipeline.Expr {
	return pipeline.Input(pipeline.Parameter("pvc_name")).Required("pvc_name").Then(func(name any) (any, error) {
		return &pipeline.Work{Resource: claim("delete", pipeline.Text(name))}, nil
	})
}
