package pipeline

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/trainyard-ml/trainyard/internal/spelling"
)

// ExitName is the name of the OnExit task.
const ExitName = "on-exit"

// A dot joins the names of nested tasks, so none may have one.
var taskName = regexp.MustCompile(`^[a-zA-Z0-9][\w-]{0,252}$`)

// Validate puts each graph's tasks in order, and reports cycles, unknown references and mistyped arguments.
func (p *Pipeline) Validate(problems *Problems) {
	v := validation{Pipeline: p, Problems: problems}
	for _, component := range p.Components() {
		if component.Graph != nil {
			v.graph(component)
		} else {
			v.reads(component.Name, component.Work, component, nil, false)
		}
	}
	if p.OnExit != nil {
		v.task(p.OnExit, p.Root, map[string]*Task{})
		if slices.ContainsFunc(p.Root.Graph.Tasks, func(task *Task) bool { return task.Name == ExitName }) {
			v.Refusef(ExitName, "that name is the exit handler's; rename the task")
		}
	}
}

// Components lists those that a run may reach, each once.
func (p *Pipeline) Components() []*Component {
	found, seen := []*Component{p.Root}, map[*Component]bool{p.Root: true, nil: true}
	add := func(task *Task) {
		if task != nil && !seen[task.Component] {
			found, seen[task.Component] = append(found, task.Component), true
		}
	}
	add(p.OnExit)
	for i := 0; i < len(found); i++ {
		if graph := found[i].Graph; graph != nil {
			for _, task := range graph.Tasks {
				add(task)
			}
		}
	}
	return found
}

type validation struct {
	*Pipeline
	*Problems
}

func (v validation) graph(c *Component) {
	tasks := map[string]*Task{}
	for _, task := range c.Graph.Tasks {
		if tasks[task.Name] != nil {
			v.Refusef(task.Name, "two tasks of %s have this name; rename one", c.Name)
		} else if !taskName.MatchString(task.Name) {
			v.Refusef(c.Name, "%s cannot be the name of a task; use letters, digits and dashes", Excerpt(task.Name))
		}
		tasks[task.Name] = task
	}
	for _, task := range c.Graph.Tasks {
		v.task(task, c, tasks)
	}
	for _, name := range SortedNames(c.Graph.Outputs) {
		v.reads(c.Name, c.Graph.Outputs[name], c, tasks, false)
	}
	v.order(c.Graph, tasks)
}

func (v validation) task(task *Task, parent *Component, siblings map[string]*Task) {
	for _, other := range task.After {
		if siblings[other] == nil {
			v.Refusef(task.Name, "it comes after %q, which is no task of %s%s", other, parent.Name, hint(other, slices.Collect(maps.Keys(siblings))))
		}
	}
	exprs := []Expr{task.Items, task.When}
	for _, name := range SortedNames(task.Arguments) {
		exprs = append(exprs, task.Arguments[name])
	}
	for i, expr := range exprs {
		v.reads(task.Name, expr, parent, siblings, i > 0 && task.Items.IsSet())
		for _, ref := range expr.Reads {
			if siblings[ref.Task] != nil && !slices.Contains(task.After, ref.Task) {
				task.After = append(task.After, ref.Task)
			}
		}
	}
	if task.Items.IsSet() && len(task.Items.Reads) == 0 {
		if _, err := items(task, nil); err != nil {
			v.Refusef(task.Name, "%v", err)
		}
	}
	if task.Component != nil { // else the format has said so
		for _, name := range SortedNames(task.Component.Inputs) {
			v.argument(task, name, siblings)
		}
	}
}

func (v validation) argument(task *Task, name Name, siblings map[string]*Task) {
	port, argument := task.Component.Inputs[name], task.Arguments[name]
	switch {
	case !argument.IsSet() && !port.Optional && port.Default == nil:
		v.Refusef(task.Name, "it has no argument for its input %q; give one, or a default", name.Text)
	case name.Artifact || task.Component.Graph != nil:
	case len(argument.Reads) == 0:
		value, err := argument.Eval(nil)
		if err == nil {
			_, err = port.Accept(value)
		}
		if err != nil {
			v.Refusef(task.Name, "input %q: %v", name.Text, err)
		}
	case argument.direct:
		ref := argument.Reads[0]
		if producer := siblings[ref.Task]; ref.From == FromOutput && producer != nil && producer.Component != nil && producer.Component.Graph == nil && !producer.Items.IsSet() {
			// Text may hold a value of any type.
			from, to := producer.Component.Outputs[ref.Name].Type, port.Type
			if !slices.Contains([]Type{AnyType, String, to}, from) && !slices.Contains([]Type{AnyType, String}, to) && (from != Integer || to != Double) {
				v.Refusef(task.Name, "input %q is of type %s, but output %q of %s is of type %s; make them agree", name.Text, to, ref.Name.Text, ref.Task, from)
			}
		}
	}
}

func (v validation) reads(where string, expr Expr, in *Component, tasks map[string]*Task, hasItem bool) {
	lacks := func(ports map[Name]Port, ref Ref, what string) {
		if _, found := ports[ref.Name]; !found {
			v.Refusef(where, "it uses %q, which is no %s%s", ref.Name.Text, what, hint(ref.Name.Text, texts(ports)))
		}
	}
	for _, ref := range expr.Reads {
		switch producer := tasks[ref.Task]; {
		case ref.From == FromInput:
			lacks(in.Inputs, ref, "input of "+in.Name)
		case ref.From == FromRunParameter:
			lacks(v.Root.Inputs, ref, "parameter of the pipeline")
		case ref.From == FromItem && !hasItem:
			v.Refusef(where, "it uses a loop's item, and is no loop; give it items")
		case ref.From == FromVariable && ref.Name.Text == WorkspacePath && v.Workspace == nil:
			v.Refusef(where, "it uses the workspace, and the pipeline has none; give it a PipelineConfig with a workspace")
		case ref.From != FromOutput && ref.From != FromStatus:
		case producer == nil:
			v.Refusef(where, "it uses %q, which is no task of %s%s", ref.Task, in.Name, hint(ref.Task, slices.Collect(maps.Keys(tasks))))
		case ref.From == FromOutput && producer.Component != nil:
			lacks(producer.Component.Outputs, ref, "output of "+ref.Task)
		}
	}
}

// order sorts a graph's tasks so that each follows those that it needs.
func (v validation) order(graph *Graph, tasks map[string]*Task) {
	var sorted []*Task
	var trail []string
	const entered, done = 1, 2
	marks := map[*Task]int{nil: done}
	var visit func(*Task)
	visit = func(task *Task) {
		switch marks[task] {
		case entered:
			v.Refusef(task.Name, "it waits for itself, through %s → %s; take one of those dependencies out", strings.Join(trail[slices.Index(trail, task.Name):], " → "), task.Name)
		case 0:
			marks[task], trail = entered, append(trail, task.Name)
			for _, name := range task.After {
				visit(tasks[name])
			}
			marks[task], trail, sorted = done, trail[:len(trail)-1], append(sorted, task)
		}
	}
	for _, task := range graph.Tasks {
		visit(task)
	}
	graph.Tasks = sorted
}

// Bind checks a run's arguments, and returns the root's inputs. An artifact is given by its URI.
func (p *Pipeline) Bind(arguments map[string]any) (Values, error) {
	var inputs Values
	var problems Problems
	known := texts(p.Root.Inputs)
	for _, name := range slices.Sorted(maps.Keys(arguments)) {
		if !slices.Contains(known, name) {
			problems.Refusef(p.Name, "it has no parameter %q%s", name, cmp.Or(spelling.Hint(name, known), "; it has: "+cmp.Or(strings.Join(known, ", "), "none")))
		}
	}
	for _, name := range SortedNames(p.Root.Inputs) {
		port := p.Root.Inputs[name]
		value, err := port.Accept(arguments[name.Text])
		switch {
		case err != nil:
			problems.Refusef(p.Name, "parameter %q: %v", name.Text, err)
		case value == nil && !port.Optional:
			problems.Refusef(p.Name, "parameter %q has no default; give it a value, as with -p %s=VALUE", name.Text, name.Text)
		case value != nil && name.Artifact:
			inputs.Set(name, []Artifact{{Name: name.Text, Schema: port.Schema, URI: Text(value)}})
		default:
			inputs.Set(name, value)
		}
	}
	return inputs, problems.Err()
}

// SortedNames lists a map's names in a fixed order.
func SortedNames[T any](named map[Name]T) []Name {
	return slices.SortedFunc(maps.Keys(named), func(a, b Name) int {
		return cmp.Or(cmp.Compare(a.Text, b.Text), cmp.Compare(fmt.Sprint(a.Artifact), fmt.Sprint(b.Artifact)))
	})
}

func texts(ports map[Name]Port) (names []string) {
	for _, name := range SortedNames(ports) {
		names = append(names, name.Text)
	}
	return slices.Compact(names)
}

func hint(name string, known []string) string {
	slices.Sort(known)
	return cmp.Or(spelling.Hint(name, known), "; correct the name, or compile the pipeline again")
}
