package pipeline

import (
	"encoding/json"
	"testing"
	"time"
)

// simulation plays the controller's part. Each round every call is shown to act, unless that is held.
type simulation struct {
	t interface{ Fatalf(string, ...any) }
	*Pipeline
	Facts
	// act returns a step's next record.
	act func(*Call) Step
	// ran counts how often each step has ended an attempt, and widest is the most that were under way at once.
	ran    map[string]int
	widest int
}

func simulate(t *testing.T, act func(*Call) Step, tasks ...*Task) *simulation {
	t.Helper()
	return newSimulation(t, &Pipeline{Name: "test", Root: graphOf(tasks...)}, act)
}

func newSimulation(t interface{ Fatalf(string, ...any) }, p *Pipeline, act func(*Call) Step) *simulation {
	var problems Problems
	if p.Validate(&problems); problems.Err() != nil {
		t.Fatalf("%v", problems.Err())
	}
	return &simulation{t: t, Pipeline: p, act: act, ran: map[string]int{}, Facts: Facts{
		Now: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), Steps: Steps{}, Variables: map[string]any{RunName: "run", RunUID: "uid"},
	}}
}

// put stores records as the journal does, through JSON.
func (s *simulation) put(steps ...Step) {
	for _, step := range steps {
		data, _ := json.Marshal(step)
		var stored Step
		if err := Unmarshal(data, &stored); err != nil {
			s.t.Fatalf("%v", err)
		}
		s.Steps[stored.Name] = stored
	}
}

func (s *simulation) round() {
	plan := Decide(s.Pipeline, s.Facts)
	s.put(plan.Changes...)
	s.widest = max(s.widest, len(plan.Calls))
	for _, call := range plan.Calls {
		switch {
		case call.Cancel != "":
			s.put(call.End(Cancelled, call.Cancel))
		case !s.Now.Before(call.Step.RetryAt):
			next := s.act(call)
			if s.put(next); next.State.Final() || next.Attempt > call.Step.Attempt {
				s.ran[next.Name]++
			}
		}
	}
	s.Now = s.Now.Add(time.Second)
}

func (s *simulation) finish() Step {
	for range 5000 {
		if s.round(); s.Steps[""].State.Final() {
			return s.Steps[""]
		}
	}
	s.t.Fatalf("the run does not end: %+v", s.Steps)
	return Step{}
}

var in, out = Parameter("in"), Parameter("out")

func leaf() *Component {
	return &Component{Name: "leaf", Inputs: map[Name]Port{in: {Optional: true}}, Outputs: map[Name]Port{out: {}}, Work: Constant(&Work{})}
}

func graphOf(tasks ...*Task) *Component {
	return &Component{Name: "graph", Inputs: map[Name]Port{in: {Optional: true}}, Outputs: map[Name]Port{out: {}}, Graph: &Graph{Tasks: tasks, Outputs: map[Name]Expr{}}}
}

func task(name string, argument Expr, after ...string) *Task {
	return &Task{Name: name, Component: leaf(), Arguments: map[Name]Expr{in: argument}, After: after}
}

func over(list any, t *Task) *Task {
	t.Items, t.Arguments[in] = Constant(list), Read(Ref{From: FromItem})
	return t
}

// echo returns its input, and fails on "fail".
func echo(call *Call) Step {
	if call.Inputs.Get(in) == "fail" {
		return call.Fail("it exited with code 3")
	}
	var outputs Values
	outputs.Set(out, call.Inputs.Get(in))
	return call.Succeed(outputs)
}
