package pipeline

import (
	"regexp"
	"slices"
	"strings"
)

// Splice gives the words of a command line. A part that is a list adds all of its own, and an absent one none.
func Splice(parts ...Expr) Expr {
	return Apply(func(values []any) (any, error) {
		words := []any{}
		for _, value := range values {
			if list, isList := value.([]any); isList {
				words = append(words, list...)
			} else if value != nil {
				words = append(words, value)
			}
		}
		return words, nil
	}, parts...)
}

// SpliceEach is Splice of what parse makes of each item.
func SpliceEach[T any](items []T, parse func(T) Expr) Expr {
	parts := make([]Expr, len(items))
	for i, item := range items {
		parts[i] = parse(item)
	}
	return Splice(parts...)
}

// Concat makes one word of those that Splice gave.
func Concat(words Expr) Expr {
	return words.Then(func(list any) (any, error) {
		if slices.ContainsFunc(list.([]any), func(word any) bool { _, is := word.(verbatim); return is }) {
			return verbatim(JoinTexts(list.([]any))), nil
		}
		return JoinTexts(list.([]any)), nil
	})
}

// Choose computes only the branch that a bool picks.
func Choose(condition, then, otherwise Expr) Expr {
	return Compute(func(scope Scope) (any, error) {
		value, err := condition.Eval(scope)
		if err != nil {
			return nil, err
		} else if holds, _ := value.(bool); holds {
			return then.Eval(scope)
		}
		return otherwise.Eval(scope)
	}, condition, then, otherwise)
}

// Words converts what Splice gave.
func Words(list any) (words []string) {
	for _, word := range list.([]any) {
		words = append(words, Text(word))
	}
	return words
}

// IsExpanded reports whether Kubernetes expands $(NAME) in the field at a path.
func IsExpanded(path []string) bool {
	last := strings.Join(path[max(len(path)-2, 0):], ".")
	return last == "env.value" || slices.Contains([]string{"command", "args"}, last[strings.IndexByte(last, '.')+1:]) && !strings.HasPrefix(last, "exec.")
}

// IsCount reports whether the field at a path takes only a number, though a placeholder there has to be text.
func IsCount(path []string) bool {
	isMap := len(path) > 1 && slices.Contains([]string{"labels", "annotations", "data", "stringData", "nodeSelector"}, path[len(path)-2])
	return len(path) > 0 && !isMap && countField.MatchString(path[len(path)-1])
}

var countField = regexp.MustCompile(`^(replicas|parallelism|completions|numNodes|backoffLimit|slotsPerWorker|nProcPerNode|maxRestarts|(min|max)Replicas|\w+Seconds|ttlSecondsAfterFinished)$`)
