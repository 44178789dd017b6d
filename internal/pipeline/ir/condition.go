package ir

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/google/cel-go/cel"

	"github.com/trainyard-ml/trainyard/internal/pipeline"
)

// maxCost bounds a condition's work, in CEL's units. One comparison costs under ten.
const maxCost = 100_000

var (
	conditionInput = regexp.MustCompile(`inputs\.parameter_values\[['"]([^'"]+)['"]\]`)
	environment    = sync.OnceValues(func() (*cel.Env, error) {
		return cel.NewEnv(cel.Variable("inputs", cel.DynType), cel.CrossTypeNumericComparisons(true))
	})
)

// condition compiles CEL over a task's own arguments.
func (r *reader) condition(t *pipeline.Task, text string) pipeline.Expr {
	program, err := compile(text)
	if err != nil {
		cause, _, _ := strings.Cut(err.Error(), "\n")
		r.Refusef(t.Name, "its condition %s cannot be read: %s; compare with a text that has no quotes in it", pipeline.Excerpt(text), cause)
		return pipeline.Expr{}
	}
	var names []string
	var arguments []pipeline.Expr
	for _, match := range conditionInput.FindAllStringSubmatch(text, -1) {
		names, arguments = append(names, match[1]), append(arguments, r.argumentOf(t, match[1], true))
	}
	return pipeline.Apply(func(values []any) (any, error) {
		named := map[string]any{}
		for i, name := range names {
			named[name] = pipeline.Plain(values[i])
			if number, is := pipeline.NotFinite(values[i]); is && !strings.Contains(text, pipeline.Text(values[i])) {
				named[name] = number
			}
		}
		result, _, err := program.Eval(map[string]any{"inputs": map[string]any{"parameter_values": named}})
		if absent := slices.Index(values, nil); err != nil && absent >= 0 {
			return nil, fmt.Errorf("%s has no value to compare; give it one, or a default", strings.TrimPrefix(names[absent], channelPrefix))
		} else if err != nil && slices.ContainsFunc(values, func(value any) bool { return value == "NaN" }) {
			return false, nil // CEL refuses to order it, where Python finds it neither more nor less
		} else if err != nil {
			return nil, fmt.Errorf("%w, with the values %s; compare values of one type", err, pipeline.Excerpt(values))
		}
		holds, isBool := result.Value().(bool)
		if !isBool {
			return nil, fmt.Errorf("it gives %v; make it a comparison", result)
		}
		return holds, nil
	}, arguments...)
}

func compile(text string) (cel.Program, error) {
	env, err := environment()
	if err != nil {
		return nil, err
	}
	tree, issues := env.Compile(text)
	if issues.Err() != nil {
		return nil, issues.Err()
	}
	return env.Program(tree, cel.CostLimit(maxCost))
}
