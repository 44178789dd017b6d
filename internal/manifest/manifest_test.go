package manifest_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/trainyard-ml/trainyard/internal/manifest"
)

const clean = `apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata:
  name: t
spec:
  pytorchReplicaSpecs:
    Worker:
      replicas: 2
      template:
        spec:
          containers:
            - name: pytorch
              image: example/train:1
              args: ["--note", "한글 😀"]
              resources:
                limits:
                  cpu: "0.5"
`

const plain = `apiVersion: batch/v1
kind: Job
metadata:
  name: t
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: c
          image: busybox
`

func read(text string) *manifest.File { return manifest.Read("job.yaml", strings.NewReader(text), nil) }

func edit(text string, pairs ...string) string { return strings.NewReplacer(pairs...).Replace(text) }

func indent(text string) string {
	return "- " + strings.ReplaceAll(strings.TrimSpace(text), "\n", "\n  ") + "\n"
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func expectSame(t *testing.T, name, text, reference string) {
	t.Helper()
	var want map[string]any
	if err := yaml.Unmarshal([]byte(reference), &want); err != nil {
		t.Fatal(err)
	}
	file := read(text)
	if len(file.Findings()) > 0 || len(file.Objects) != 1 {
		t.Errorf("%s: %d objects, and %+v", name, len(file.Objects), file.Findings())
	} else if diff := cmp.Diff(string(must(yaml.Marshal(want))), string(must(yaml.Marshal(file.Objects[0].Object)))); diff != "" {
		t.Errorf("%s: %s", name, diff)
	}
}

func TestAManifestReadsAlikeHoweverItWasSaved(t *testing.T) {
	crlf := edit(clean, "\n", "\r\n")
	utf16 := func(order unicode.Endianness, bom unicode.BOMPolicy) string {
		return must(unicode.UTF16(order, bom).NewEncoder().String(crlf))
	}
	asJSON := string(must(yaml.YAMLToJSON([]byte(clean))))
	for name, text := range map[string]string{
		"clean":             clean,
		"CRLF":              crlf,
		"CR":                edit(clean, "\n", "\r"),
		"byte-order mark":   "\ufeff" + crlf,
		"PowerShell":        utf16(unicode.LittleEndian, unicode.UseBOM),
		"UTF-16 big-endian": utf16(unicode.BigEndian, unicode.UseBOM),
		"UTF-16 unmarked":   utf16(unicode.LittleEndian, unicode.IgnoreBOM),
		"no-break spaces":   edit(clean, ": ", ":\u00a0", "- ", "-\u00a0"),
		"legacy comment":    "# caf\xe9 \xc7\xd1\xb1\xdb\n" + clean,
		"empty documents":   "---\n# nothing\n---\n" + clean + "---\n",
		"List":              "apiVersion: v1\nkind: List\nmetadata: {resourceVersion: ''}\nitems:\n" + indent(clean),
		"typed list":        "apiVersion: kubeflow.org/v1\nkind: PyTorchJobList\nitems:\n" + indent(edit(clean, "apiVersion: kubeflow.org/v1\nkind: PyTorchJob\n", "")),
		"JSON":              asJSON,
		"JSON from Python":  edit(asJSON, "😀", `\ud83d\ude00`, "example/", `example\/`, "{", "{\n\t"),
		"lower-case type":   edit(clean, "Worker", "worker"),
		"unquoted fraction": edit(clean, `"0.5"`, "0.5"),
		"merge key":         edit(clean, "replicas: 2", "<<: [&a {replicas: 2}, {replicas: 9}, *a]"),
		"null field":        edit(clean, "spec:\n  py", "spec:\n  runPolicy:\n  py"),
		"exported": edit(clean, "  name: t\n", `  name: t
  uid: 5a
  resourceVersion: "7"
  generation: 1
  creationTimestamp: "2026-01-01T00:00:00Z"
  managedFields: [{manager: kubectl, fieldsV1: {"f:spec": {}}}]
  ownerReferences: [{apiVersion: v1, kind: Trial, name: x, uid: z}]
  annotations: {kubectl.kubernetes.io/last-applied-configuration: "{}", trainyard.dev/ledger: "{}", trainyard.dev/submission: A}
`) + "status: {conditions: [{type: Failed}], newerField: 1}\n",
	} {
		expectSame(t, name, text, clean)
	}
	expectSame(t, "exported Job", edit(plain, "  template:\n", `  selector: {matchLabels: {batch.kubernetes.io/controller-uid: 5a}}
  template:
    metadata:
      labels: {batch.kubernetes.io/controller-uid: 5a, batch.kubernetes.io/job-name: t, controller-uid: 5a, job-name: t}
`), plain)
}

func TestSeveralObjects(t *testing.T) {
	second := edit(plain, "name: t", "name: u")
	for _, text := range []string{
		clean + "---\n" + second,
		"\ufeff" + clean + "\ufeff---\n" + second,
		string(must(yaml.YAMLToJSON([]byte(clean)))) + "\n" + string(must(yaml.YAMLToJSON([]byte(second)))),
	} {
		if file := read(text); file.Refused() || len(file.Jobs()) != 2 {
			t.Errorf("%d jobs and %+v in:\n%s", len(file.Jobs()), file.Findings(), text)
		}
	}
}

func TestAFaultGetsItsLineCauseAndFix(t *testing.T) {
	const image = "image: example/train:1"
	beside := func(line string) string { return edit(clean, image, image+"\n              "+line) }
	for _, test := range []struct {
		text       string
		line       int
		cause, fix string
	}{
		{edit(clean, "replicas", "replcias"), 8, `has no field "replcias"`, `did you mean "replicas"?`},
		{edit(clean, "pytorchReplicaSpecs", "pytorch_replica_specs"), 6, "has no field", `"pytorchReplicaSpecs"`},
		{edit(clean, "Worker", "Workers"), 7, `no replica type "Workers"`, `did you mean "Worker"?`},
		{edit(clean, "spec:\n  py", "spec:\n  backoffLimit: 1\n  py"), 6, `no field "backoffLimit"`, "under runPolicy"},
		{beside("nodeSelector: {a: b}"), 14, `no field "nodeSelector"`, "indent it less"},
		{edit(clean, "replicas: 2", `replicas: "2"`), 8, "must be a whole number", "without quotes"},
		{edit(clean, "replicas: 2", "replicas: 4294967298"), 8, "out of range", "smaller"},
		{edit(clean, "replicas: 2", "replicas: 2\n      replicas: 3"), 9, "already set on line 8", "remove one"},
		{edit(clean, "replicas: 2", "restartPolicy: never"), 8, `cannot be "never"`, `did you mean "Never"?`},
		{edit(clean, `"--note"`, "3"), 14, "args[0] must be text", "in quotes"},
		{edit(clean, `"--note"`, "no"), 14, "args[0] must be text", "in quotes"},
		{beside("command: python train.py"), 14, "must be a list", `"- "`},
		{edit(clean, `"0.5"`, "2 cores"), 17, "must be a quantity", "500m"},
		{edit(clean, `"0.5"`, "1e-999999999"), 17, "must be a quantity", "500m"},
		{edit(clean, "name: pytorch", "name: main"), 12, `must be named "pytorch"`, "correct"},
		{edit(clean, "name: t", "name: My_Job"), 4, "must start with a letter", "correct"},
		{edit(clean, "  name: t\n", "  labels: {a: b}\n"), 3, "metadata.name is missing", "give the PyTorchJob a name"},
		{edit(clean, "example/train:1", "<your-image>"), 13, "placeholder", "real one"},
		{edit(clean, "example/train:1", "[your image] :latest"), 13, "image holds a placeholder", "real value"},
		{edit(clean, "example/train:1", "Example/Train"), 13, "not the name of an image", "lower case"},
		{beside("volumeMounts: [{name: data, mountPath: /data}]"), 14, `refers to "data"`, "define it"},
		{edit(clean, "      replicas", "\treplicas"), 8, "with a tab", "spaces"},
		{edit(clean, "              image", "             image"), 13, `does not fit under "- name:" on line 12`, "wrongly indented"},
		{edit(clean, `"0.5"`, `"0.5`), 17, "not closed", "closing quote"},
		{edit(clean, "한글", "caf\xe9"), 14, "not UTF-8", "save the file as UTF-8"},
		{edit(clean, "PyTorchJob", "PytorchJob"), 2, "not supported", `did you mean "PyTorchJob"?`},
		{edit(clean, "PyTorchJob", "RayJob"), 2, "not supported", "apply other kinds with kubectl"},
		{edit(clean, "org/v1", "org/v1beta2"), 1, "is not that of a PyTorchJob", "kubeflow.org/v1"},
		{edit(clean, "kind", "Kind"), 1, "has no kind", `"kind" for "Kind"`},
		{edit(plain, "      restartPolicy: Never\n", ""), 7, "restartPolicy is missing", "Never"},
		{edit(plain, "  template", "  backoffLimit: -1\n  template"), 6, "greater than or equal to 0", "correct"},
		{clean + "---\n" + plain, 22, "the PyTorchJob on line 1 has that name", "rename"},
		{edit("\ufeff"+clean, "\n", "\r\n", "replicas", "replica"), 8, "has no field", "replicas"},
		{"# nothing\n", 0, "no object", "saved"},
		{"import torch\n", 1, "not a Kubernetes object", "apiVersion and kind"},
		{"\x89PNG\x01\x02", 1, "not text", "YAML or JSON"},
	} {
		file := read(test.text)
		if findings := file.Findings(); !file.Refused() || len(findings) != 1 || findings[0].File != "job.yaml" || findings[0].Line != test.line ||
			!strings.Contains(findings[0].Message, test.cause) || !strings.Contains(findings[0].Fix, test.fix) {
			t.Errorf("want line %d, %q and %q; got %+v", test.line, test.cause, test.fix, findings)
		}
	}
}

func TestDoubtfulValuesAreWarnedAbout(t *testing.T) {
	for id, text := range map[string]string{
		"no-break-space":     edit(clean, "한글 ", "한글\u00a0"),
		"typographic-quotes": edit(clean, `"--note"`, "“--note”"),
		"no-effect":          edit(clean, "spec:\n  py", "spec:\n  runPolicy: {schedulingPolicy: {queue: q}}\n  py"),
	} {
		if file := read(text); file.Refused() || len(file.Findings()) != 1 || file.Findings()[0].ID != id {
			t.Errorf("want the warning %s, got %+v", id, file.Findings())
		}
	}
}

func TestIndentationThatKubectlRefusesIsReadWithAWarning(t *testing.T) {
	file := read(edit(clean, "  ", "\u00a0 "))
	if findings := file.Findings(); file.Refused() || len(findings) != 1 || !strings.Contains(findings[0].Message, "kubectl") {
		t.Fatalf("got %+v", findings)
	}
	if got, want := file.Objects[0].Object, read(clean).Objects[0].Object; !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAProjectedTokenNeedsNoNamedAccount(t *testing.T) {
	text := clean + "          volumes: [{name: token, projected: {sources: [{serviceAccountToken: {path: token}}]}}]\n"
	if findings := read(text).Findings(); len(findings) > 0 {
		t.Errorf("got %+v", findings)
	}
}

func TestASecretStaysOutOfFindings(t *testing.T) {
	for _, body := range []string{"data: {a: hunter2!}", "stringData: hunter2", "stringData: {a: hunter2, a: b}", "data: [hunter2"} {
		file := read("apiVersion: v1\nkind: Secret\nmetadata: {name: s}\n" + body + "\n")
		if report := fmt.Sprint(file.Findings()); !file.Refused() || strings.Contains(report, "hunter2") {
			t.Errorf("%s: %s", body, report)
		}
	}
}

type endless struct{}

func (endless) Read(buffer []byte) (int, error) { return len(buffer), nil }

func TestFilesThatWouldNeverEndAreRefused(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for level := 1; level < 40; level++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", level, strings.Repeat(fmt.Sprintf("*a%d, ", level-1), 9))
	}
	for name, file := range map[string]*manifest.File{
		"endless":    manifest.Read("zero", endless{}, nil),
		"alias bomb": read(clean + bomb),
		"long alias": read("a: &a " + strings.Repeat("x", 1<<20) + "\nb: [" + strings.Repeat("*a, ", 100) + "]\n"),
		"wide":       read("a: [" + strings.Repeat("a,", 1<<20) + "]"),
		"deep":       read("a: " + strings.Repeat("[", 100) + strings.Repeat("]", 100)),
		"deep JSON":  read(strings.Repeat(`{"a":`, 101) + "1" + strings.Repeat("}", 101)),
		"bottomless": read("a: " + strings.Repeat("[", 10_001)),
		"cycle":      read("a: &a [*a]\n"),
		"merge loop": read("&a {<<: *a}\n"),
	} {
		if findings := file.Findings(); len(findings) != 1 || findings[0].ID != "too-large" {
			t.Errorf("%s: %+v", name, findings)
		}
	}
}

func TestAnyDamageGivesObjectsOrAnError(t *testing.T) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		t.Fatal(err)
	}
	scraps := []string{"", " ", "\n", "- ", ": ", "[", "{", "null", "~", "&a ", "*a", "<<: ", "!!binary ", "? ", "|", "0", "-1", "\xff", "---\n", "{}", "[]"}
	rapid.Check(t, func(t *rapid.T) {
		for range 20 {
			text := rapid.SampledFrom([]string{clean, plain}).Draw(t, "text")
			for range rapid.IntRange(1, 3).Draw(t, "edits") {
				from := rapid.IntRange(0, len(text)).Draw(t, "from")
				to := min(from+rapid.IntRange(0, 30).Draw(t, "length"), len(text))
				text = text[:from] + rapid.SampledFrom(scraps).Draw(t, "scrap") + text[to:]
			}
			file := read(text)
			if !file.Refused() && len(file.Objects) == 0 || file.Refused() && len(file.Findings()) == 0 {
				t.Fatalf("no answer for:\n%s", text)
			}
			for _, finding := range file.Findings() {
				if finding.Message == "" || finding.Fix == "" && finding.Severity == manifest.Error {
					t.Fatalf("%+v lacks a cause or a fix", finding)
				}
			}
		}
	})
}

func readPath(path string) *manifest.File { return read(string(must(os.ReadFile(path)))) }

func TestTheExamplesAreClean(t *testing.T) {
	paths := must(filepath.Glob("../../examples/*/*.yaml"))
	if len(paths) == 0 {
		t.Fatal("there are no examples")
	}
	for _, path := range paths {
		if findings := readPath(path).Findings(); len(findings) > 0 {
			t.Errorf("%s: %+v", path, findings)
		}
	}
}

func TestOtherPeoplesManifests(t *testing.T) {
	corpus := os.Getenv("TRAINYARD_CORPUS")
	if corpus == "" {
		t.Skip("TRAINYARD_CORPUS does not name a folder of other people's manifests")
	}
	refusedAt := map[string]int{"pytorchjob-as-pasted.yaml": 13, "job-gpu-placeholder-image.yaml": 13}
	for _, pattern := range []string{"field/*.yaml", "jobs/v1-pytorch-*", "jobs/v1-tensorflow-*", "jobs/kueue-sample-pytorchjob.yaml"} {
		paths := must(filepath.Glob(filepath.Join(corpus, pattern)))
		if len(paths) == 0 {
			t.Errorf("nothing matches %s", pattern)
		}
		for _, path := range paths {
			file, line := readPath(path), refusedAt[filepath.Base(path)]
			if file.Refused() != (line > 0) || line > 0 && file.Findings()[0].Line != line {
				t.Errorf("%s: %+v", path, file.Findings())
			}
		}
	}
}
