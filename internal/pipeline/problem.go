package pipeline

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	kjson "sigs.k8s.io/json"
)

const maxProblems = 100

// ErrUnknownField is how Decode fails on a field that its target lacks.
var ErrUnknownField = errors.New("there is no field")

// Problem is something wrong with a pipeline. What follows the first "; " of its text is the fix.
type Problem struct {
	// Task is the task, template or component that it is about, if any.
	Task, Text string
	Warning    bool
}

func (p Problem) Error() string {
	if p.Task == "" {
		return p.Text
	}
	return p.Task + ": " + p.Text
}

// Problems collects what is wrong with a pipeline.
type Problems []Problem

// Refusef adds an error.
func (p *Problems) Refusef(task, format string, args ...any) {
	p.add(Problem{Task: task, Text: fmt.Sprintf(format, args...)})
}

// Warnf adds a warning.
func (p *Problems) Warnf(task, format string, args ...any) {
	p.add(Problem{Task: task, Text: fmt.Sprintf(format, args...), Warning: true})
}

func (p *Problems) add(problem Problem) {
	if !slices.Contains(*p, problem) && (len(*p) < maxProblems || !problem.Warning && p.Err() == nil) {
		*p = append(*p, problem)
	}
}

// Err joins the errors, and is nil if there are only warnings.
func (p Problems) Err() error {
	var errs []error
	for _, problem := range p {
		if !problem.Warning {
			errs = append(errs, problem)
		}
	}
	return errors.Join(errs...)
}

// Decode fills a target from a JSON value. It refuses each field that the target lacks, and reports whether it could read the rest.
func (p *Problems) Decode(task string, value, target any) bool {
	unknown, err := decode(value, target, true)
	if err != nil {
		p.Refusef(task, "%v", err)
	}
	for _, field := range unknown {
		p.Refusef(task, "%s is not supported; correct its name, or take it out", field)
	}
	return err == nil
}

// Decode fills a target from a JSON value, and fails on a field that the target lacks.
func Decode(value, target any) error {
	unknown, err := decode(value, target, false)
	if err == nil && len(unknown) > 0 {
		return fmt.Errorf("%w %s; correct its name, or take it out", ErrUnknownField, unknown[0])
	}
	return err
}

// decode takes spelled to keep the numbers in fields of any type as json.Number, which Kubernetes' helpers do not read.
func decode(value, target any, spelled bool) (unknown []string, err error) {
	data, err := json.Marshal(value)
	var strict []error
	if err == nil {
		strict, err = kjson.UnmarshalStrict(data, target, kjson.DisallowUnknownFields)
	}
	if err == nil && spelled {
		err = Unmarshal(data, target)
	}
	if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return nil, fmt.Errorf("%s cannot be of type %s; correct it", strings.TrimSpace("the field "+mistyped.Field), mistyped.Value)
	} else if err != nil {
		return nil, fmt.Errorf("a value cannot be read: %w; correct it", err)
	}
	for _, fault := range strict {
		if field, ok := errors.AsType[kjson.FieldError](fault); ok {
			unknown = append(unknown, field.FieldPath())
		}
	}
	return unknown, nil
}
