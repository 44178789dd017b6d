package component

import (
	"fmt"
	"maps"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/trainyard-ml/trainyard/internal/handover"
	"github.com/trainyard-ml/trainyard/internal/pipeline"
)

type container struct {
	Image       string            `json:"image"`
	Command     []any             `json:"command"`
	Args        []any             `json:"args"`
	Env         map[string]any    `json:"env"`
	FileOutputs map[string]string `json:"fileOutputs"`
}

// commandLine parses the placeholders of one component. Each gives a list of words.
type commandLine struct {
	reader
	name  string
	spec  *spec
	fixed pipeline.Paths
	// byPath holds the inputs that are taken as files.
	byPath map[string]bool
}

func (r reader) container(name string, source *spec) pipeline.Expr {
	c, line := source.Implementation.Container, commandLine{reader: r, name: name, spec: source, byPath: map[string]bool{}}
	declared := slices.Sorted(maps.Values(c.FileOutputs))
	line.fixed = pipeline.NewPaths(declared, []string{pipeline.JSON([]any{c.Command, c.Args, c.Env})})
	line.fixed.Warn(r.Problems, name, declared)
	parts, variables := []pipeline.Expr{line.words(c.Command), line.words(c.Args)}, slices.Sorted(maps.Keys(c.Env))
	for _, variable := range variables {
		parts = append(parts, line.words(c.Env[variable]))
	}
	all := pipeline.Apply(func(values []any) (any, error) { return values, nil }, parts...)
	return pipeline.Compute(func(scope pipeline.Scope) (any, error) {
		value, err := all.Eval(scope)
		if err != nil {
			return nil, err
		}
		lists, work := value.([]any), &pipeline.Work{}
		main := corev1.Container{Name: pipeline.MainContainer, Image: c.Image, Command: pipeline.LiftPackages(pipeline.Words(lists[0]), &work.Files), Args: pipeline.Words(lists[1])}
		for i, variable := range variables {
			main.Env = append(main.Env, corev1.EnvVar{Name: variable, Value: pipeline.JoinTexts(lists[i+2].([]any))})
		}
		work.Pod = &corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{main}}}
		line.addFiles(work, scope)
		return work, nil
	}, all)
}

func (l commandLine) addFiles(work *pipeline.Work, scope pipeline.Scope) {
	for _, input := range l.spec.Inputs {
		if file, _ := asFile(input.Name).Eval(scope); file != nil && l.byPath[input.Name] {
			work.Bring(pipeline.Artifacts(file)[0], place("inputs", input.Name, scope))
		}
	}
	for _, output := range l.spec.Outputs {
		file := handover.Output{Name: output.Name, Path: place("outputs", output.Name, scope)}
		if fixed := l.spec.Implementation.Container.FileOutputs[output.Name]; fixed != "" {
			file.Path = l.fixed.Of(fixed, scope)
		}
		work.Files.Outputs = append(work.Files.Outputs, file)
		file.Optional = true // it is a value too, if it is a short text
		work.Files.Values = append(work.Files.Values, file)
	}
}

func place(folder, name string, scope pipeline.Scope) string {
	if pipeline.IsProcess(scope) {
		return path.Join(handover.Folder, folder, handover.Slug(name), "data")
	}
	return path.Join("/tmp", folder, handover.Slug(name), "data")
}

// asFile gives another task's file, or else one that holds a constant.
func asFile(input string) pipeline.Expr {
	return pipeline.FirstOf(pipeline.Input(pipeline.File(input)), pipeline.Input(pipeline.Parameter(input)).Then(func(value any) (any, error) {
		return []pipeline.Artifact{{Name: input, Text: new(pipeline.Text(value))}}, nil
	}))
}

func (l commandLine) words(source any) pipeline.Expr {
	switch source := source.(type) {
	case nil:
		return pipeline.Splice()
	case []any:
		return pipeline.SpliceEach(source, l.words)
	case map[string]any:
		for kind, argument := range source {
			if len(source) == 1 {
				return l.placeholder(kind, argument)
			}
		}
		return l.placeholder(pipeline.Excerpt(source), nil)
	}
	return pipeline.Splice(l.fixed.In(text(source)))
}

func (l commandLine) placeholder(kind string, argument any) pipeline.Expr {
	name := pipeline.Text(argument)
	switch kind {
	case "inputValue":
		return pipeline.Splice(l.unlessAbsent(name, pipeline.Input(pipeline.Parameter(name)).Required(fmt.Sprintf("input %q, as a short text,", name)).Verbatim()))
	case "inputPath", "inputUri":
		l.byPath[name] = true
		return pipeline.Splice(l.unlessAbsent(name, pipeline.Compute(func(scope pipeline.Scope) (any, error) { return place("inputs", name, scope), nil })))
	case "outputPath", "outputUri":
		if !slices.ContainsFunc(l.spec.Outputs, func(output port) bool { return output.Name == name }) {
			l.Refusef(l.name, "it uses %q, which is none of its outputs; correct the name, or declare it", name)
		}
		return pipeline.Splice(pipeline.Compute(func(scope pipeline.Scope) (any, error) { return place("outputs", name, scope), nil }))
	case "isPresent":
		return pipeline.Splice(pipeline.Apply(func(files []any) (any, error) { return text(files[0] != nil), nil }, asFile(name)))
	case "concat":
		return pipeline.Splice(pipeline.Concat(l.words(argument)))
	case "if":
		var branches struct {
			Cond any `json:"cond"`
			Then any `json:"then"`
			Else any `json:"else"`
		}
		l.Decode(l.name, argument, &branches)
		return pipeline.Choose(pipeline.Concat(l.words(branches.Cond)).Then(func(condition any) (any, error) {
			truth, known := pipeline.Truth(pipeline.Text(condition))
			if !known && pipeline.Text(condition) != "" {
				return nil, fmt.Errorf("the condition %s is neither true nor false; give one of those", pipeline.Excerpt(condition))
			}
			return truth, nil
		}), l.words(branches.Then), l.words(branches.Else))
	}
	l.Refusef(l.name, "the placeholder %s is not supported; use inputValue, inputPath, outputPath, concat, if or isPresent", kind)
	return pipeline.Splice()
}

// unlessAbsent leaves out the word of an optional input that has no argument.
func (l commandLine) unlessAbsent(name string, word pipeline.Expr) pipeline.Expr {
	present := pipeline.Apply(func(files []any) (any, error) { return files[0] != nil, nil }, asFile(name))
	return pipeline.Choose(present, word, pipeline.Constant(nil))
}
