package pipeline

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"
)

// The limits of a run.
const (
	// MaxDepth is how deeply graphs may nest. Each round of a kfp 1.8 recursion takes two levels.
	MaxDepth = 200
	// MaxSteps counts graphs, loops and their turns too.
	MaxSteps = 50_000
)

// Terminated is the Halt of a run that somebody cancelled.
const Terminated = "it was terminated"

// Facts are all that is known of a run.
type Facts struct {
	Now    time.Time
	Inputs Values
	// Arguments is a digest of the parameters that the run has now. The API server cannot keep those from changing.
	Arguments string
	// Variables holds those that are the same for all steps.
	Variables map[string]any
	Steps     Steps
	// Parallelism is the most steps under way at once, if the pipeline allows as many.
	Parallelism           int
	Suspended, Terminated bool
	// Resumes, once it is more than a failed run's record has, sets back what did not succeed.
	Resumes int
}

// Plan is what follows from the facts.
type Plan struct {
	// Changes are the records to store. The run's own comes last.
	Changes []Step
	// Calls are the steps under way, with those that may begin.
	Calls []*Call
	// Again says that there is more to decide once the changes are among the facts.
	Again  bool
	WakeAt time.Time
}

// Decide says what happens next in a run.
func Decide(p *Pipeline, facts Facts) Plan {
	d := &decision{Facts: facts, pipeline: p, changed: map[string]Step{}, reached: len(facts.Steps), run: facts.Steps[""]}
	if d.run.State == Failed && facts.Resumes > d.run.Resumes {
		return resume(facts)
	} else if d.run.State.Final() {
		return Plan{}
	}
	for _, step := range facts.Steps {
		if step.Active() {
			d.active = append(d.active, step)
		}
	}
	before := d.run
	d.run.Kind, d.run.State, d.run.Resumes, d.run.StartedAt = GraphStep, Running, facts.Resumes, cmp.Or(d.run.StartedAt, d.Now)
	if before.State == Waiting {
		d.run.Inputs, d.run.Arguments, d.reached = forDisplay(facts.Inputs), cmp.Or(d.run.Arguments, facts.Arguments), max(d.reached, 1)
	}
	if d.run.Arguments != facts.Arguments {
		d.halt("its parameters were changed after it began; put them back and resume it, or make a new run")
	}
	if deadline := d.run.StartedAt.Add(p.Deadline); facts.Terminated {
		d.halt(Terminated)
	} else if p.Deadline > 0 && !d.Now.Before(deadline) {
		d.halt(fmt.Sprintf("it ran past its deadline of %s", p.Deadline))
	} else if p.Deadline > 0 {
		d.WakeAt = deadline
	}

	top := frame{inputs: facts.Inputs, rooms: d.rooms(d.rooms(nil, "", facts.Parallelism), "", p.Parallelism)}
	end := d.graph(p.Root.Graph, top)
	if d.body = end; end.State.Final() && p.OnExit != nil {
		top.protected, top.inHandler, top.afterFailure = true, true, end.State != Succeeded
		end = sum([]Step{end, d.task(p.OnExit, top)}, end.Outputs)
	}
	if end.State.Final() {
		d.run = d.end(d.run, end)
		if d.run.State != Succeeded && d.run.Halt != "" {
			d.run.State, d.run.Message = Failed, d.run.Halt
		}
	}
	if d.run.State != before.State || d.run.Halt != before.Halt || d.run.Resumes != before.Resumes {
		d.Changes = append(d.Changes, d.run)
	}
	return d.Plan
}

func resume(facts Facts) Plan {
	plan := Plan{Again: true}
	for _, name := range slices.Sorted(maps.Keys(facts.Steps)) {
		if step := facts.Steps[name]; name != "" && step.State != Waiting && (!step.State.Good() || step.AfterFailure) {
			next := Step{Name: name, Order: step.Order, Attempt: step.Attempt, Earlier: step.Jobs()}
			if !step.IsGroup() && !step.StartedAt.IsZero() {
				next.Attempt++
			}
			plan.Changes = append(plan.Changes, next)
		}
	}
	plan.Changes = append(plan.Changes, Step{Kind: GraphStep, Resumes: facts.Resumes, Arguments: facts.Steps[""].Arguments})
	return plan
}

type decision struct {
	Facts
	Plan
	pipeline *Pipeline
	// run is its own record, and body how its root graph stands.
	run, body Step
	changed   map[string]Step
	active    []Step
	reached   int
}

// frame is one use of a graph.
type frame struct {
	name   string
	inputs Values
	depth  int
	// rooms holds how many more steps may begin, under each limit around it.
	rooms []*int
	retry *Retry
	// protected ones are exit handlers, which a halt does not cancel.
	protected, inHandler, afterFailure bool
}

func (f frame) child(name string) string {
	if f.name == "" {
		return name
	}
	return f.name + "." + name
}

func (f frame) full() bool {
	return slices.ContainsFunc(f.rooms, func(room *int) bool { return *room <= 0 })
}

func (d *decision) rooms(around []*int, within string, limit int) []*int {
	if limit <= 0 {
		return around
	}
	for _, step := range d.active {
		if step.Within(within) {
			limit--
		}
	}
	return append(slices.Clip(around), &limit)
}

func (d *decision) halt(cause string) {
	if d.run.Halt == "" {
		d.run.Halt, d.Again = cause, true
	}
}

func (d *decision) cancels(f frame) bool { return d.run.Halt != "" && !f.protected }

func (d *decision) get(name string) Step {
	step, found := d.changed[name]
	if !found {
		step = d.Steps[name]
	}
	step.Name = name
	return step
}

func (d *decision) put(step Step) Step {
	if step.Order == 0 {
		step.Order = d.reached
		d.reached++
	}
	d.changed[step.Name], d.Changes = step, append(d.Changes, step)
	return step
}

// settle ends a step that does nothing.
func (d *decision) settle(step Step, state State, message string) Step {
	step.State, step.Message, step.FinishedAt = state, message, d.Now
	return d.put(step)
}

func (d *decision) end(group, outcome Step) Step {
	group.State, group.Message, group.Culprit, group.Outputs, group.FinishedAt = outcome.State, outcome.Message, outcome.Culprit, outcome.Outputs, d.Now
	return group
}

// sum is how some steps stand together. The one that failed first speaks for them.
func sum(steps []Step, outputs Values) Step {
	total := Step{State: Succeeded, Outputs: outputs}
	for _, step := range steps {
		switch {
		case !step.State.Final():
			return Step{State: Running}
		case step.State == Failed && (total.State != Failed || step.FinishedAt.Before(total.FinishedAt)):
			total = Step{State: Failed, Culprit: step.Culprit, Message: step.Message, FinishedAt: step.FinishedAt}
			if step.Culprit == "" && step.Name != "" {
				total.Culprit, total.Message = step.Name, fmt.Sprintf("step %s failed: %s", ShortName(step.Name), step.Message)
			}
		case step.State == Cancelled && total.State == Succeeded:
			total = Step{State: Cancelled, Message: step.Message}
		}
	}
	return total
}

// ShortName keeps the end of a long name.
func ShortName(name string) string {
	const longest = 120
	if len(name) > longest {
		return "…" + name[len(name)-longest:]
	}
	return name
}

func (d *decision) graph(graph *Graph, f frame) Step {
	f.rooms = d.rooms(f.rooms, f.name, graph.Parallelism)
	steps := make([]Step, len(graph.Tasks))
	for i, task := range graph.Tasks {
		steps[i] = d.task(task, f)
	}
	total := sum(steps, Values{})
	if total.State == Succeeded {
		for _, name := range SortedNames(graph.Outputs) {
			value, err := graph.Outputs[name].Eval(d.scope(f, Step{}, nil, nil))
			if err != nil {
				return Step{State: Failed, Message: fmt.Sprintf("output %q: %v", name.Text, err)}
			}
			total.Outputs.Set(name, value)
		}
	}
	return total
}

func (d *decision) task(task *Task, f frame) Step {
	step := d.get(f.child(task.Name))
	if step.State.Final() {
		return step
	}
	var bad *Step
	followsWork := false
	for _, name := range task.After {
		other := d.get(f.child(name))
		if !other.State.Final() {
			return step
		}
		if !other.State.Good() && bad == nil {
			bad = &other
		}
		f.afterFailure, followsWork = f.afterFailure || other.AfterFailure || bad != nil, followsWork || !other.StartedAt.IsZero()
	}
	f.protected, f.inHandler = f.protected || task.Handler && followsWork, f.inHandler || task.Handler
	if step.State == Waiting {
		step.Title, step.Kind, step.AfterFailure = task.Title, kindOf(task.Component), f.afterFailure
		if task.Items.IsSet() {
			step.Kind = LoopStep
		}
		if d.cancels(f) {
			return d.settle(step, Cancelled, "the run was halted, as "+d.run.Halt)
		} else if bad != nil && !task.Always {
			return d.settle(step, Cancelled, "it comes after "+ShortName(bad.Name)+", which did not succeed")
		}
	}
	if task.Items.IsSet() {
		return d.loop(task, step, f)
	}
	return d.invoke(task, step, f, nil)
}

func kindOf(component *Component) Kind {
	if component.Graph != nil {
		return GraphStep
	}
	return PodStep
}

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

// invoke carries on with one use of a task's component.
func (d *decision) invoke(task *Task, step Step, f frame, item any) Step {
	scope, component := d.scope(f, step, task, item), task.Component
	if step.State == Waiting {
		if d.Suspended || f.full() {
			return step
		}
		if holds, err := task.When.Eval(scope); err != nil {
			return d.settle(step, Failed, "its condition: "+err.Error())
		} else if holds == false {
			return d.settle(step, Skipped, "its condition does not hold")
		}
		if excess := d.excess(f); excess != "" {
			d.halt(excess)
			return d.settle(step, Failed, excess)
		}
	}
	inputs, err := bind(task, scope)
	if err != nil {
		return d.settle(step, Failed, err.Error())
	}
	retry := cmp.Or(task.Retry, component.Retry, f.retry)
	if component.Graph == nil {
		if step.State == Waiting {
			for _, room := range f.rooms {
				*room--
			}
			step.State, step.StartedAt, step.Inputs = Queued, d.Now, forDisplay(inputs)
			step = d.put(step)
		}
		call := &Call{Step: step, Task: task, Inputs: inputs, InHandler: f.inHandler, now: d.Now, retry: retry, scope: d.scope(frame{inputs: inputs}, step, task, nil)}
		if d.cancels(f) {
			call.Cancel = "the run was halted, as " + d.run.Halt
		}
		d.Calls = append(d.Calls, call)
		return step
	}
	if step.State == Waiting {
		step.State, step.StartedAt = Running, d.Now
		step = d.put(step)
	}
	f.name, f.inputs, f.retry, f.depth = step.Name, inputs, retry, f.depth+1
	if total := d.graph(component.Graph, f); total.State.Final() {
		return d.put(d.end(step, total))
	}
	return step
}

func (d *decision) excess(f frame) string {
	switch {
	case f.depth >= MaxDepth:
		return fmt.Sprintf("its graphs nest more than %d deep; check the condition that should end the recursion", MaxDepth)
	case d.reached > MaxSteps:
		return fmt.Sprintf("it has more than %d steps, graphs and turns of loops; give each step more of the work", MaxSteps)
	}
	return ""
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
