package pipeline

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// sketch writes each node as NAME<AFTER{INSIDE}.
func sketch(nodes []Node) string {
	var words []string
	for _, node := range nodes {
		word := strings.TrimSuffix(node.Name+"<"+strings.Join(node.After, ","), "<")
		if len(node.Nodes) > 0 {
			word += fmt.Sprintf("{%s}", sketch(node.Nodes))
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func TestOutline(t *testing.T) {
	leaf := &Component{}
	graphOf := func(tasks ...*Task) *Component { return &Component{Graph: &Graph{Tasks: tasks}} }
	chain := &Pipeline{OnExit: &Task{Name: ExitName, Component: leaf}, Root: graphOf(
		&Task{Name: "a", Component: leaf}, &Task{Name: "b", Component: leaf, After: []string{"a"}},
		&Task{Name: "c", Component: leaf, After: []string{"b"}}, &Task{Name: "d", Component: leaf, After: []string{"a", "c"}},
	)}
	loops := &Pipeline{Root: graphOf(
		&Task{Name: "l", Items: Constant([]any{}), Component: graphOf(&Task{Name: "x", Component: leaf})}, &Task{Name: "m", Items: Constant([]any{}), Component: leaf},
	)}
	again := graphOf()
	again.Graph.Tasks = []*Task{{Name: "r", Component: again}}
	recursion := &Pipeline{Root: graphOf(&Task{Name: "r", Component: again})}
	turns := Steps{
		"l": {Name: "l", Turns: 3}, "l.0": {State: Running}, "l.1": {State: Failed},
		"m": {Name: "m", Turns: 3}, "m.0": {State: Succeeded}, "m.1": {State: Succeeded},
	}
	for _, c := range []struct {
		pipeline       *Pipeline
		steps          Steps
		selected, want string
	}{
		{chain, nil, "", "a b<a c<b d<c on-exit<d"},
		{loops, nil, "", "l{l.0.x} m{m.0}"},
		{loops, turns, "", "l{l.1.x} m{m.2}"},
		{loops, turns, "l.2.x", "l{l.2.x} m{m.2}"},
		{loops, turns, "m.9", "l{l.1.x} m{m.2}"},
		{recursion, nil, "", "r{r.r}"},
		{recursion, nil, "r.r", "r{r.r{r.r.r}}"},
		{recursion, Steps{"r.r": {StartedAt: time.Unix(1, 0)}}, "", "r{r.r{r.r.r}}"},
	} {
		if got := sketch(Outline(c.pipeline, c.steps, c.selected)); got != c.want {
			t.Errorf("with %q selected: got %s, want %s", c.selected, got, c.want)
		}
	}
}
