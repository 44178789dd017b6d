package pipeline

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/trainyard-ml/trainyard/internal/wording"
)

const (
	// Longer inputs and lists of artifacts are cut in a step's record. Each turn of a loop could repeat them.
	displayedLength    = 1000
	displayedArtifacts = 10
	// gRPC's codes, which kfp's final status has.
	codeCancelled, codeUnknown = 1, 2
)

// scope is what the expressions of a task in a frame can read.
func (d *decision) scope(f frame, step Step, task *Task, item any) Scope {
	return func(ref Ref) any {
		switch ref.From {
		case FromInput:
			return f.inputs.Get(ref.Name)
		case FromOutput:
			return d.get(f.child(ref.Task)).Outputs.Get(ref.Name)
		case FromStatus:
			return d.finalStatus(d.get(f.child(ref.Task)), ref.Task)
		case FromItem:
			return item
		case FromRunParameter:
			return d.Inputs.Get(ref.Name)
		}
		return d.variable(ref.Name.Text, step, task)
	}
}

func (d *decision) variable(name string, step Step, task *Task) any {
	switch name {
	case TaskName:
		if task != nil {
			return cmp.Or(task.Title, task.Name)
		}
	case TaskUID:
		return StepUID(Text(d.Variables[RunUID]), step.Name)
	case PodName:
		return ObjectName(Text(d.Variables[RunName]), Text(d.Variables[RunUID]), step)
	case Attempt:
		return int64(step.Attempt)
	case RunStatus:
		if d.body.State == Cancelled {
			return string(Failed)
		}
		return string(cmp.Or(d.body.State, Running))
	case RunFailures:
		all := Steps{}
		maps.Copy(all, d.Steps)
		maps.Copy(all, d.changed)
		return slices.DeleteFunc(all.Sorted(""), func(s Step) bool { return s.State != Failed || s.IsGroup() || s.Within(ExitName) })
	}
	return d.Variables[name]
}

// finalStatus is what kfp's exit tasks are told.
func (d *decision) finalStatus(step Step, task string) map[string]any {
	state, fault := "SUCCEEDED", map[string]any{}
	switch step.State {
	case Failed:
		state, fault = "FAILED", map[string]any{"code": int64(codeUnknown), "message": step.Message}
	case Cancelled:
		state, fault = "CANCELLED", map[string]any{"code": int64(codeCancelled), "message": step.Message}
	}
	return map[string]any{"state": state, "error": fault, "pipelineJobResourceName": d.Variables[RunName], "pipelineTaskName": task}
}

// StepUID identifies a step among those of all runs, in the form of a UUID.
func StepUID(runUID, name string) string {
	digits := Hash(runUID, name)
	return strings.Join([]string{digits[:8], digits[8:12], digits[12:16], digits[16:20], digits[20:32]}, "-")
}

// ObjectName is that of the pod or job of a step's attempt. It is the same whenever it is asked for,
// so that nothing is made twice, and leaves room for the names of a job's replicas.
func ObjectName(runName, runUID string, step Step) string {
	name := Label(runName, 22) + "-" + Label(step.Task(), 14) + "-" + Hash(runUID, step.Name, step.Attempt)[:10]
	if name[0] <= '9' { // a job's Service could not have it
		return "s" + name
	}
	return name
}

func forDisplay(values Values) (shown Values) {
	for name, value := range values.Parameters {
		if text := Text(value); len(text) > displayedLength {
			value = wording.Shorten(text, displayedLength)
		}
		shown.Set(Parameter(name), value)
	}
	for name, artifacts := range values.Artifacts {
		artifacts = slices.Clone(artifacts[:min(len(artifacts), displayedArtifacts)])
		for i := range artifacts {
			artifacts[i].Metadata, artifacts[i].Text = nil, nil
		}
		shown.Set(File(name), artifacts)
	}
	return shown
}

func bind(task *Task, scope Scope) (inputs Values, err error) {
	for _, name := range SortedNames(task.Component.Inputs) {
		port := task.Component.Inputs[name]
		value, err := task.Arguments[name].Eval(scope)
		// Compilers guess the types of a graph's inputs, and leave out which may be absent.
		if task.Component.Graph != nil {
			port = Port{Default: port.Default, Optional: true}
		}
		if err == nil {
			value, err = port.Accept(value)
		}
		if err == nil && value == nil && !port.Optional {
			err = errors.New("it has no value, as when its task was skipped or failed; give it a default, or put this task under the same condition")
		}
		if err != nil {
			return inputs, fmt.Errorf("input %q: %w", name.Text, err)
		}
		inputs.Set(name, value)
	}
	return inputs, nil
}
