package pipeline

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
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

func (d *decision) whyCancelled() string { return "the run was halted, as " + d.run.Halt }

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
			return d.settle(step, Cancelled, d.whyCancelled())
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
			call.Cancel = d.whyCancelled()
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
