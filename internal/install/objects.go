// Package install puts Trainyard on a cluster and takes it off again.
package install

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/deploy"
)

const (
	managedByLabel = "app.kubernetes.io/managed-by"
	manager        = "trainyard"
	// digestAnnotation spares local mode from applying unchanged CRDs at every start.
	digestAnnotation = trainyard.Prefix + "digest"
)

// Objects returns a whole installation, in the order in which it is applied.
func Objects(image string) ([]*unstructured.Unstructured, error) {
	crds, err := definitions()
	if err != nil {
		return nil, err
	}
	operator, err := load("operator.yaml")
	if err != nil {
		return nil, err
	}
	for _, object := range operator {
		containers, _, _ := unstructured.NestedFieldNoCopy(object.Object, "spec", "template", "spec", "containers")
		if containers, ok := containers.([]any); ok {
			containers[0].(map[string]any)["image"] = image
		}
	}
	return append(crds, operator...), nil
}

func definitions() ([]*unstructured.Unstructured, error) {
	names, err := fs.Glob(deploy.Files, "crds/kubeflow.org_*.yaml")
	if err != nil {
		return nil, err
	}
	var crds []*unstructured.Unstructured
	for _, name := range names {
		objects, err := load(name)
		if err != nil {
			return nil, err
		}
		crds = append(crds, objects...)
	}
	return crds, nil
}

func load(name string) ([]*unstructured.Unstructured, error) {
	data, err := deploy.Files.ReadFile(name)
	if err != nil {
		return nil, err
	}
	var objects []*unstructured.Unstructured
	for decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(data)); ; {
		object := &unstructured.Unstructured{}
		if err := decoder.Decode(object); errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		object.SetLabels(labels.Merge(object.GetLabels(), map[string]string{managedByLabel: manager}))
		if isCRD(object) {
			object.SetAnnotations(map[string]string{digestAnnotation: fmt.Sprintf("%x", sha256.Sum256(data))})
		}
		objects = append(objects, object)
	}
}

func isCRD(object *unstructured.Unstructured) bool {
	return object.GetKind() == "CustomResourceDefinition"
}
