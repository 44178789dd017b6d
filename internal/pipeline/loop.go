package pipeline

import (
	"fmt"
	"strconv"
)

func items(task *Task, scope Scope) ([]any, error) {
	value, err := task.Items.Required("its list").Eval(scope)
	if err == nil {
		value, err = List.Convert(value)
	}
	if err != nil {
		return nil, fmt.Errorf("its items: %w", err)
	}
	if count := len(value.([]any)); count > MaxSteps/2 {
		return nil, fmt.Errorf("it has %d items, and a loop takes at most %d; give each turn several", count, MaxSteps/2)
	}
	return value.([]any), nil
}

func (d *decision) loop(task *Task, step Step, f frame) Step {
	list, err := items(task, d.scope(f, step, task, nil))
	if err != nil {
		return d.settle(step, Failed, err.Error())
	}
	if step.State == Waiting {
		if d.Suspended {
			return step
		}
		step.State, step.StartedAt, step.Turns = Running, d.Now, len(list)
		step = d.put(step)
	}
	turns, open := make([]Step, len(list)), 0
	// Those under way go first, as each that ends makes room for another.
	for i := range turns {
		if turns[i] = d.get(step.Name + "." + strconv.Itoa(i)); turns[i].State != Waiting && !turns[i].State.Final() {
			if turns[i] = d.invoke(task, turns[i], f, list[i]); !turns[i].State.Final() {
				open++
			}
		}
	}
	for i := range turns {
		switch turn := &turns[i]; {
		case turn.State != Waiting:
		case d.cancels(f):
			turn.State, turn.Message = Cancelled, "the run was halted, as "+d.run.Halt
		case !f.full() && (task.Limit <= 0 || open < task.Limit):
			turn.Kind, turn.AfterFailure = kindOf(task.Component), f.afterFailure
			if *turn = d.invoke(task, *turn, f, list[i]); !turn.State.Final() {
				open++
			}
		}
	}
	total := sum(turns, Values{})
	if total.State == Succeeded {
		total.Outputs = collect(task.Component, turns)
	} else if !total.State.Final() {
		return step
	}
	return d.put(d.end(step, total))
}

// collect lists each output of a loop's turns, in the order of its items.
func collect(component *Component, turns []Step) (outputs Values) {
	for name := range component.Outputs {
		values, artifacts := []any{}, []Artifact{}
		for _, turn := range turns {
			if value := turn.Outputs.Get(name); value != nil {
				values, artifacts = append(values, value), append(artifacts, Artifacts(value)...)
			}
		}
		if name.Artifact {
			outputs.Set(name, artifacts)
		} else {
			outputs.Set(name, values)
		}
	}
	return outputs
}
