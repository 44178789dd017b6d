package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/trainyard-ml/trainyard/internal/pipeline"
	"github.com/trainyard-ml/trainyard/internal/wording"
	"github.com/trainyard-ml/trainyard/internal/workload"
)

// maxListedTurns is how many turns of a loop are shown one by one, besides those that need a look.
const maxListedTurns = 20

// runDetails is what get prints of a run. Its JSON form is a promise.
type runDetails struct {
	workload.Summary
	Inputs  pipeline.Values `json:"inputs"`
	Outputs pipeline.Values `json:"outputs"`
	Steps   []pipeline.Step `json:"steps"`
}

// stepDetails is what get prints of a step. Its JSON form is a promise.
type stepDetails struct {
	Run string `json:"run"`
	pipeline.Step
	// Steps are those inside a graph or a loop.
	Steps []pipeline.Step `json:"steps"`
}

func humanBytes(size int64) string { return humanize.IBytes(uint64(size)) }

func (a *app) getRun(s *selection, summary workload.Summary, output format) error {
	run := s.step()
	if output.json {
		return a.printJSON(runDetails{summary, run.Inputs, run.Outputs, s.within()})
	}
	rows := slices.Concat(describeSummary(summary), describeValues("Parameter:", run.Inputs), describeValues("Output:", run.Outputs))
	return errors.Join(a.printTable(rows), a.printSteps(s))
}

func (a *app) getStep(s *selection, output format) error {
	step := s.step()
	if output.json {
		return a.printJSON(stepDetails{s.latest().Name, step, slices.DeleteFunc(s.within(), func(other pipeline.Step) bool { return other.Name == step.Name })})
	}
	rows := [][]string{
		{"Step:", step.Name}, {"Title:", step.Title}, {"Run:", s.latest().Name}, {"Kind:", string(step.Kind)}, {"State:", string(step.State)},
		{"Duration:", stepTime(step)}, {"Attempt:", strconv.Itoa(step.Attempt)}, {"Why:", step.Message}, {"Cached from:", step.CachedFrom}, {"Not cached:", step.Uncached},
	}
	if object := step.Object; object != nil {
		rows = append(rows, []string{object.Kind + ":", object.Name})
	}
	rows = slices.DeleteFunc(rows, func(row []string) bool { return row[1] == "" })
	if err := a.printTable(slices.Concat(rows, describeValues("Input:", step.Inputs), describeValues("Output:", step.Outputs))); err != nil || !step.IsGroup() {
		return err
	}
	return a.printSteps(s)
}

func (a *app) printSteps(s *selection) error {
	rows, hidden := [][]string{{"STEP", "STATE", "DURATION", "NOTE"}}, 0
	for _, step := range s.within() {
		switch {
		case inLongLoop(s.steps, step) && step.State.Good():
			hidden++
		case step.Kind != pipeline.GraphStep || step.State != pipeline.Running && step.State != pipeline.Succeeded && step.Culprit == "":
			rows = append(rows, []string{pipeline.ShortName(step.Name), string(step.State), stepTime(step), wording.Shorten(stepNote(s.steps, step), 160)})
		}
	}
	if len(rows) == 1 {
		return nil
	}
	a.printf("\n")
	err := a.printTable(rows)
	if hidden > 0 {
		a.sayf("%d more, in later turns of loops, succeeded or were skipped; -o json has them all.", hidden)
	}
	return err
}

// inLongLoop reports whether a step is, or is in, one of the turns that are only counted.
func inLongLoop(steps pipeline.Steps, step pipeline.Step) bool {
	parts := strings.Split(step.Name, ".")
	for i := 1; i < len(parts); i++ {
		if turn, err := strconv.Atoi(parts[i]); err == nil && turn >= maxListedTurns && steps[strings.Join(parts[:i], ".")].Kind == pipeline.LoopStep {
			return true
		}
	}
	return false
}

func stepTime(step pipeline.Step) string {
	if step.StartedAt.IsZero() || step.CachedFrom != "" {
		return "-"
	}
	return duration.HumanDuration(max(cmp.Or(step.FinishedAt, time.Now()).Sub(step.StartedAt), 0))
}

func stepNote(steps pipeline.Steps, step pipeline.Step) string {
	switch {
	case step.Kind == pipeline.LoopStep && !step.StartedAt.IsZero():
		return fmt.Sprintf("%d of %d turns done", steps.TurnsDone(step), step.Turns)
	case step.CachedFrom != "":
		return "cached from " + step.CachedFrom
	case step.Message == "" && step.Kind == pipeline.JobStep && step.Object != nil:
		return step.Object.Kind + " " + step.Object.Name
	}
	return step.Message
}
