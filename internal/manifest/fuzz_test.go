package manifest_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/trainyard-ml/trainyard/internal/fuzztest"
)

const experiment = `apiVersion: kubeflow.org/v1beta1
kind: Experiment
metadata: {name: e}
spec:
  objective: {type: minimize, objectiveMetricName: loss}
  algorithm: {algorithmName: tpe, algorithmSettings: [{name: random_state, value: "1"}]}
  maxTrialCount: 4
  parameters: [{name: lr, parameterType: double, feasibleSpace: {min: "0.1", max: "1"}}]
  trialTemplate:
    primaryContainerName: c
    trialParameters: [{name: lr, reference: lr}]
    trialSpec:
      apiVersion: batch/v1
      kind: Job
      spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: i, command: [t, "${trialParameters.lr}"]}]}}}
`

const notebook = `{"apiVersion": "kubeflow.org/v1", "kind": "Notebook", "metadata": {"name": "n"},
"spec": {"template": {"spec": {"containers": [{"name": "n", "image": "a\/b", "args": ["\ud83d\ude00"]}]}}}}`

func FuzzRead(f *testing.F) {
	fuzztest.Files(f, "../../examples/*/*.yaml")
	fuzztest.Texts(f, clean, plain+"---\n"+clean, experiment, notebook, notebook+"\n"+notebook,
		"apiVersion: v1\nkind: List\nitems:\n- &a {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}\n- {<<: *a, metadata: {name: b}}\n")
	f.Fuzz(expectAcceptedOrExplained)
}

// FuzzReadWithAValueReplaced reaches the rules of each kind, where most changes to a text only break its YAML.
func FuzzReadWithAValueReplaced(f *testing.F) {
	texts := []string{experiment, notebook}
	for _, path := range must(filepath.Glob("../../examples/*/job.yaml")) {
		texts = append(texts, string(must(os.ReadFile(path))))
	}
	seeds := make([]any, len(texts))
	for i, text := range texts {
		seeds[i] = read(text).Objects[0].Object
		f.Add(uint8(i), uint8(10), "[null]")
	}
	f.Fuzz(func(t *testing.T, seed, place uint8, replacement string) {
		var value any
		if json.Unmarshal([]byte(replacement), &value) != nil {
			value = replacement
		}
		expectAcceptedOrExplained(t, string(must(json.Marshal(fuzztest.Replaced(seeds[int(seed)%len(seeds)], new(int(place)), value)))))
	})
}

func expectAcceptedOrExplained(t *testing.T, text string) {
	file := read(text)
	findings := file.Findings()
	if file.Refused() && len(findings) == 0 || !file.Refused() && len(file.Objects) == 0 && file.Pipeline == nil || len(findings) > 101 {
		t.Fatalf("%d objects and %d findings", len(file.Objects), len(findings))
	}
	for _, finding := range findings {
		if finding.Message == "" || finding.Line < 0 || finding.Line > strings.Count(file.Text(), "\n")+1 {
			t.Errorf("%+v has no cause, or no line of the file", finding)
		}
	}
	if file.Refused() || file.Pipeline != nil {
		return
	}
	var written []byte
	for _, object := range file.Objects {
		written = append(written, must(object.MarshalJSON())...)
	}
	if again := read(string(written)); again.Refused() || len(again.Objects) != len(file.Objects) {
		t.Errorf("what was accepted is refused as JSON: %+v\n%s", again.Findings(), written)
	}
}
