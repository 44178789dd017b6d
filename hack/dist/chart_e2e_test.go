//go:build e2e

package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/diff"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/trainyard-ml/trainyard/deploy"
	"github.com/trainyard-ml/trainyard/internal/cli"
	"github.com/trainyard-ml/trainyard/internal/install"
)

const testImage = "example.invalid/trainyard:1"

func testRelease(t *testing.T) release {
	r := release{version: "v1.2.3", image: testImage, dir: t.TempDir(), time: time.Unix(1e9, 0)}
	check(t, errors.Join(r.writeChart(), r.writeYAML()))
	return r
}

// helm runs the real one, with no cluster, on a release's chart.
func (r release) helm(t *testing.T, command, values string, flags ...string) (string, error) {
	file := filepath.Join(t.TempDir(), "values.yaml")
	check(t, os.WriteFile(file, []byte(values), 0o600))
	helm := exec.Command("helm", append([]string{command, r.chartFile(), "--namespace", deploy.Namespace, "--values", file}, flags...)...)
	helm.Env = append(os.Environ(), "KUBECONFIG="+file+".none")
	said, err := helm.CombinedOutput()
	return string(said), err
}

func dryRun(t *testing.T, flags string) string {
	var stdout, stderr bytes.Buffer
	if cli.Main(append([]string{"install", "--dry-run", "--image", testImage}, strings.Fields(flags)...), nil, &stdout, &stderr, nil) != 0 {
		t.Fatal(&stderr)
	}
	return stdout.String()
}

// objectsOf reads YAML, and drops the differences that mean nothing: the order of flags and of JSON's keys.
func objectsOf(t *testing.T, text string) map[string]*unstructured.Unstructured {
	objects := map[string]*unstructured.Unstructured{}
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(text)); ; {
		object := &unstructured.Unstructured{}
		if err := decoder.Decode(object); errors.Is(err, io.EOF) {
			return objects
		} else if err != nil {
			t.Fatal(err)
		}
		if containers, found, _ := unstructured.NestedFieldNoCopy(object.Object, "spec", "template", "spec", "containers"); found {
			slices.SortFunc(containers.([]any)[0].(map[string]any)["args"].([]any), func(a, b any) int { return strings.Compare(a.(string), b.(string)) })
		}
		if stored, found, _ := unstructured.NestedString(object.Object, "data", "options.json"); found {
			var options install.Options
			check(t, json.Unmarshal([]byte(stored), &options))
			options.Replicas = max(options.Replicas, 1)
			object.Object["data"] = string(must(json.Marshal(options)))
		}
		objects[object.GetKind()+" "+object.GetName()] = object
	}
}

func TestTheYAMLIsWhatInstallPrints(t *testing.T) {
	if string(must(os.ReadFile(filepath.Join(testRelease(t).dir, "trainyard-install.yaml")))) != dryRun(t, "") {
		t.Error("they differ")
	}
}

// sameSettings pairs flags with the values that mean the same.
var sameSettings = map[string]string{
	"": "",
	"--storage-class fast --storage-size 3Ti --image example.invalid/other:2 --image-pull-secret registry --observe --retention 720h --notebook-idle-timeout 12h " +
		"--package-index https://example.invalid/simple --default-image pytorch=example.invalid/torch:1 --no-queue --no-placeholders --gang-scheduler volcano": `{
		storage: {class: fast, size: 3Ti}, image: "example.invalid/other:2", imagePullSecrets: [{name: registry}], observe: true, retention: 720h0m0s, notebookIdleTimeout: 12h0m0s,
		packageIndex: "https://example.invalid/simple", defaultImages: {pytorch: "example.invalid/torch:1"}, noQueue: true, noPlaceholders: true, gangScheduler: volcano}`,
	"--storage-claim shared --replicas 2 --switch-store":                                                 `{storage: {claim: shared}, replicas: 2, switchStore: true}`,
	"--s3-url s3://bucket/files --s3-endpoint https://example.invalid --s3-region here --s3-secret keys": `{s3: {url: "s3://bucket/files", endpoint: "https://example.invalid", region: here, secret: keys}}`,
}

func TestTheChartRendersWhatInstallPrints(t *testing.T) {
	r := testRelease(t)
	for flags, values := range sameSettings {
		rendered, err := r.helm(t, "template", strings.ReplaceAll(values, "\t", " "))
		if err != nil {
			t.Fatalf("%v\n%s", err, rendered)
		}
		got, want := objectsOf(t, rendered), objectsOf(t, dryRun(t, flags))
		delete(want, "Namespace "+deploy.Namespace)
		for name, object := range want {
			if keepIfItOutlasts(object); !reflect.DeepEqual(got[name], object) {
				t.Errorf("with %q, %s differs:\n%s", flags, name, diff.Diff(object, got[name]))
			}
		}
		if len(got) != len(want) {
			t.Errorf("with %q there are %d objects, want %d", flags, len(got), len(want))
		}
	}
}

func TestEveryFlagOfInstallHasAValue(t *testing.T) {
	var help, compared strings.Builder
	cli.Main([]string{"install", "--help"}, nil, &help, io.Discard, nil)
	compared.WriteString("--dry-run --timeout --take-over ") // these say how to install, not what
	for flags := range sameSettings {
		compared.WriteString(flags + " ")
	}
	_, own, _ := strings.Cut(help.String(), "\nFlags:")
	own, _, found := strings.Cut(own, "Global Flags:")
	if !found {
		t.Fatalf("no flags are listed in:\n%s", &help)
	}
	for line := range strings.Lines(own) {
		if words := strings.Fields(line); len(words) > 0 && strings.HasPrefix(words[0], "--") && !strings.Contains(compared.String(), words[0]+" ") {
			t.Errorf("give %s a value in the chart, and add both to sameSettings", words[0])
		}
	}
}

func TestValuesWithoutAFlagReachTheirFields(t *testing.T) {
	rendered, err := testRelease(t).helm(t, "template", `{resources: {limits: {memory: 1Gi}}, nodeSelector: {pool: system}, tolerations: [{key: system}], affinity: {nodeAffinity: {}},
  priorityClassName: high, podAnnotations: {of: pod}, serviceAccountAnnotations: {of: account}, podSubjects: [{kind: Group, name: team}]}`)
	check(t, err)
	objects := objectsOf(t, rendered)
	for name, parts := range map[string][]string{
		"Deployment " + deploy.Name: {`"resources":{"limits":{"memory":"1Gi"}}`, `"nodeSelector":{"pool":"system"}`, `"tolerations":[{"key":"system"}]`,
			`"affinity":{"nodeAffinity"`, `"priorityClassName":"high"`, `"template":{"metadata":{"annotations":{"of":"pod"}`},
		"ServiceAccount " + deploy.Name:    {`"annotations":{"of":"account"}`},
		"ClusterRoleBinding trainyard-pod": {`"subjects":[{"kind":"Group","name":"team"}]`},
	} {
		for _, part := range parts {
			if text := string(must(objects[name].MarshalJSON())); !strings.Contains(text, part) {
				t.Errorf("%s is not in %s", part, text)
			}
		}
	}
}

func TestTheChartPassesLintAndRefusesBadValues(t *testing.T) {
	r := testRelease(t)
	if said, err := r.helm(t, "lint", "", "--strict"); err != nil {
		t.Errorf("%v\n%s", err, said)
	}
	for flag, want := range map[string]string{
		"--namespace=default":                                "--namespace trainyard-system",
		"--set=image=":                                       "/image",
		"--set=image= --skip-schema-validation":              "image is empty",
		"--set=replica=2":                                    "'replica'",
		"--set=replicas=2":                                   "a store that all can reach",
		"--set=s3.url=s3://bucket,storage.size=1Gi":          "not both",
		"--set=s3.secret=keys":                               "need s3.url",
		"--set=storage.claim=mine,storage.class=fast":        "a claim that exists",
		"--set=storage.size=20GB":                            "/storage/size",
		"--set=retention=30d":                                "/retention",
		"--set=defaultImages.torch=image":                    "'torch'",
		"--set=packageIndex=https://me:word@example.invalid": "no credentials",
	} {
		if said, err := r.helm(t, "template", "", strings.Fields(flag)...); err == nil || !strings.Contains(said, want) {
			t.Errorf("%s gives %v, want %q in:\n%.500s", flag, err, want, said)
		}
	}
}
