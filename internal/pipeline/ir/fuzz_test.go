package ir

import (
	"testing"

	"github.com/trainyard-ml/trainyard/internal/pipeline"
)

func FuzzInterpolate(f *testing.F) {
	f.Add(`a {{$.inputs.parameters['n']}} {{$}} {{$.outputs.artifacts["b"].metadata['c']}} {{`, "{{$.pipeline_job_name}}")
	f.Fuzz(func(t *testing.T, text, value string) {
		got, err := interpolate(text, false, func(placeholderRef) pipeline.Expr { return pipeline.Constant(value) }).Eval(nil)
		if want := placeholder.ReplaceAllLiteralString(text, value); err != nil || got != want {
			t.Errorf("got %q and %v, want %q", got, err, want)
		}
		if got, err := interpolate(text, true, func(placeholderRef) pipeline.Expr { return pipeline.Expr{} }).Eval(nil); err != nil || got != text {
			t.Errorf("with no placeholder known it is %q, %v", got, err)
		}
	})
}

func FuzzCondition(f *testing.F) {
	f.Add("inputs.parameter_values['a'] == 'yes'", `"yes"`)
	f.Add("!(int(inputs.parameter_values['a']) >= 3) && inputs.parameter_values['a'] != 1.5", "2")
	f.Fuzz(func(t *testing.T, text, given string) {
		var value any
		r := &reader{Problems: &pipeline.Problems{}}
		task := &pipeline.Task{Name: "t", Arguments: map[pipeline.Name]pipeline.Expr{pipeline.Parameter("a"): pipeline.Input(pipeline.Parameter("a"))}}
		if condition := r.condition(task, text); r.Err() == nil && pipeline.Unmarshal([]byte(given), &value) == nil {
			result, err := condition.Eval(func(pipeline.Ref) any { return value })
			if _, isBool := result.(bool); isBool == (err != nil) {
				t.Errorf("got %v and %v", result, err)
			}
		}
	})
}
