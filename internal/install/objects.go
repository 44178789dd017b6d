// Package install puts Trainyard on a cluster and takes it off again.
package install

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"sync/atomic"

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

// Objects returns a whole installation, in the order in which it is applied. The
// policy comes before Logins exist, and those before anybody may create one.
func Objects(options Options) ([]*unstructured.Unstructured, error) {
	objects, err := JobCRDs()
	if err != nil {
		return nil, err
	}
	for _, name := range []string{"login.yaml", "crds/trainyard.dev_logins.yaml", "operator.yaml", "access.yaml", notebooksFile} {
		loaded, err := load(name)
		if err != nil {
			return nil, err
		}
		objects = append(objects, loaded...)
	}
	// The Deployment goes last, after all that it needs.
	i := slices.IndexFunc(objects, func(object *unstructured.Unstructured) bool { return object.GetKind() == "Deployment" })
	configured, err := options.configure(objects[i])
	return append(slices.Delete(objects, i, i+1), configured...), err
}

// Manifest returns an installation that kubectl or Helm can apply in one go. They know no
// kind whose CRD comes in the same file, so it has the operator add the default runtimes.
func Manifest(options Options) ([]*unstructured.Unstructured, error) {
	options.OperatorAddsRuntimes = true
	objects, err := Objects(options)
	if err != nil {
		return nil, err
	}
	forSDK, err := load(runtimesFile)
	return append(objects, slices.DeleteFunc(forSDK, isRuntime)...), err
}

// JobCRDs returns the definitions of the kinds of job, and of those for pipelines, searches and notebooks.
func JobCRDs() ([]*unstructured.Unstructured, error) {
	parsed, err := parsedCRDs()
	var crds []*unstructured.Unstructured
	for _, crd := range parsed {
		crds = append(crds, crd.DeepCopy())
	}
	return crds, err
}

// recentCRDs spares a local start from reading megabytes of YAML twice.
var recentCRDs atomic.Pointer[[]*unstructured.Unstructured]

func parsedCRDs() ([]*unstructured.Unstructured, error) {
	if recent := recentCRDs.Load(); recent != nil {
		return *recent, nil
	}
	crds, err := parseCRDs()
	if err == nil {
		recentCRDs.Store(&crds)
	}
	return crds, err
}

// ForgetCRDs frees the memory of the parsed CRDs, for a process that stays once it has installed them.
func ForgetCRDs() { recentCRDs.Store(nil) }

func parseCRDs() ([]*unstructured.Unstructured, error) {
	names, err := fs.Glob(deploy.Files, "crds/*kubeflow.org_*.yaml")
	if err != nil {
		return nil, err
	}
	own, _ := fs.Glob(deploy.Files, "crds/trainyard.dev_pipeline*.yaml") // the pattern is well formed
	var crds []*unstructured.Unstructured
	for _, name := range append(names, own...) {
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
		if isJobCRD(object) {
			object.SetAnnotations(map[string]string{digestAnnotation: fmt.Sprintf("%x", sha256.Sum256(data))})
		}
		objects = append(objects, object)
	}
}

func isJobCRD(object *unstructured.Unstructured) bool {
	return object.GetKind() == "CustomResourceDefinition" && (strings.HasSuffix(object.GetName(), ".kubeflow.org") || strings.HasPrefix(object.GetName(), "pipeline"))
}
