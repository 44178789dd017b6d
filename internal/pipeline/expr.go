package pipeline

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Origin is where an expression reads from.
type Origin int

// The origins.
const (
	// FromInput is an input of the component that the expression is in.
	FromInput Origin = iota
	// FromOutput is an output of another task of its graph, and FromStatus that task's FinalStatus.
	FromOutput
	FromStatus
	FromItem
	FromRunParameter
	FromVariable
)

// The variables.
const (
	RunName      = "run name"
	RunTitle     = "run title"
	RunUID       = "run UID"
	RunNamespace = "run namespace"
	// CreatedAt and ScheduledAt are in RFC 3339.
	CreatedAt   = "creation time"
	ScheduledAt = "scheduled time"
	// RunStatus and RunFailures are for OnExit. The second is a []Step.
	RunStatus   = "run status"
	RunFailures = "run failures"
	TaskName    = "task name"
	TaskUID     = "task UID"
	PodName     = "pod name"
	Attempt     = "attempt"
	// WorkspacePath is where a step finds the run's workspace.
	WorkspacePath = "workspace"
	// AsProcess is true if steps run outside containers, where no path but their own folder can be made.
	AsProcess = "as process"
)

// Ref is something that an expression reads.
type Ref struct {
	From Origin
	Task string
	Name Name
}

// Scope gives what a Ref stands for, or nil if that is absent. An artifact is a []Artifact.
type Scope func(Ref) any

// Expr computes a value. Formats parse their placeholders into one when the file
// is read, so that a value is never searched for placeholders. The zero Expr is unset.
type Expr struct {
	Reads []Ref
	eval  func(Scope) (any, error)
	// direct says that it is its one Ref, unchanged.
	direct bool
}

// IsSet is false for the zero Expr.
func (e Expr) IsSet() bool { return e.eval != nil }

// Eval computes the value, which is nil if it is absent or the expression is unset.
func (e Expr) Eval(scope Scope) (any, error) {
	if e.eval == nil {
		return nil, nil
	}
	return e.eval(scope)
}

// Constant gives a value.
func Constant(value any) Expr { return Expr{eval: func(Scope) (any, error) { return value, nil }} }

// Read gives what a Ref stands for.
func Read(ref Ref) Expr {
	return Expr{Reads: []Ref{ref}, direct: true, eval: func(scope Scope) (any, error) { return scope(ref), nil }}
}

// Input reads an input.
func Input(name Name) Expr { return Read(Ref{From: FromInput, Name: name}) }

// Output reads another task's output.
func Output(task string, name Name) Expr { return Read(Ref{From: FromOutput, Task: task, Name: name}) }

// Variable reads a variable.
func Variable(name string) Expr { return Read(Ref{From: FromVariable, Name: Parameter(name)}) }

// Compute gives the result of a function that reads no more than some other expressions do.
func Compute(eval func(Scope) (any, error), parts ...Expr) Expr {
	e := Expr{eval: eval}
	for _, part := range parts {
		e.Reads = append(e.Reads, part.Reads...)
	}
	return e
}

// Apply gives the result of a function of some values.
func Apply(function func(values []any) (any, error), parts ...Expr) Expr {
	return Compute(func(scope Scope) (_ any, err error) {
		values := make([]any, len(parts))
		for i, part := range parts {
			if values[i], err = part.Eval(scope); err != nil {
				return nil, err
			}
		}
		return function(values)
	}, parts...)
}

// Then gives a function of the value, unless that is absent.
func (e Expr) Then(function func(any) (any, error)) Expr {
	return Apply(func(values []any) (any, error) {
		if values[0] == nil {
			return nil, nil
		}
		return function(values[0])
	}, e)
}

// Required fails if the value is absent.
func (e Expr) Required(what string) Expr {
	return Apply(func(values []any) (any, error) {
		if values[0] == nil {
			return nil, fmt.Errorf("%s has no value, as when its task was skipped; put this task under the same condition", what)
		}
		return values[0], nil
	}, e)
}

// Verbatim gives the value as text in which Kubernetes expands no $(NAME).
func (e Expr) Verbatim() Expr {
	return e.Then(func(value any) (any, error) { return verbatim(doubleDollars(Text(value))), nil })
}

// verbatim is text whose dollar signs are doubled.
type verbatim string

// Field gives a field of an object, which may be JSON text.
func (e Expr) Field(key string) Expr {
	return e.Then(func(value any) (any, error) {
		object, err := Struct.Convert(value)
		if err != nil {
			return nil, fmt.Errorf("cannot take the field %q: %w", key, err)
		}
		field, found := object.(map[string]any)[key]
		if !found {
			return nil, fmt.Errorf("%s has no field %q; give every item the fields that are used", Excerpt(value), key)
		}
		return field, nil
	})
}

// FirstOf gives the first value that is present.
func FirstOf(parts ...Expr) Expr {
	return Apply(func(values []any) (any, error) {
		if i := slices.IndexFunc(values, func(value any) bool { return value != nil }); i >= 0 {
			return values[i], nil
		}
		return nil, nil
	}, parts...)
}

// Join gives the values as one text.
func Join(parts ...Expr) Expr {
	return Apply(func(values []any) (any, error) { return JoinTexts(values), nil }, parts...)
}

// JoinTexts joins values, and keeps the text before a Verbatim one from forming a $(NAME) with it.
// Within a shell's $(command), which Kubernetes leaves as it is, the value's dollar signs would also stay doubled.
func JoinTexts(values []any) string {
	var text []byte
	settled, inCommand := 0, false // no $ is open before settled
	for _, value := range values {
		part := Text(value)
		if _, isVerbatim := value.(verbatim); isVerbatim {
			settled += openDollar(text[settled:])
			if open := string(text[settled:]); open == "$" || open == "$(" || open != "" && strings.ContainsAny(part, "$)") {
				text = append(text[:settled], doubleDollars(open)...)
				settled, inCommand = len(text), len(open) > len("$(")
			}
		} else if inCommand {
			inside, _, closed := strings.Cut(part, ")")
			part, inCommand = doubleDollars(inside)+part[len(inside):], !closed
		}
		text = append(text, part...)
	}
	return string(text)
}

// openDollar finds the $, or the $( without its ), that Kubernetes would read together with what follows a text. Without one it gives the text's length.
func openDollar(text []byte) int {
	for i := 0; i < len(text); i++ {
		switch {
		case text[i] != '$':
		case i+1 == len(text):
			return i
		case text[i+1] == '(':
			length := bytes.IndexByte(text[i:], ')')
			if length < 0 {
				return i
			}
			i += length
		default:
			i++
		}
	}
	return len(text)
}

func doubleDollars(text string) string { return strings.ReplaceAll(text, "$", "$$") }

// Tree gives a JSON value in which each string, keys too, is replaced by what parse makes of it.
// The path holds the keys that lead to the string.
func Tree(value any, parse func(text string, path []string) Expr, path ...string) Expr {
	var parts []Expr
	switch value := value.(type) {
	case string:
		return parse(value, path)
	case []any:
		for _, item := range value {
			parts = append(parts, Tree(item, parse, path...))
		}
		return Apply(func(items []any) (any, error) { return items, nil }, parts...)
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			parts = append(parts, parse(key, nil), Tree(value[key], parse, append(slices.Clip(path), key)...))
		}
		return Apply(func(pairs []any) (any, error) {
			object := make(map[string]any, len(pairs)/2)
			for pair := range slices.Chunk(pairs, 2) {
				object[Text(pair[0])] = pair[1]
			}
			return object, nil
		}, parts...)
	}
	return Constant(value)
}
