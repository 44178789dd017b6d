package argo

import (
	"cmp"
	"strconv"
	"time"

	"github.com/trainyard-ml/trainyard/internal/pipeline"
)

type dag struct {
	Tasks []dagTask `json:"tasks"`
}

type dagTask struct {
	Name         string   `json:"name"`
	Template     string   `json:"template"`
	Dependencies []string `json:"dependencies"`
	Arguments    ports    `json:"arguments"`
	When         string   `json:"when"`
	WithItems    []any    `json:"withItems"`
	WithParam    string   `json:"withParam"`
}

type retryStrategy struct {
	Limit       any    `json:"limit"`
	RetryPolicy string `json:"retryPolicy"`
	Backoff     struct {
		Duration    any `json:"duration"`
		Factor      any `json:"factor"`
		MaxDuration any `json:"maxDuration"`
	} `json:"backoff"`
}

func (r *reader) graph(t *template) *pipeline.Graph {
	graph, text := &pipeline.Graph{Outputs: map[pipeline.Name]pipeline.Expr{}}, r.inGraph(t.Name)
	if !r.isLoopBody(t.Name) {
		graph.Parallelism = t.Parallelism
	}
	for _, task := range t.DAG.Tasks {
		graph.Tasks = append(graph.Tasks, r.task(task))
	}
	for _, output := range t.Outputs.Parameters {
		graph.Outputs[pipeline.Parameter(output.Name)] = pipeline.FirstOf(
			text.value(cmp.Or(output.ValueFrom.Parameter, pipeline.Text(output.Value))), pipeline.Constant(output.ValueFrom.Default))
	}
	for _, output := range t.Outputs.Artifacts {
		graph.Outputs[pipeline.File(output.Name)] = text.artifact(output)
	}
	return graph
}

// isLoopBody finds the templates on which kfp puts the limit that was meant for their loop.
func (r *reader) isLoopBody(name string) bool {
	for _, t := range r.templates {
		for _, task := range cmp.Or(t.DAG, &dag{}).Tasks {
			if task.Template == name && (task.WithItems != nil || task.WithParam != "") {
				return true
			}
		}
	}
	return false
}

func (r *reader) task(source dagTask) *pipeline.Task {
	task := &pipeline.Task{Name: source.Name, Component: r.components[source.Template], After: source.Dependencies, Arguments: map[pipeline.Name]pipeline.Expr{}}
	t, text := r.templates[source.Template], r.inGraph(source.Name)
	if t == nil {
		r.Refusef(source.Name, "its template %q is not in the workflow; correct the name, or compile the pipeline again", source.Template)
		return task
	}
	for _, argument := range source.Arguments.Parameters {
		task.Arguments[pipeline.Parameter(argument.Name)] = text.value(pipeline.Text(argument.Value))
	}
	for _, argument := range source.Arguments.Artifacts {
		task.Arguments[pipeline.File(argument.Name)] = text.artifact(argument)
	}
	if source.When != "" {
		task.When = text.condition(source.When)
	}
	task.Limit = t.Parallelism
	if source.WithParam != "" {
		task.Items = text.value(source.WithParam)
	} else if source.WithItems != nil {
		task.Items = pipeline.Tree(source.WithItems, func(item string, _ []string) pipeline.Expr { return text.value(item) })
	}
	task.Title, task.Cache.Enabled = t.Metadata.Annotations[kfpPrefix+"task_display_name"], t.Metadata.Labels[kfpPrefix+"enable_caching"] != "false"
	if staleness := t.Metadata.Annotations[kfpPrefix+"max_cache_staleness"]; staleness != "" {
		var err error
		if task.Cache.MaxAge, err = pipeline.ParseStaleness(staleness); err != nil {
			r.Refusef(source.Name, "max_cache_staleness: %v", err)
		}
	}
	return task
}

func (r *reader) retry(t *template) *pipeline.Retry {
	strategy := t.RetryStrategy
	if strategy == nil {
		return nil
	}
	const endless = 1000
	retry := &pipeline.Retry{
		Limit: int(r.number(t, "retryStrategy.limit", strategy.Limit, endless)), Factor: r.number(t, "backoff.factor", strategy.Backoff.Factor, 1),
		Delay: r.duration(t, "backoff.duration", strategy.Backoff.Duration), Within: r.duration(t, "backoff.maxDuration", strategy.Backoff.MaxDuration),
	}
	switch strategy.RetryPolicy {
	case "", "Always", "OnFailure":
	case "OnError", "OnTransientError":
		retry.OnlyLost = true
	default:
		r.Refusef(t.Name, "there is no retryPolicy %q; use Always, OnFailure, OnError or OnTransientError", strategy.RetryPolicy)
	}
	return retry
}

func (r *reader) number(t *template, field string, value any, otherwise float64) float64 {
	if value == nil {
		return otherwise
	}
	const most = 1e9
	number, err := strconv.ParseFloat(pipeline.Text(value), 64)
	if inRange := number >= 0 && number <= most; err != nil || !inRange {
		r.Refusef(t.Name, "%s is %s; give a number from 0 to %d", field, pipeline.Excerpt(value), int(most))
	}
	return number
}

// duration reads a number of seconds, or a time with its unit.
func (r *reader) duration(t *template, field string, value any) time.Duration {
	if duration, err := time.ParseDuration(pipeline.Text(value)); err == nil && duration >= 0 {
		return duration
	}
	return time.Duration(r.number(t, field, value, 0) * float64(time.Second))
}
