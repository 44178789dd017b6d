// Package component reads a v1 component.yaml as a pipeline.
package component

import (
	"cmp"
	"maps"
	"slices"

	"github.com/trainyard-ml/trainyard/internal/pipeline"
)

type spec struct {
	Name           string `json:"name"`
	Description    string `json:"description"`
	Metadata       any    `json:"metadata"`
	Version        any    `json:"version"`
	Inputs         []port `json:"inputs"`
	Outputs        []port `json:"outputs"`
	Implementation struct {
		Container *container `json:"container"`
		Graph     *graph     `json:"graph"`
	} `json:"implementation"`
}

type port struct {
	Name        string `json:"name"`
	Type        any    `json:"type"`
	Default     any    `json:"default"`
	Optional    bool   `json:"optional"`
	Description string `json:"description"`
	Annotations any    `json:"annotations"`
}

type graph struct {
	Tasks        map[string]task `json:"tasks"`
	OutputValues map[string]any  `json:"outputValues"`
}

type task struct {
	ComponentRef struct {
		Spec   *spec  `json:"spec"`
		Name   string `json:"name"`
		Digest string `json:"digest"`
		Tag    string `json:"tag"`
		URL    string `json:"url"`
	} `json:"componentRef"`
	Arguments        map[string]any `json:"arguments"`
	Annotations      any            `json:"annotations"`
	ExecutionOptions struct {
		RetryStrategy struct {
			MaxRetries int `json:"maxRetries"`
		} `json:"retryStrategy"`
		CachingStrategy struct {
			MaxCacheStaleness string `json:"maxCacheStaleness"`
		} `json:"cachingStrategy"`
	} `json:"executionOptions"`
}

type reference struct {
	GraphInput *struct {
		InputName string `json:"inputName"`
		Type      any    `json:"type"`
	} `json:"graphInput"`
	TaskOutput *struct {
		TaskID     string `json:"taskId"`
		OutputName string `json:"outputName"`
		Type       any    `json:"type"`
	} `json:"taskOutput"`
}

type reader struct{ *pipeline.Problems }

// Is reports whether a document is a component.
func Is(document map[string]any) bool {
	return document["implementation"] != nil && document["kind"] == nil
}

// Read converts a component. The result is of use only if it adds no error to the problems.
func Read(document map[string]any, problems *pipeline.Problems) *pipeline.Pipeline {
	var source spec
	if !problems.Decode("", document, &source) {
		return nil
	}
	name := taskName(cmp.Or(source.Name, "component"))
	inner := reader{problems}.component(name, &source)
	root := &pipeline.Component{Name: name, Inputs: map[pipeline.Name]pipeline.Port{}, Outputs: inner.Outputs, Graph: &pipeline.Graph{Outputs: map[pipeline.Name]pipeline.Expr{}}}
	only := &pipeline.Task{Name: name, Component: inner, Arguments: map[pipeline.Name]pipeline.Expr{}, Cache: pipeline.Cache{Enabled: true}}
	for _, input := range source.Inputs {
		key, port := pipeline.Parameter(input.Name), input.declare()
		port.Optional, port.Spells = input.Optional, pipeline.TypeOfV1(input.Type)
		root.Inputs[key], only.Arguments[key] = port, pipeline.Input(key)
	}
	for output := range inner.Outputs {
		root.Graph.Outputs[output] = pipeline.Output(name, output)
	}
	root.Graph.Tasks = []*pipeline.Task{only}
	return &pipeline.Pipeline{Name: name, Description: source.Description, Format: pipeline.ComponentV1, Root: root}
}

func taskName(id string) string { return pipeline.Label(id, 63) }

func (p port) declare() pipeline.Port {
	declared := pipeline.Port{Type: pipeline.String, Optional: true, Line: true}
	if p.Default != nil {
		declared.Default = text(p.Default)
	}
	return declared
}

// text writes a constant as kfp 1.8 does.
func text(value any) string {
	if truth, isBool := value.(bool); isBool {
		return map[bool]string{true: "True", false: "False"}[truth]
	}
	return pipeline.Text(value)
}

// component gives each input and output both forms, as its users choose whether they take its text or its file.
func (r reader) component(name string, source *spec) *pipeline.Component {
	c := &pipeline.Component{Name: name, Inputs: map[pipeline.Name]pipeline.Port{}, Outputs: map[pipeline.Name]pipeline.Port{}}
	for _, input := range source.Inputs {
		c.Inputs[pipeline.Parameter(input.Name)], c.Inputs[pipeline.File(input.Name)] = input.declare(), pipeline.Port{Optional: true}
	}
	for _, output := range source.Outputs {
		c.Outputs[pipeline.Parameter(output.Name)], c.Outputs[pipeline.File(output.Name)] = output.declare(), pipeline.Port{}
	}
	switch implementation := source.Implementation; {
	case (implementation.Container == nil) == (implementation.Graph == nil):
		r.Refusef(name, "its implementation needs either container or graph; give one")
	case implementation.Container != nil:
		c.Work = r.container(name, source)
	default:
		c.Graph = r.graph(name, implementation.Graph)
	}
	return c
}

func (r reader) graph(name string, source *graph) *pipeline.Graph {
	g := &pipeline.Graph{Outputs: map[pipeline.Name]pipeline.Expr{}}
	for _, id := range slices.Sorted(maps.Keys(source.Tasks)) {
		g.Tasks = append(g.Tasks, r.task(taskName(id), source.Tasks[id]))
	}
	for output, value := range source.OutputValues {
		r.connect(name, g.Outputs, output, value)
	}
	return g
}

func (r reader) task(name string, source task) *pipeline.Task {
	t := &pipeline.Task{Name: name, Arguments: map[pipeline.Name]pipeline.Expr{}, Cache: pipeline.Cache{Enabled: true}}
	inline := source.ComponentRef.Spec
	if inline == nil {
		r.Refusef(name, "its componentRef has no spec, and nothing is fetched by name or URL; put the component there")
		return t
	}
	t.Component = r.component(name, inline)
	for _, input := range slices.Sorted(maps.Keys(source.Arguments)) {
		if _, found := t.Component.Inputs[pipeline.Parameter(input)]; !found {
			r.Refusef(name, "its component has no input %q; correct the name", input)
		}
		r.connect(name, t.Arguments, input, source.Arguments[input])
	}
	for _, input := range inline.Inputs {
		if _, given := source.Arguments[input.Name]; !given && !input.Optional && input.Default == nil {
			r.Refusef(name, "it has no argument for its input %q; give one, or a default", input.Name)
		}
	}
	options := source.ExecutionOptions
	if t.Retry = (&pipeline.Retry{Limit: options.RetryStrategy.MaxRetries}); options.CachingStrategy.MaxCacheStaleness != "" {
		var err error
		if t.Cache.MaxAge, err = pipeline.ParseStaleness(options.CachingStrategy.MaxCacheStaleness); err != nil {
			r.Refusef(name, "maxCacheStaleness: %v", err)
		}
	}
	return t
}

// connect sets both forms of an argument or a graph's output.
func (r reader) connect(where string, exprs map[pipeline.Name]pipeline.Expr, name string, value any) {
	if _, isReference := value.(map[string]any); !isReference {
		exprs[pipeline.Parameter(name)] = pipeline.Constant(text(value))
		return
	}
	var from reference
	r.Decode(where, value, &from)
	for _, form := range []func(string) pipeline.Name{pipeline.Parameter, pipeline.File} {
		if from.GraphInput != nil {
			exprs[form(name)] = pipeline.Input(form(from.GraphInput.InputName))
		} else if from.TaskOutput != nil {
			exprs[form(name)] = pipeline.Output(taskName(from.TaskOutput.TaskID), form(from.TaskOutput.OutputName))
		}
	}
}
