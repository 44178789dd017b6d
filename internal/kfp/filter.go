package kfp

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/trainyard-ml/trainyard/internal/pipeline"
	"github.com/trainyard-ml/trainyard/internal/refusal"
)

// operations are by the numbers that the client sends. Their names are accepted too.
var operations = map[string]string{
	"1": "EQUALS", "2": "NOT_EQUALS", "3": "GREATER_THAN", "5": "GREATER_THAN_EQUALS", "6": "LESS_THAN", "7": "LESS_THAN_EQUALS", "8": "IN", "9": "IS_SUBSTRING",
}

var comparisons = map[string]func(have, want string) bool{
	"EQUALS":              func(have, want string) bool { return have == want },
	"IN":                  func(have, want string) bool { return have == want },
	"NOT_EQUALS":          func(have, want string) bool { return have != want },
	"GREATER_THAN":        func(have, want string) bool { return have > want },
	"GREATER_THAN_EQUALS": func(have, want string) bool { return have >= want },
	"LESS_THAN":           func(have, want string) bool { return have < want },
	"LESS_THAN_EQUALS":    func(have, want string) bool { return have <= want },
	"IS_SUBSTRING":        func(have, want string) bool { return strings.Contains(strings.ToLower(have), strings.ToLower(want)) },
}

func (f fields) readFilter(text string) (func(doc) bool, error) {
	if plain, err := url.QueryUnescape(text); err == nil && strings.HasPrefix(text, "%") { // Kubeflow takes it escaped twice too
		text = plain
	}
	var whole any
	var filter struct {
		Predicates []map[string]any `json:"predicates"`
	}
	if err := cmp.Or(pipeline.Unmarshal([]byte(cmp.Or(text, "{}")), &whole), pipeline.Decode(whole, &filter)); err != nil {
		return nil, refusal.Invalidf(`the filter cannot be read (%v); write it like {"predicates": [{"key": "name", "operation": "EQUALS", "string_value": "a"}]}`, err)
	}
	tests := make([]func(doc) bool, len(filter.Predicates))
	for i, predicate := range filter.Predicates {
		var err error
		if tests[i], err = f.readPredicate(predicate); err != nil {
			return nil, err
		}
	}
	return func(item doc) bool {
		return !slices.ContainsFunc(tests, func(test func(doc) bool) bool { return !test(item) })
	}, nil
}

func (f fields) readPredicate(predicate map[string]any) (func(doc) bool, error) {
	key, err := f.resolve(pipeline.Text(predicate["key"]))
	if err != nil {
		return nil, err
	}
	var operation string
	var values []any
	given := 0
	for name, value := range predicate {
		switch strings.ToLower(strings.ReplaceAll(name, "_", "")) {
		case "key":
		case "op", "operation":
			operation = cmp.Or(operations[pipeline.Text(value)], pipeline.Text(value))
		case "stringvalue", "intvalue", "longvalue", "timestampvalue":
			values, given = []any{value}, given+1
		case "stringvalues", "intvalues", "longvalues":
			holder, _ := value.(map[string]any)
			values, _ = holder["values"].([]any)
			given++
		default:
			return nil, refusal.Invalidf("a filter's predicate has no field %.100q; correct its name, or take it out", name)
		}
	}
	holds := comparisons[operation]
	if holds == nil {
		return nil, refusal.Invalidf("%.100q is no operation of a filter; use one of: %s", operation, strings.Join(slices.Sorted(maps.Keys(comparisons)), ", "))
	} else if given != 1 || values == nil || operation != "IN" && len(values) != 1 {
		return nil, refusal.Invalidf(`the predicate on %s needs one string_value or timestamp_value or, for IN, string_values like {"values": ["a"]}`, key)
	}
	wanted := make([]string, len(values))
	for i, value := range values {
		wanted[i] = pipeline.Text(value)
		if key == "state" {
			wanted[i] = strings.ToUpper(wanted[i])
		} else if f.isTime(key) {
			if wanted[i], err = readTime(wanted[i]); err != nil {
				return nil, refusal.Invalidf("the predicate on %s: %v", key, err)
			}
		}
	}
	return func(item doc) bool {
		if at, isTime := item[key].(time.Time); isTime && at.IsZero() { // an unfinished run has not finished before anything
			return operation == "NOT_EQUALS"
		}
		have := sortable(item[key])
		return slices.ContainsFunc(wanted, func(want string) bool { return holds(have, want) })
	}, nil
}

func readTime(text string) (string, error) {
	if seconds, err := strconv.ParseInt(text, 10, 64); err == nil {
		return sortable(time.Unix(seconds, 0)), nil
	}
	at, err := time.Parse(time.RFC3339Nano, text)
	if err != nil {
		return "", fmt.Errorf("%.100q is no time; write it like 2030-01-31T08:00:00Z", text)
	}
	return sortable(at), nil
}
