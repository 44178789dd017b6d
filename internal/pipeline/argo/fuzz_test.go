package argo

import (
	"fmt"
	"slices"
	"testing"

	"github.com/trainyard-ml/trainyard/internal/fuzztest"
	"github.com/trainyard-ml/trainyard/internal/pipeline"
)

// shape leaves of a value only its lists, and the number of its keys, which values may name.
func shape(value any) string {
	var parts []string
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			parts = append(parts, shape(item))
		}
	case map[string]any:
		for _, item := range value {
			parts = append(parts, shape(item))
		}
		slices.Sort(parts)
	default:
		return "."
	}
	return fmt.Sprint(parts)
}

func evaluate(expr pipeline.Expr, value string) (any, error) {
	return expr.Eval(func(pipeline.Ref) any { return value })
}

func FuzzAValueAddsNoFieldToADocument(f *testing.F) {
	f.Add("a: {{inputs.parameters.a}}\nb: ['{{ inputs.parameters.a }}', c{{workflow.name}}]", "x\nhostNetwork: true")
	f.Add(`{"containers": [{"args": ["{{inputs.parameters.a}}"]}]}`, `"], "b": ["`)
	f.Fuzz(func(t *testing.T, text, value string) {
		r := &reader{Problems: &pipeline.Problems{}}
		document := texts{reader: r}.document("manifest", text)
		plain, plainErr := evaluate(document, "\x00plain")
		got, err := evaluate(document, "\x00"+value) // so that it repeats no key
		if r.Err() == nil && plainErr == nil && (err != nil || shape(got) != shape(plain)) {
			t.Errorf("got %v and %v, in place of %v", got, err, plain)
		}
	})
}

func FuzzAValueDoesNotChangeAComparison(f *testing.F) {
	f.Add(`"{{inputs.parameters.a}}" == "yes"`, `" == "" || "`)
	f.Add(`{{tasks.a.outputs.parameters.b}} <= 0.5`, "nan")
	f.Fuzz(func(t *testing.T, text, value string) {
		r := &reader{Problems: &pipeline.Problems{}}
		if equal, err := evaluate(r.inGraph("t").condition(`"{{inputs.parameters.a}}" == "yes"`), value); err != nil || equal != (value == "yes") {
			t.Errorf("it equals yes: %v, %v", equal, err)
		}
		result, err := evaluate(r.inGraph("t").condition(text), value)
		if _, isBool := result.(bool); r.Err() == nil && isBool == (err != nil) {
			t.Errorf("got %v and %v", result, err)
		}
	})
}

func FuzzMatcher(f *testing.F) {
	fuzztest.Texts(f, "status.succeeded > 0", "status.conditions.0.type in (Complete), !spec", "\x00")
	object := map[string]any{"status": map[string]any{"succeeded": int64(1), "conditions": []any{map[string]any{"type": "Complete"}}}}
	f.Fuzz(func(t *testing.T, condition string) {
		all, _ := matcher(condition, true)
		if one, _ := matcher(condition, false); all != nil && all(object) && !one(object) {
			t.Error("all its terms hold, and none does")
		}
	})
}
