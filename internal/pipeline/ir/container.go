package ir

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/mod/semver"
	corev1 "k8s.io/api/core/v1"

	"github.com/trainyard-ml/trainyard/internal/handover"
	"github.com/trainyard-ml/trainyard/internal/pipeline"
	"github.com/trainyard-ml/trainyard/internal/treesize"
)

const (
	// Before plainPathSDK, kfp gives no path to an artifact whose URI is one.
	plainPathSDK   = "2.5.0"
	executorModule = "kfp.dsl.executor_main"
	executorFlag   = "--executor_input"
	// longInput is near the 128 KiB that Linux allows an argument.
	longInput = 100_000
	// fromFile starts the executor with the input that a file holds.
	fromFile = `-c 'import runpy, sys; at = sys.argv.index("` + executorFlag + `") + 1; sys.argv[at] = open(sys.argv[at], encoding="utf-8").read(); ` +
		`runpy.run_module("` + executorModule + `", run_name="__main__", alter_sys=True)'`
)

// step converts one component that runs a container.
type step struct {
	*reader
	component *pipeline.Component
	spec      componentSpec
	// needsFiles holds the input artifacts whose paths the command is told.
	needsFiles map[string]bool
	// depth counts the levels around a part of a word. They go on within its strings, which are JSON again.
	depth int
}

func (r *reader) container(c *pipeline.Component, spec componentSpec, source *container) pipeline.Expr {
	s := step{reader: r, component: c, spec: spec, needsFiles: map[string]bool{}}
	settings := r.platform.DeploymentSpec.Executors[spec.ExecutorLabel]
	for i, setting := range settings.sources() {
		setting.input = fmt.Sprintf("kubernetes.%d", i)
		c.Inputs[pipeline.Parameter(setting.input)] = pipeline.Port{Optional: true}
	}
	var env []any
	for _, each := range source.Env {
		env = append(env, map[string]any{"name": each.Name, "value": each.Value})
	}
	fields := pipeline.Tree(map[string]any{"name": pipeline.MainContainer, "image": source.Image, "env": env, "resources": source.resources()},
		func(text string, path []string) pipeline.Expr {
			return interpolate(text, slices.Equal(path, []string{"env", "value"}), s.resolve)
		})
	all := pipeline.Apply(func(values []any) (any, error) { return values, nil }, fields, pipeline.SpliceEach(source.Command, s.word), pipeline.SpliceEach(source.Args, s.word))
	return pipeline.Compute(func(scope pipeline.Scope) (any, error) {
		values, err := all.Eval(scope)
		if err != nil {
			return nil, err
		}
		var main corev1.Container
		if err := pipeline.Decode(withoutEmptyResources(values.([]any)[0]), &main); err != nil {
			return nil, err
		}
		work := s.files(scope)
		main.Command, main.Args = pipeline.LiftPackages(pipeline.Words(values.([]any)[1]), &work.Files), pipeline.Words(values.([]any)[2])
		adaptExecutor(&main, &work.Files)
		work.Pod = &corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{main}}}
		return work, settings.apply(work.Pod, scope)
	}, all)
}

func (c *container) resources() map[string]any {
	amount := func(text string, number float64, unit string) any {
		if text == "" && number > 0 {
			return pipeline.Text(number) + unit
		}
		return text
	}
	r := c.Resources
	limits := map[string]any{"cpu": amount(r.ResourceCPULimit, r.CPULimit, ""), "memory": amount(r.ResourceMemoryLimit, r.MemoryLimit, "G")}
	if kind := cmp.Or(r.Accelerator.ResourceType, r.Accelerator.Type); kind != "" || r.Accelerator.ResourceCount != "" || r.Accelerator.Count > 0 {
		limits[cmp.Or(kind, "nvidia.com/gpu")] = amount(r.Accelerator.ResourceCount, float64(r.Accelerator.Count), "")
	}
	return map[string]any{"limits": limits, "requests": map[string]any{
		"cpu": amount(r.ResourceCPURequest, r.CPURequest, ""), "memory": amount(r.ResourceMemoryRequest, r.MemoryRequest, "G"),
	}}
}

// withoutEmptyResources drops those that were not set, or were set by a parameter that is not.
func withoutEmptyResources(container any) any {
	for _, list := range container.(map[string]any)["resources"].(map[string]any) {
		for name, quantity := range list.(map[string]any) {
			if name == "" || quantity == "" {
				delete(list.(map[string]any), name)
			}
		}
	}
	return container
}

// adaptExecutor has kfp's executor cope with plain paths, and with an input that is too long for an argument.
func adaptExecutor(main *corev1.Container, files *handover.Spec) {
	if files.Runtime != "" && semver.Compare("v"+files.Runtime, "v"+plainPathSDK) < 0 {
		files.Runtime = plainPathSDK
		for i, word := range main.Command {
			main.Command[i] = strings.Replace(word, "-m kfp.components.executor_main", "-m "+executorModule, 1)
		}
	}
	at := slices.Index(main.Args, executorFlag) + 1
	starter := slices.IndexFunc(main.Command, func(word string) bool { return strings.Contains(word, "python3 -m "+executorModule) })
	if at > 0 && at < len(main.Args) && len(main.Args[at]) > longInput && starter >= 0 {
		const file = handover.Folder + "/executor_input.json"
		files.Inputs = append(files.Inputs, handover.Input{Path: file, Text: new(strings.ReplaceAll(main.Args[at], "$$", "$"))})
		main.Args[at], main.Command[starter] = file, strings.Replace(main.Command[starter], "-m "+executorModule, fromFile, 1)
	}
}

// word parses an argument, which as a whole may be a Concat or an IfPresent.
func (s step) word(text string) pipeline.Expr {
	var structure map[string]any
	if (strings.HasPrefix(text, `{"Concat"`) || strings.HasPrefix(text, `{"IfPresent"`)) && pipeline.Unmarshal([]byte(text), &structure) == nil {
		return s.structure(structure)
	}
	return interpolate(text, true, s.resolve)
}

func (s step) structure(source any) pipeline.Expr {
	if treesize.Deeper(source, max(treesize.MaxNesting-s.depth, 0)) {
		s.Refusef(s.component.Name, "a word of its command is too large: %v", treesize.TooDeep(0))
		return pipeline.Splice()
	}
	s.depth++
	switch source := source.(type) {
	case nil:
		return pipeline.Splice()
	case []any:
		return pipeline.SpliceEach(source, s.structure)
	case map[string]any:
		var form struct {
			Concat    []any `json:"Concat"`
			IfPresent *struct {
				InputName string `json:"InputName"`
				Then      any    `json:"Then"`
				Else      any    `json:"Else"`
			} `json:"IfPresent"`
		}
		if s.Decode(s.component.Name, withoutParts(source), &form); form.IfPresent == nil {
			parts, _ := source["Concat"].([]any)
			return pipeline.Concat(s.structure(parts))
		}
		branches, _ := source["IfPresent"].(map[string]any)
		name := pipeline.Name{Text: form.IfPresent.InputName}
		_, name.Artifact = s.spec.InputDefinitions.Artifacts[name.Text]
		present := pipeline.Apply(func(values []any) (any, error) { return values[0] != nil, nil }, pipeline.Input(name))
		return pipeline.Choose(present, s.structure(branches["Then"]), s.structure(branches["Else"]))
	}
	return s.word(pipeline.Text(source))
}

// withoutParts leaves only a structure's own fields, so that its parts are not copied at every level.
func withoutParts(structure map[string]any) map[string]any {
	own := maps.Clone(structure)
	if _, isList := own["Concat"].([]any); isList {
		own["Concat"] = nil
	}
	if branches, isObject := own["IfPresent"].(map[string]any); isObject {
		branches = maps.Clone(branches)
		branches["Then"], branches["Else"], own["IfPresent"] = nil, nil, branches
	}
	return own
}

func (s step) resolve(ref placeholderRef) pipeline.Expr {
	_, isValueOut := s.spec.OutputDefinitions.Parameters[ref.name]
	_, isFileOut := s.spec.OutputDefinitions.Artifacts[ref.name]
	switch {
	case ref.variable().IsSet():
		return ref.variable()
	case ref.kind == "":
		for name := range s.spec.InputDefinitions.Artifacts {
			s.needsFiles[name] = true
		}
		return pipeline.Compute(func(scope pipeline.Scope) (any, error) { return s.executorInput(scope), nil })
	case ref.kind == "inputs.parameters" && ref.field == "":
		return pipeline.Input(pipeline.Parameter(ref.name))
	case ref.kind == "outputs.output_file":
		return pipeline.Constant(reportFile)
	case ref.kind == "outputs.parameters" && ref.field == "output_file" && isValueOut:
		return pipeline.Constant(valueFile(ref.name))
	case ref.kind == "inputs.artifacts" && slices.Contains(artifactFields, ref.field):
		s.needsFiles[ref.name] = s.needsFiles[ref.name] || ref.field == "" || ref.field == "path"
		return pipeline.Compute(func(scope pipeline.Scope) (any, error) { return pick(s.inputs(ref.name, scope), ref), nil }, pipeline.Input(pipeline.File(ref.name)))
	case ref.kind == "outputs.artifacts" && slices.Contains(artifactFields, ref.field) && isFileOut:
		return pipeline.Constant(pick([]placed{s.output(ref.name)}, ref))
	}
	s.Refusef(s.component.Name, "%s is no placeholder of this component; correct it, or declare what it names", ref.text)
	return pipeline.Constant("")
}
