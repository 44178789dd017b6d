package integration

import (
	"cmp"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// refusedInCorpus holds what check, and then the server, say of the files that they refuse.
var refusedInCorpus = map[string]struct{ check, server string }{
	"v2-flux-flux-runtime.yaml": {check: "spec.mlPolicy.flux is not supported"},
	// It has cpu: 0.5, and no CRD takes a quantity as a fraction unless it is in quotes. Run adds them.
	"kueue-sample-xgboostjob.yaml": {server: "cpu in body must be of type integer,string"},
	// Its pod templates have an apiVersion and a kind.
	"v1-xgboost-smoke-dist-xgboostjob_v1alpha1_rabit_test.yaml": {check: `has no field "apiVersion"`, server: "unknown field"},
}

// Other people's manifests are not in the repository, so their folder must be named.
func TestCorpusOfManifests(t *testing.T) {
	folder := corpusFolder(t)
	paths := must(filepath.Glob(filepath.Join(folder, "jobs", "*.yaml")))
	if len(paths) == 0 {
		t.Fatalf("%s has no jobs/*.yaml", folder)
	}
	m, api := newMachine(t), must(client.New(sharedCluster(), client.Options{}))
	check(t, api.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespaceOf(t)}}))
	namespace := namespaceOf(t)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			want := refusedInCorpus[filepath.Base(path)]
			output, err := m.command("check", path).CombinedOutput()
			if (err != nil) != (want.check != "") || !strings.Contains(string(output), want.check) {
				t.Errorf("check: %v, want %q:\n%s", err, cmp.Or(want.check, "ok"), output)
			}
			err = dryRun(t, api, namespace, path)
			if (err != nil) != (want.server != "") || err != nil && !strings.Contains(err.Error(), want.server) {
				t.Errorf("dry run: %v, want %q", err, cmp.Or(want.server, "ok"))
			}
		})
	}
}

// dryRun offers a server each object of a file as it is written, as kubectl would.
func dryRun(t *testing.T, api client.Client, namespace, path string) error {
	decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(string(must(os.ReadFile(path)))))
	for {
		object := &unstructured.Unstructured{}
		if err := decoder.Decode(&object.Object); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if len(object.Object) == 0 {
			continue
		}
		object.SetNamespace(namespace)
		// A default runtime may have the name, which is found out only after all else has passed.
		if err := api.Create(t.Context(), object, client.DryRunAll, client.FieldValidation(metav1.FieldValidationStrict)); client.IgnoreAlreadyExists(err) != nil {
			return err
		}
	}
}
