package pipeline

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// An outline folds the graphs that lie deeper, or that come after so many nodes, unless they lead to the selected step.
const outlineDepth, outlineNodes = 4, 300

// Node is a task as it is drawn. Its Name is that of its step, reached or not.
type Node struct {
	Name  string `json:"name"`
	Title string `json:"title"`
	Kind  Kind   `json:"kind"`
	// After names the nodes beside it that it follows, without those that it follows through another.
	After       []string `json:"after"`
	Conditional bool     `json:"conditional,omitempty"`
	Handler     bool     `json:"handler,omitempty"`

	State      State     `json:"state"`
	Cached     bool      `json:"cached,omitempty"`
	StartedAt  time.Time `json:"startedAt,omitzero"`
	FinishedAt time.Time `json:"finishedAt,omitzero"`

	// A loop has Turns, of which some are Done. It shows one Turn.
	Turns int `json:"turns"`
	Done  int `json:"done"`
	Turn  int `json:"turn"`
	// Nodes are those inside a graph or a loop, in an order that they can run in. A folded one has none.
	Nodes []Node `json:"nodes,omitempty"`
}

// Outline draws a pipeline, with the steps of a run if it has any. Each loop shows the turn
// that holds the selected step, or else the one that most needs a look.
func Outline(p *Pipeline, steps Steps, selected string) []Node {
	o := &outliner{steps: steps, selected: Step{Name: selected}}
	nodes := o.graph(p.Root.Graph, "", []*Component{p.Root})
	if p.OnExit != nil {
		exit := o.task(p.OnExit, "", []*Component{p.Root})
		for _, node := range nodes {
			if !slices.ContainsFunc(nodes, func(other Node) bool { return slices.Contains(other.After, node.Name) }) {
				exit.After = append(exit.After, node.Name)
			}
		}
		exit.Handler = true
		nodes = append(nodes, exit)
	}
	return nodes
}

type outliner struct {
	steps    Steps
	selected Step
	count    int
}

func (o *outliner) graph(graph *Graph, name string, around []*Component) []Node {
	o.count += len(graph.Tasks)
	nodes, byName := []Node{}, map[string]*Task{}
	for _, task := range graph.Tasks {
		byName[task.Name] = task
		node := o.task(task, name, around)
		for _, before := range directlyBefore(task, byName) {
			node.After = append(node.After, frame{name: name}.child(before))
		}
		nodes = append(nodes, node)
	}
	return nodes
}

// directlyBefore leaves out the tasks that another of its predecessors follows, as their lines would say nothing new.
func directlyBefore(task *Task, byName map[string]*Task) []string {
	if len(task.After) < 2 {
		return task.After
	}
	indirect := map[string]bool{}
	for open := slices.Clone(task.After); len(open) > 0; open = open[1:] {
		for _, name := range byName[open[0]].After {
			if !indirect[name] {
				indirect[name], open = true, append(open, name)
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(task.After), func(name string) bool { return indirect[name] })
}

func (o *outliner) node(name, title string, kind Kind) Node {
	step := o.steps[name]
	return Node{
		Name: name, Title: title, Kind: cmp.Or(step.Kind, kind), After: []string{},
		State: step.State, Cached: step.CachedFrom != "", StartedAt: step.StartedAt, FinishedAt: step.FinishedAt,
	}
}

func (o *outliner) task(task *Task, within string, around []*Component) Node {
	title := cmp.Or(task.Title, task.Name)
	node := o.node(frame{name: within}.child(task.Name), title, kindOf(task.Component))
	node.Conditional, node.Handler = task.When.IsSet(), task.Handler
	body := node.Name
	if task.Items.IsSet() {
		loop := o.steps[node.Name]
		node.Kind, node.Turns, node.Done, node.Turn = LoopStep, loop.Turns, o.steps.TurnsDone(loop), o.turnToShow(loop)
		body += "." + strconv.Itoa(node.Turn)
	}
	// A recursion is drawn as far as it has gone.
	foldable := len(around) > outlineDepth || o.count > outlineNodes || slices.Contains(around, task.Component) && o.steps[body].StartedAt.IsZero()
	switch {
	case task.Component.Graph == nil && node.Kind == LoopStep:
		node.Nodes = []Node{o.node(body, title, PodStep)}
	case task.Component.Graph == nil, foldable && !o.selected.Within(node.Name), len(around) > MaxDepth:
	default:
		node.Nodes = o.graph(task.Component.Graph, body, append(slices.Clip(around), task.Component))
	}
	return node
}

func (o *outliner) turnToShow(loop Step) int {
	if rest, within := strings.CutPrefix(o.selected.Name, loop.Name+"."); within {
		number, _, _ := strings.Cut(rest, ".")
		if turn, err := strconv.Atoi(number); err == nil && turn >= 0 && turn < loop.Turns {
			return turn
		}
	}
	states := o.steps.TurnStates(loop)
	if failed := slices.Index(states, Failed); failed >= 0 {
		return failed
	}
	return max(0, slices.IndexFunc(states, func(state State) bool { return !state.Final() }))
}

// TurnStates lists how each turn of a loop stands.
func (s Steps) TurnStates(loop Step) []State {
	states := make([]State, loop.Turns)
	for i := range states {
		states[i] = s[loop.Name+"."+strconv.Itoa(i)].State
	}
	return states
}

// TurnsDone counts the turns of a loop that have ended.
func (s Steps) TurnsDone(loop Step) int {
	return len(slices.DeleteFunc(s.TurnStates(loop), func(state State) bool { return !state.Final() }))
}
