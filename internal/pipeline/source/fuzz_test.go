package source

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/trainyard-ml/trainyard/internal/fuzztest"
	"github.com/trainyard-ml/trainyard/internal/pipeline"
	"github.com/trainyard-ml/trainyard/internal/treesize"
)

const richV2 = `pipelineInfo: {name: p}
schemaVersion: 2.1.0
components:
  comp-make:
    executorLabel: exec-make
    inputDefinitions: {parameters: {n: {parameterType: NUMBER_INTEGER, isOptional: true, defaultValue: 1}}}
    outputDefinitions: {artifacts: {data: {artifactType: {schemaTitle: system.Dataset}}}, parameters: {word: {parameterType: STRING}}}
  comp-load:
    executorLabel: exec-load
    inputDefinitions: {parameters: {uri: {parameterType: STRING}}}
    outputDefinitions: {artifacts: {artifact: {artifactType: {schemaTitle: system.Dataset}}}}
  comp-loop:
    inputDefinitions: {parameters: {item: {parameterType: NUMBER_INTEGER}}}
    dag: {tasks: {turn: {componentRef: {name: comp-make}, inputs: {parameters: {n: {componentInputParameter: item}}}}}}
deploymentSpec:
  executors:
    exec-load: {importer: {artifactUri: {runtimeParameter: uri}, typeSchema: {schemaTitle: system.Dataset}}}
    exec-make:
      container:
        image: "sh:1"
        command: [make, '{"IfPresent": {"InputName": "n", "Then": [{"Concat": ["-n", "{{$.inputs.parameters[''n'']}}"]}], "Else": "-"}}']
        args: ["{{$}}", "{{$.outputs.artifacts['data'].path}}", "{{$.outputs.parameters['word'].output_file}}"]
        env: [{name: A, value: "{{$.pipeline_job_name}}"}]
        resources: {cpuLimit: 1, accelerator: {type: nvidia.com/gpu, count: "1"}}
root:
  inputDefinitions: {parameters: {n: {parameterType: NUMBER_INTEGER, defaultValue: 2, isOptional: true}}}
  dag:
    tasks:
      load: {componentRef: {name: comp-load}, inputs: {parameters: {uri: {runtimeValue: {constant: "file:///a"}}}}}
      make:
        componentRef: {name: comp-make}
        cachingOptions: {enableCache: true}
        retryPolicy: {maxRetryCount: 2, backoffDuration: 1s, backoffFactor: 2}
        inputs: {parameters: {n: {componentInputParameter: n}}}
        triggerPolicy: {condition: "inputs.parameter_values['n'] > 1"}
      loop:
        componentRef: {name: comp-loop}
        iteratorPolicy: {parallelismLimit: 2}
        parameterIterator: {itemInput: item, items: {raw: "[1, 2]"}}
      last: {componentRef: {name: comp-make}, dependentTasks: [loop], triggerPolicy: {strategy: ALL_UPSTREAM_TASKS_COMPLETED}}
---
platforms: {kubernetes: {deploymentSpec: {executors: {exec-make: {nodeSelector: {labels: {a: b}}, secretAsEnv: [{secretName: s, keyToEnv: [{secretKey: k, envVar: K}]}]}}}}}
`

const richV1 = `apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {generateName: p-}
spec:
  entrypoint: main
  onExit: claim
  arguments: {parameters: [{name: n, value: "2"}]}
  templates:
    - name: main
      inputs: {parameters: [{name: n}]}
      dag:
        tasks:
          - {name: each, template: say, withItems: [{a: 1}, {a: 2}], arguments: {parameters: [{name: word, value: "{{item.a}}"}]}}
          - {name: one, template: say, when: "{{inputs.parameters.n}} > 1", arguments: {parameters: [{name: word, value: "{{workflow.name}}"}]}}
          - {name: two, template: say, dependencies: [one], withParam: "{{tasks.one.outputs.parameters.out}}", arguments: {parameters: [{name: word, value: "{{item}}"}]}}
    - name: say
      inputs: {parameters: [{name: word}], artifacts: [{name: raw, path: /tmp/in, raw: {data: x}}]}
      outputs: {parameters: [{name: out, valueFrom: {path: /tmp/out}}], artifacts: [{name: out, path: /tmp/out}]}
      container: {image: "sh:1", command: [echo, "{{inputs.parameters.word}}", /tmp/out]}
      sidecars: [{name: s, image: "sh:1"}]
      retryStrategy: {limit: 2, backoff: {duration: 1s, factor: 2}}
      podSpecPatch: '{"containers": [{"name": "main", "resources": {"limits": {"cpu": "{{inputs.parameters.word}}"}}}]}'
    - name: claim
      resource: {action: create, successCondition: status.phase == Bound, manifest: "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: a}}"}
      outputs: {parameters: [{name: name, valueFrom: {jsonPath: "{.metadata.name}"}}]}
`

const richLone = `name: say
inputs: [{name: a, type: Integer, default: "1"}, {name: b, optional: true}]
outputs: [{name: c}]
implementation:
  container:
    image: "sh:1"
    command: [echo, {concat: [-a, {inputValue: a}]}, {if: {cond: {isPresent: b}, then: [{inputPath: b}], else: [no]}}, {outputPath: c}]
`

func TestTheSeedsArePipelines(t *testing.T) {
	for _, text := range []string{richV2, richV1, richLone} {
		if p, problems := Parse(text); p == nil {
			t.Errorf("%v in:\n%s", problems.Err(), text)
		}
	}
}

func FuzzParse(f *testing.F) {
	fuzztest.Files(f, "../../../examples/pipeline-v1/*.yaml")
	fuzztest.Texts(f, v2, v1, lone, richV2, richV1, richLone)
	f.Fuzz(expectRunnableOrRefused)
}

// FuzzParseWithAValueReplaced reaches the readers, where most changes to a text only break its YAML.
func FuzzParseWithAValueReplaced(f *testing.F) {
	var seeds [][]map[string]any
	for format, text := range []string{richV2, richV1, richLone} {
		documents, err := Documents(text)
		if seeds = append(seeds, documents); err != nil {
			f.Fatal(err)
		}
		for _, value := range []string{"null", "[null]", "{a: null}", "''", "-1", "[]", "{}"} {
			f.Add(uint8(format), uint8(20), value)
		}
	}
	f.Fuzz(func(t *testing.T, format, place uint8, replacement string) {
		value, err := pipeline.ParseYAML(replacement, new(treesize.Meter))
		if err != nil {
			value = replacement
		}
		var texts []string
		left := int(place)
		for _, document := range seeds[int(format)%len(seeds)] {
			texts = append(texts, pipeline.JSON(fuzztest.Replaced(document, &left, value)))
		}
		expectRunnableOrRefused(t, strings.Join(texts, "\n---\n"))
	})
}

func expectRunnableOrRefused(t *testing.T, text string) {
	p, problems := Parse(text)
	if (p == nil) != (problems.Err() != nil) {
		t.Fatalf("got %v with %v", p, problems)
	} else if p == nil {
		return
	}
	inputs, err := p.Bind(nil)
	if err != nil {
		return
	}
	steps := pipeline.Steps{}
	plan := pipeline.Decide(p, pipeline.Facts{Now: time.Unix(1, 0), Inputs: inputs, Steps: steps, Parallelism: 10})
	for _, step := range plan.Changes {
		steps[step.Name] = step
	}
	if _, recorded := steps[""]; !recorded {
		t.Errorf("the run does not start: %+v", plan)
	}
	pipeline.Outline(p, steps, "")
}

func FuzzUnpack(f *testing.F) {
	for _, data := range packages(f, "README", "", "in/pipeline.yaml", lone) {
		f.Add(data)
	}
	f.Add([]byte(lone))
	f.Fuzz(func(t *testing.T, data []byte) {
		if text, err := Unpack(data); err == nil && len(text) > max(MaxSize, len(data)) || err != nil && text != nil {
			t.Errorf("got %d bytes and %v", len(text), err)
		}
		for _, packed := range packages(t, "a.yaml", string(data)) {
			if text, err := Unpack(packed); err != nil || !bytes.Equal(text, data) {
				t.Errorf("it comes out of a package as %q, %v", text, err)
			}
		}
		if stored, err := Pack(string(data)); err == nil {
			if text, err := Text(stored); err != nil || text != string(data) {
				t.Errorf("it comes out of an object as %q, %v", text, err)
			}
		}
	})
}
