package ir

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/trainyard-ml/trainyard/internal/pipeline"
)

// channelPrefix starts the name under which a nested graph gets a value from further out.
const channelPrefix = "pipelinechannel--"

var fieldSelector = regexp.MustCompile(`^parseJson\(string_value\)\["(.*)"\]$`)

func (r *reader) graph(parent *pipeline.Component, source *dag) *pipeline.Graph {
	graph := &pipeline.Graph{Outputs: map[pipeline.Name]pipeline.Expr{}}
	for _, name := range slices.Sorted(maps.Keys(source.Tasks)) {
		graph.Tasks = append(graph.Tasks, r.task(parent, name, source.Tasks[name]))
	}
	for name, output := range source.Outputs.Parameters {
		var choices []pipeline.Expr
		for _, from := range append(output.ValueFromOneof.ParameterSelectors, output.ValueFromParameter) {
			if from != nil {
				choices = append(choices, from.parameter())
			}
		}
		graph.Outputs[pipeline.Parameter(name)] = pipeline.FirstOf(choices...)
	}
	for name, output := range source.Outputs.Artifacts {
		var choices []pipeline.Expr
		for _, from := range output.ArtifactSelectors {
			choices = append(choices, from.artifact())
		}
		graph.Outputs[pipeline.File(name)] = pipeline.FirstOf(choices...)
	}
	return graph
}

func (s selector) producer() string { return cmp.Or(s.ProducerTask, s.ProducerSubtask) }

func (s selector) parameter() pipeline.Expr {
	return pipeline.Output(s.producer(), pipeline.Parameter(s.OutputParameterKey))
}

func (s selector) artifact() pipeline.Expr {
	return pipeline.Output(s.producer(), pipeline.File(s.OutputArtifactKey))
}

func (r *reader) task(parent *pipeline.Component, name string, source task) *pipeline.Task {
	t := &pipeline.Task{
		Name: name, Component: r.components[source.ComponentRef.Name], After: source.DependentTasks, Arguments: map[pipeline.Name]pipeline.Expr{},
		Cache: pipeline.Cache{Enabled: source.CachingOptions.EnableCache, Key: source.CachingOptions.CacheKey}, Retry: r.retry(name, source),
	}
	if source.TaskInfo.Name != name {
		t.Title = source.TaskInfo.Name
	}
	if t.Component == nil {
		r.Refusef(name, "its component %q is not in the pipeline; compile the pipeline again", source.ComponentRef.Name)
	}
	r.arguments(t, source)
	for _, setting := range r.platform.DeploymentSpec.Executors[r.Components[source.ComponentRef.Name].ExecutorLabel].sources() {
		t.Arguments[pipeline.Parameter(setting.input)] = r.setting(parent, t, *setting)
	}
	if loop := source.ParameterIterator; loop != nil {
		t.Limit, t.Items = int(source.IteratorPolicy.ParallelismLimit), r.argumentOf(t, loop.Items.InputParameter, loop.Items.Raw == "")
		if loop.Items.Raw != "" {
			items, err := pipeline.List.Convert(loop.Items.Raw)
			if t.Items = r.constant(t, items); err != nil {
				r.Refusef(name, "its items: %v", err)
			}
		}
		item := pipeline.Read(pipeline.Ref{From: pipeline.FromItem})
		t.Arguments[pipeline.Parameter(loop.ItemInput)] = item
		for name := range t.Arguments { // for an item's field in an f-string, kfp names a source that does not exist
			if field, found := strings.CutPrefix(name.Text, loop.ItemInput+"-subvar-"); found {
				t.Arguments[name] = item.Field(field)
			}
		}
	}
	if source.TriggerPolicy.Condition != "" {
		t.When = r.condition(t, source.TriggerPolicy.Condition)
	}
	switch strategy := source.TriggerPolicy.Strategy; strategy {
	case "ALL_UPSTREAM_TASKS_COMPLETED":
		t.Always, t.Handler = true, slices.ContainsFunc(t.After, func(other string) bool { return strings.HasPrefix(other, "exit-handler-") })
	case "", "TRIGGER_STRATEGY_UNSPECIFIED", "ALL_UPSTREAM_TASKS_SUCCEEDED":
	default:
		r.Refusef(name, "there is no trigger strategy %q; compile the pipeline again", strategy)
	}
	return t
}

func (r *reader) arguments(t *pipeline.Task, source task) {
	// Constants come second, as an f-string's placeholders name the task's other arguments.
	for _, constants := range []bool{false, true} {
		for _, name := range slices.Sorted(maps.Keys(source.Inputs.Parameters)) {
			if from := source.Inputs.Parameters[name]; from != nil && (from.RuntimeValue != nil) == constants {
				t.Arguments[pipeline.Parameter(name)] = r.parameter(t, *from)
			}
		}
	}
	for name, from := range source.Inputs.Artifacts {
		if t.Arguments[pipeline.File(name)] = pipeline.Input(pipeline.File(from.ComponentInputArtifact)); from.TaskOutputArtifact != nil {
			t.Arguments[pipeline.File(name)] = from.TaskOutputArtifact.artifact()
		}
	}
}

func (r *reader) argumentOf(t *pipeline.Task, name string, needed bool) pipeline.Expr {
	argument := t.Arguments[pipeline.Parameter(name)]
	if !argument.IsSet() && needed {
		r.Refusef(t.Name, "it uses %q, which is none of its arguments; compile the pipeline again", name)
	}
	return argument
}

func (r *reader) parameter(t *pipeline.Task, from parameterSource) pipeline.Expr {
	var value pipeline.Expr
	switch {
	case from.RuntimeValue != nil && from.RuntimeValue.RuntimeParameter != "":
		value = pipeline.Input(pipeline.Parameter(from.RuntimeValue.RuntimeParameter))
	case from.RuntimeValue != nil:
		value = r.constant(t, from.RuntimeValue.Constant)
	case from.TaskOutputParameter != nil:
		value = from.TaskOutputParameter.parameter()
	case from.TaskFinalStatus != nil:
		value = pipeline.Read(pipeline.Ref{From: pipeline.FromStatus, Task: from.TaskFinalStatus.producer()})
	default:
		value = pipeline.Input(pipeline.Parameter(from.ComponentInputParameter))
	}
	if from.ParameterExpressionSelector == "" {
		return value
	}
	field := fieldSelector.FindStringSubmatch(from.ParameterExpressionSelector)
	if field == nil {
		r.Refusef(t.Name, "the selector %s is not supported; select one field, as kfp does for item.field", pipeline.Excerpt(from.ParameterExpressionSelector))
		return value
	}
	return value.Field(field[1])
}

// setting is parameter for the platform spec, where older SDKs name the pipeline's parameter from inside any graph.
func (r *reader) setting(parent *pipeline.Component, t *pipeline.Task, from parameterSource) pipeline.Expr {
	has := func(name string) bool { _, found := parent.Inputs[pipeline.Parameter(name)]; return found }
	if name := from.ComponentInputParameter; name != "" && !has(name) {
		if !has(channelPrefix + name) {
			return pipeline.Read(pipeline.Ref{From: pipeline.FromRunParameter, Name: pipeline.Parameter(name)})
		}
		from.ComponentInputParameter = channelPrefix + name
	}
	return r.parameter(t, from)
}

// constant resolves the placeholders that kfp puts in a constant. Any other is the user's own text.
func (r *reader) constant(t *pipeline.Task, value any) pipeline.Expr {
	return pipeline.Tree(value, func(text string, _ []string) pipeline.Expr {
		return interpolate(text, false, func(ref placeholderRef) pipeline.Expr {
			if ref.kind == "inputs.parameters" && ref.field == "" {
				return r.argumentOf(t, ref.name, strings.HasPrefix(ref.name, channelPrefix))
			}
			return ref.variable()
		})
	})
}

func (r *reader) retry(name string, source task) *pipeline.Retry {
	policy := source.RetryPolicy
	if policy == nil {
		return nil
	}
	duration := func(text string) time.Duration {
		parsed, err := time.ParseDuration(text)
		if err != nil || parsed < 0 {
			r.Refusef(name, "its retry policy has the duration %q; write it like 30s", text)
		}
		return parsed
	}
	return &pipeline.Retry{
		Limit: int(policy.MaxRetryCount), Factor: cmp.Or(policy.BackoffFactor, 2), OnlyLost: strings.HasSuffix(policy.Policy, "_ERROR"),
		Delay: duration(cmp.Or(policy.BackoffDuration, "0s")), MaxDelay: duration(cmp.Or(policy.BackoffMaxDuration, "1h")),
	}
}
