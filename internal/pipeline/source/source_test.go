package source

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/trainyard-ml/trainyard/api/trainyard/v1alpha1"
	"github.com/trainyard-ml/trainyard/internal/pipeline"
)

const v2 = `pipelineInfo: {name: p}
schemaVersion: 2.1.0
components:
  comp-count:
    executorLabel: exec-count
    inputDefinitions: {parameters: {n: {parameterType: NUMBER_INTEGER}}}
    outputDefinitions: {parameters: {next: {parameterType: NUMBER_INTEGER}}}
deploymentSpec:
  executors:
    exec-count:
      container: {image: "sh:1", command: [count, "{{$.inputs.parameters['n']}}", "{{$.outputs.parameters['next'].output_file}}"]}
root:
  inputDefinitions: {parameters: {start: {parameterType: NUMBER_INTEGER}}}
  dag:
    tasks:
      first: {componentRef: {name: comp-count}, inputs: {parameters: {n: {componentInputParameter: start}}}}
      second:
        componentRef: {name: comp-count}
        inputs: {parameters: {n: {taskOutputParameter: {producerTask: first, outputParameterKey: next}}}}
`

const v1 = `apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: p-}
spec:
  entrypoint: main
  templates:
    - {name: main, dag: {tasks: [{name: first, template: say}, {name: second, template: say, dependencies: [first]}]}}
    - {name: say, container: {image: "sh:1", command: [echo, hello]}}
`

const lone = `name: say
inputs: [{name: words}]
implementation: {container: {image: "sh:1", command: [echo, {inputValue: words}]}}
`

func nest(opening, inside, closing string, levels int) string {
	return strings.Repeat(opening, levels) + inside + strings.Repeat(closing, levels)
}

func TestWhatCannotRunIsRefusedByName(t *testing.T) {
	bomb := "b: &b " + strings.Repeat("x", 1<<18) + "\nc: &c [" + strings.Repeat("*b, ", 50) + "]" // of which the limit holds two
	for _, text := range []string{v2, v1, lone, strings.Replace(v1, "hello", "&a hello, *a", 1)} {
		if p, problems := Parse(text); p == nil || len(problems) > 0 {
			t.Fatalf("%v in:\n%s", problems, text)
		}
	}
	for _, test := range []struct{ text, old, replacement, want string }{
		{v2, "first: {", "first: {dependentTasks: [second], ", "it waits for itself, through first → second → first"},
		{v2, "producerTask: first", "producerTask: frist", `second: it uses "frist", which is no task of p; did you mean "first"`},
		{v2, "outputParameterKey: next", "outputParameterKey: last", `second: it uses "last", which is no output of first`},
		{v2, "{componentInputParameter: start}", "{runtimeValue: {constant: many}}", `first: input "n": "many" is no integer`},
		{v2, ", inputs: {parameters: {n: {componentInputParameter: start}}}", "", `first: it has no argument for its input "n"`},
		{v2, "{next: {parameterType: NUMBER_INTEGER}}", "{next: {parameterType: LIST}}", `second: input "n" is of type integer`},
		{v2, "parameters['n']", "parameters['m']", `count: it uses "m"`},
		{v2, "first: {", "first: {triggerPolicy: {condition: '1 +'}, ", "first: "},
		{v2, "first: {", "first: {artifactIterator: {}, ", "artifactIterator is not supported"},
		{v2, `"sh:1"`, `"No Image"`, `count: "No Image" cannot be an image`},
		{v2, "2.1.0", "2.0.0", "only 2.1.0 is supported"},
		{v2, "root:", "---\nroot:", "its root has no dag"},
		{v1, "dependencies: [first]", "dependencies: [third]", `second: it comes after "third"`},
		{v1, "name: first, template: say", "name: first, template: sing", `first: its template "sing" is not in the workflow`},
		{v1, "hello", "'{{inputs.parameters.who}}'", `say: it uses "who"`},
		{v1, "container:", "script:", "say: script is not supported"},
		{v1, "command:", "comand:", "say: there is no field"},
		{v1, "generateName: p-", "annotations: {pipelines.kubeflow.org/v2_pipeline: 'true'}", "V2_COMPATIBLE"},
		{v1, "hello", "&a " + strings.Repeat("x", 1<<20) + strings.Repeat(", *a", 40), "with its aliases written out"},
		{v1, "hello", "&a [*a]", "with its aliases written out"},
		{v1, "hello", nest("[", "", "]", 100), "nested more than 100 deep"},
		{v1, v1, nest(`{"a":`, "1", "}", 101), "nested more than 100 deep"},
		{v1, v1, `{"a":[` + strings.Repeat("1,", 1<<20) + "1]}", "more than 1000000 keys"},
		{v1, "kind:", strings.Repeat(bomb+"\n---\n", 3) + "kind:", "with its aliases written out"},
		{v1, "container:", "podSpecPatch: '" + nest("{a: ", "1", "}", 101) + "', container:", "say: its podSpecPatch is too large: its lists"},
		{v1, "container:", "podSpecPatch: '{b: &b " + strings.Repeat("x", 1<<15) + ", c: [" + strings.Repeat("*b, ", 1<<10) + "]}', container:", "say: its podSpecPatch is too large: with its aliases"},
		{v1, "container:", "podSpecPatch: '{a: [" + strings.Repeat("1,", 32<<10) + "1]}', container:", "say: its podSpecPatch has more than 64 KiB"},
		{v2, "[count,", "[count, '" + nest(`{"Concat": [`, `"a"`, "]}", 51) + "',", "count: a word of its command is too large"},
		{v2, "[count,", "[count, '" + nest(`{"Concat": [`, pipeline.JSON(nest(`{"Concat": [`, `"a"`, "]}", 30)), "]}", 30) + "',", "count: a word of its command is too large"},
		{v2, "[count,", `[count, '{"IfPresent": {"InputName": "n", "Than": "a"}}',`, "IfPresent.Than is not supported"},
		{lone, "inputValue: words", "inputValue: word", `"word"`},
		{lone, "inputValue", "inputMetadata", "say: the placeholder inputMetadata is not supported"},
	} {
		if !strings.Contains(test.text, test.old) {
			t.Fatalf("%q is not in the pipeline", test.old)
		}
		p, problems := Parse(strings.Replace(test.text, test.old, test.replacement, 1))
		if got := fmt.Sprint(problems.Err()); p != nil || !strings.Contains(got, test.want) {
			t.Errorf("with %.100q: got %s, want %s", test.replacement, got, test.want)
		}
	}
}

func TestARunsParametersAreChecked(t *testing.T) {
	for want, arguments := range map[string]map[string]any{
		`{"start":3}`:                 {"start": " 3.0"},
		`"start" has no default`:      {"start": nil},
		`"3.5" is no integer`:         {"start": "3.5"},
		`did you mean "start"`:        {"start": 1, "startt": 1},
		"and a run holds at most 256": {"start": strings.Repeat("1", 257<<10)},
	} {
		packed, err := Pack(v2)
		template := v1alpha1.RunTemplate{Pipeline: packed}
		err = errors.Join(err, SetArguments(&template, arguments))
		_, inputs, loadErr := Load(template)
		if got := fmt.Sprint(pipeline.JSON(inputs.Parameters), err, loadErr); !strings.Contains(got, want) {
			t.Errorf("got %.200s, want %s", got, want)
		}
	}
}

// packages returns a zip and a tar.gz of some names, each followed by its content.
func packages(t testing.TB, members ...string) [2][]byte {
	var zipped, tarred bytes.Buffer
	packed := gzip.NewWriter(&tarred)
	zipper, tarrer := zip.NewWriter(&zipped), tar.NewWriter(packed)
	for i := 0; i < len(members); i += 2 {
		file, err := zipper.Create(members[i])
		err = errors.Join(err, tarrer.WriteHeader(&tar.Header{Name: members[i], Size: int64(len(members[i+1]))}))
		if _, writeErr := io.WriteString(io.MultiWriter(file, tarrer), members[i+1]); errors.Join(err, writeErr) != nil {
			t.Fatal(err, writeErr)
		}
	}
	if err := errors.Join(zipper.Close(), tarrer.Close(), packed.Close()); err != nil {
		t.Fatal(err)
	}
	return [2][]byte{zipped.Bytes(), tarred.Bytes()}
}

func TestPackagesGiveTheirOnePipeline(t *testing.T) {
	for want, members := range map[string][]string{
		"the only one":     {"README", "no", "__MACOSX/._a.yaml", "no", "in/a.yaml", "the only one"},
		"after many":       append(slices.Repeat([]string{"a.txt", ""}, maxMembers+1), "a.yaml", "after many"),
		"more than 1000":   slices.Repeat([]string{"a.yaml", ""}, maxMembers+1),
		"more than 64 MiB": slices.Repeat([]string{"a.yaml", strings.Repeat(" ", MaxSize-1)}, 5),
		"the usual one":    {"a.yaml", "no", "pipeline.yaml", "the usual one"},
		"holds 2 YAML":     {"a.yaml", "no", "b.json", "no"},
		"more than 16 MiB": {"a.yaml", strings.Repeat(" ", MaxSize+1)},
	} {
		for _, data := range packages(t, members...) {
			if text, err := Unpack(data); !strings.Contains(fmt.Sprint(string(text), err), want) {
				t.Errorf("got %.100q and %v, want %s", text, err, want)
			}
			if _, err := Unpack(data[:len(data)/2]); err == nil {
				t.Errorf("half a package of %s was read", members[0])
			}
		}
	}
}

func TestALongTextIsNotBlamedOnItsCompression(t *testing.T) {
	if _, err := Pack(strings.Repeat(" ", MaxSize+1)); !errors.Is(err, errLongText) {
		t.Error(err)
	}
}

func TestKFPsKubectlBecomesAnAction(t *testing.T) {
	p, problems := Parse(strings.Replace(v1, `{image: "sh:1", command: [echo, hello]}`,
		`{image: gcr.io/cloud-builders/kubectl, command: [kubectl, delete, PersistentVolumeClaim, data, --ignore-not-found, --output, name, --wait=false]}`, 1) +
		`    - {name: make, resource: {action: create, manifest: "apiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {name: data}\n"}}`)
	if p == nil {
		t.Fatal(problems)
	}
	work, err := pipeline.Sample(p.Root.Graph.Tasks[0].Component, true)
	if err != nil || work.Resource == nil || work.Resource.Action+" "+work.Resource.Object.GetName() != "delete data" {
		t.Errorf("the step does %+v, %v", work, err)
	}
}
