package pipeline

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func expect(t *testing.T, what string, got, want any) {
	t.Helper()
	if JSON(got) != JSON(want) {
		t.Errorf("%s is %s, want %s", what, JSON(got), JSON(want))
	}
}

func TestALoopCollectsInTheOrderOfItsItems(t *testing.T) {
	for _, list := range [][]any{{int64(3), int64(1), int64(2)}, {}} {
		var s *simulation
		s = simulate(t, func(call *Call) Step {
			if seconds, sleeps := call.Inputs.Get(in).(int64); sleeps && s.Now.Sub(call.Step.StartedAt) < time.Duration(seconds)*time.Second {
				return call.Step
			}
			return echo(call)
		}, task("sum", Output("loop", out)), over(list, task("loop", Expr{})))
		s.finish()
		expect(t, "the collected list", s.Steps["sum"].Outputs.Get(out), list)
	}
}

func TestLimitsHold(t *testing.T) {
	items := slices.Repeat([]any{"a"}, 12)
	for name, limit := range map[string]func(*simulation, *Task){
		"of a loop":     func(_ *simulation, loop *Task) { loop.Limit = 3 },
		"of a graph":    func(s *simulation, _ *Task) { s.Root.Graph.Parallelism = 3 },
		"of a pipeline": func(s *simulation, _ *Task) { s.Pipeline.Parallelism = 3 },
		"of a run":      func(s *simulation, _ *Task) { s.Facts.Parallelism = 3 },
	} {
		loop := over(items, task("loop", Expr{}))
		loop.Component = graphOf(task("inner", Input(in)))
		s := simulate(t, echo, loop)
		limit(s, loop)
		expect(t, "the state under the limit "+name, s.finish().State, Succeeded)
		expect(t, "the most steps under the limit "+name, s.widest, 3)
	}
}

func TestAnExitTaskIsToldOfAFailureAndDoesNotHideIt(t *testing.T) {
	body := task("body", Expr{})
	body.Component = graphOf(over([]any{"fine", "fail"}, task("loop", Expr{})))
	exit := task("exit", Read(Ref{From: FromStatus, Task: "body"}))
	exit.Always = true
	s := simulate(t, echo, body, exit, task("later", Expr{}, "body"))
	run := s.finish()
	expect(t, "the run", []any{run.State, run.Culprit, run.Message}, []any{Failed, "body.loop.1", "step body.loop.1 failed: it exited with code 3"})
	status := s.Steps["exit"].Outputs.Get(out).(map[string]any)
	expect(t, "the status", []any{status["state"], status["error"].(map[string]any)["message"]}, []any{"FAILED", run.Message})
	expect(t, "the task after the failure", s.Steps["later"].State, Cancelled)
}

func TestAResumeKeepsWhatSucceededAndRunsTheExitTaskAgain(t *testing.T) {
	mended := false
	exit := task("exit", Expr{}, "b")
	exit.Always = true
	s := simulate(t, func(call *Call) Step {
		if call.Step.Name == "b" && !mended {
			return call.Fail("no flag")
		}
		return echo(call)
	}, task("a", Constant("x")), task("b", Output("a", out)), task("c", Output("b", out)), exit)
	expect(t, "the first outcome", s.finish().State, Failed)
	mended, s.Resumes = true, 1
	expect(t, "the second outcome", s.finish().State, Succeeded)
	expect(t, "the runs of each step", s.ran, map[string]int{"a": 1, "b": 2, "c": 1, "exit": 2})
	expect(t, "b's attempt", s.Steps["b"].Attempt, 1)
}

func TestConditionsSkipAndOneOfTakesTheBranchThatRan(t *testing.T) {
	branch := func(name string, holds bool) *Task {
		branch := task(name, Constant(name))
		branch.When = Constant(holds)
		return branch
	}
	needy := task("needy", Output("no", out))
	needy.Component.Inputs[in] = Port{}
	s := simulate(t, echo, branch("no", false), branch("yes", true), task("pick", FirstOf(Output("no", out), Output("yes", out))), needy)
	s.finish()
	expect(t, "the skipped branch", s.Steps["no"].State, Skipped)
	expect(t, "the pick", s.Steps["pick"].Outputs.Get(out), "yes")
	if message := s.Steps["needy"].Message; !strings.Contains(message, `input "in": it has no value`) {
		t.Errorf("a task that needs a skipped one's output says %q", message)
	}
}

func TestRetriesBackOffAndEnd(t *testing.T) {
	var delays []float64
	flaky := task("flaky", Constant("fail"))
	flaky.Retry = &Retry{Limit: 4, Delay: 2 * time.Second, Factor: 3, MaxDelay: 20 * time.Second}
	s := simulate(t, func(call *Call) Step {
		next := echo(call)
		if next.State == Restarting {
			delays = append(delays, next.RetryAt.Sub(call.now).Seconds())
		}
		return next
	}, flaky)
	expect(t, "the message", s.finish().Message, "step flaky failed: after 5 attempts, it exited with code 3")
	expect(t, "the delays", delays, []int{2, 6, 18, 20})
}

func TestALostPodCostsNoRetryButNotForEver(t *testing.T) {
	s := simulate(t, func(call *Call) Step { return call.Lose("it was evicted") }, task("a", Expr{}))
	expect(t, "the state", s.finish().State, Failed)
	expect(t, "the attempts", s.ran["a"], maxLosses+1)
}

func TestAHaltCancelsAllButExitHandlers(t *testing.T) {
	for cause, halt := range map[string]func(*simulation){
		Terminated:                       func(s *simulation) { s.Terminated = true },
		"it ran past its deadline of 2s": func(s *simulation) { s.Deadline = 2 * time.Second },
	} {
		handler, tolerant := task("handler", Read(Ref{From: FromStatus, Task: "slow"})), task("tolerant", Expr{}, "slow")
		handler.Always, handler.Handler, tolerant.Always = true, true, true
		s := simulate(t, func(call *Call) Step {
			if call.Step.Name == "slow" {
				return call.Step
			}
			return echo(call)
		}, task("slow", Expr{}), handler, tolerant)
		s.OnExit = task(ExitName, Variable(RunStatus))
		s.round()
		halt(s)
		run := s.finish()
		expect(t, "the run", []any{run.State, run.Message}, []any{Failed, cause})
		expect(t, "the steps that ran", s.ran, map[string]int{"handler": 1, ExitName: 1})
		expect(t, "the handler's news", s.Steps["handler"].Outputs.Get(out).(map[string]any)["state"], "CANCELLED")
		expect(t, "the exit task's news", s.Steps[ExitName].Outputs.Get(out), "Failed")
	}
}

func TestRunawayRecursionStopsHoweverItBranches(t *testing.T) {
	for _, branches := range []int{1, 2} {
		again := graphOf()
		for i := range branches {
			again.Graph.Tasks = append(again.Graph.Tasks, &Task{Name: fmt.Sprint("again-", i), Component: again})
		}
		s := newSimulation(t, &Pipeline{Root: again}, echo)
		if run := s.finish(); run.State != Failed || !strings.Contains(run.Message, fmt.Sprintf("more than %d deep", MaxDepth)) || len(s.Steps) > 3*MaxDepth {
			t.Errorf("with %d branches the run ends %s with %d steps: %s", branches, run.State, len(s.Steps), run.Message)
		}
	}
}

func TestASuspendedRunStartsNothing(t *testing.T) {
	s := simulate(t, echo, task("a", Expr{}), over([]any{"x"}, task("b", Expr{}, "a")))
	s.round()
	s.Suspended = true
	s.round()
	s.round()
	expect(t, "the steps that ran", s.ran, map[string]int{"a": 1})
	s.Suspended = false
	expect(t, "the state", s.finish().State, Succeeded)
}

func TestALoopsRecordsDoNotRepeatItsList(t *testing.T) {
	list := slices.Repeat([]any{"item"}, 1000)
	loop := over(list, task("loop", Expr{}))
	loop.Component.Inputs[Parameter("all")], loop.Arguments[Parameter("all")] = Port{}, Constant(list)
	s := simulate(t, echo, loop)
	s.Facts.Parallelism = 100
	s.finish()
	if size := len(JSON(s.Steps["loop.999"])); size > 2*displayedLength {
		t.Errorf("a turn's record takes %d bytes", size)
	}
}

func drawGraph(t *rapid.T, depth int) *Component {
	graph := graphOf()
	for i := range rapid.IntRange(1, 4).Draw(t, "tasks") {
		next := task(fmt.Sprint("t", i), Expr{})
		for earlier := range i {
			if rapid.Bool().Draw(t, "depends") {
				next.After = append(next.After, fmt.Sprint("t", earlier))
			}
		}
		if depth < 2 && rapid.IntRange(0, 2).Draw(t, "nests") == 0 {
			next.Component = drawGraph(t, depth+1)
		}
		if rapid.IntRange(0, 3).Draw(t, "loops") == 0 {
			over(slices.Repeat([]any{"x"}, rapid.IntRange(0, 3).Draw(t, "items")), next).Limit = rapid.IntRange(0, 2).Draw(t, "limit")
		}
		next.Always, next.When = rapid.IntRange(0, 4).Draw(t, "always") == 0, Constant(rapid.IntRange(0, 5).Draw(t, "when") > 0)
		graph.Graph.Tasks = append(graph.Graph.Tasks, next)
	}
	return graph
}

func TestAnyRunEndsWithinItsLimitAndAResumeRepeatsNoSuccess(t *testing.T) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, func(t *rapid.T) {
		faulty, failed := true, false
		s := newSimulation(t, &Pipeline{Root: drawGraph(t, 0)}, func(call *Call) Step {
			switch fate := rapid.IntRange(0, 9).Draw(t, "fate"); {
			case fate == 9 && faulty:
				failed = true
				return call.Fail("bad luck")
			case fate > 6:
				return call.Step
			}
			return echo(call)
		})
		s.Facts.Parallelism = rapid.IntRange(1, 5).Draw(t, "parallelism")
		if run := s.finish(); (run.State == Failed) != failed {
			t.Fatalf("a step failed: %t, and the run is %s", failed, run.State)
		}
		kept := slices.DeleteFunc(s.Steps.Sorted(""), func(step Step) bool { return step.State != Succeeded || step.AfterFailure || step.IsGroup() })
		faulty, s.Resumes = false, 1
		if run := s.finish(); run.State != Succeeded || s.widest > s.Facts.Parallelism || s.Steps.Count().Active > 0 {
			t.Fatalf("the run is %s, and had %d steps at once", run.State, s.widest)
		}
		for _, step := range kept {
			if s.ran[step.Name] != 1 {
				t.Fatalf("%s ran %d times", step.Name, s.ran[step.Name])
			}
		}
	})
}

func TestARunWhoseParametersChangeFailsUntilTheyAreBack(t *testing.T) {
	s := simulate(t, echo, task("a", Constant("x")), task("b", Constant("y"), "a"))
	s.Arguments = "first"
	s.round()
	s.Arguments = "edited"
	for resumes, want := range []State{Failed, Failed, Succeeded} {
		if s.Resumes = resumes; want == Succeeded {
			s.Arguments = "first"
		}
		if end := s.finish(); end.State != want {
			t.Errorf("after %d resumes the run is %+v, want %s", resumes, end, want)
		}
	}
}
