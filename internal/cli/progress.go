package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/trainyard-ml/trainyard/internal/follow"
	"github.com/trainyard-ml/trainyard/internal/pipeline"
	"github.com/trainyard-ml/trainyard/internal/pipeline/journal"
	"github.com/trainyard-ml/trainyard/internal/pipeline/source"
	"github.com/trainyard-ml/trainyard/internal/workload"
)

const (
	// The steps are read every fastestLook while they change, and ever more slowly while they do not.
	fastestLook, slowestLook = 200 * time.Millisecond, 2 * time.Second
	// loopPace spaces the lines that count a long loop's turns.
	loopPace = 2 * time.Second
	// lastLinesPatience is how long the jobs of a run that has ended are still followed.
	lastLinesPatience = 15 * time.Second
)

// progress says how a run's steps move, and follows those that are jobs.
type progress struct {
	*app
	journal *journal.Journal
	// within selects a step. emit takes its jobs' lines.
	within string
	emit   func(scope string, line follow.Line)
	said   map[string]string
	saidAt map[string]time.Time
	// followed holds the UIDs of jobs.
	followed  map[string]bool
	following sync.WaitGroup
}

// tellSteps reports on a run until the returned function is called, and then once more.
func (a *app) tellSteps(ctx context.Context, w workload.Workload, within string, emit func(string, follow.Line), past pipeline.Steps) (stop func()) {
	p := &progress{app: a, journal: journal.New(w.Record().Job), within: within, emit: emit, said: map[string]string{}, saidAt: map[string]time.Time{}, followed: map[string]bool{}}
	for name, step := range past {
		if p.said[name] = p.line(past, step); step.State.Final() {
			for _, job := range step.Jobs() {
				p.followed[job.UID] = true
			}
		}
	}
	ctx, cancel := context.WithCancel(ctx)
	stopped, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		for pause, last := fastestLook, false; !last && ctx.Err() == nil; pause = min(2*pause, slowestLook) {
			select {
			case <-stopped:
				last = true
			case <-time.After(pause):
			}
			if p.look(ctx) {
				pause = fastestLook / 2
			}
		}
	}()
	return func() {
		close(stopped)
		// A job that was cancelled or stopped may take a while to end.
		defer time.AfterFunc(lastLinesPatience, cancel).Stop()
		<-done
		p.following.Wait()
		cancel()
	}
}

// look reports whether anything has changed.
func (p *progress) look(ctx context.Context) bool {
	read, err := p.journal.Refresh(ctx, p.target.Files())
	if err != nil && ctx.Err() == nil {
		p.warnOnce(fmt.Errorf("the steps' progress cannot be shown for now: %w", err))
	}
	steps := p.journal.Steps
	for _, step := range read {
		if step.Name == "" || !step.Within(p.within) {
			continue
		}
		p.tell(step)
		for _, job := range step.Jobs() {
			if !p.followed[job.UID] {
				p.followed[job.UID] = true
				p.following.Go(func() { p.followJob(ctx, step, job) })
			}
		}
	}
	for _, step := range steps {
		if step.Kind == pipeline.LoopStep && step.State == pipeline.Running && step.Turns > maxListedTurns && step.Within(p.within) && time.Since(p.saidAt[step.Name]) > loopPace {
			p.tell(step)
		}
	}
	return len(read) > 0
}

func (p *progress) tell(step pipeline.Step) {
	if line := p.line(p.journal.Steps, step); line != "" && line != p.said[step.Name] {
		p.said[step.Name], p.saidAt[step.Name] = line, time.Now()
		p.say(line)
	}
}

// line is empty for a change that is not worth one.
func (p *progress) line(steps pipeline.Steps, step pipeline.Step) string {
	title := "Step " + pipeline.ShortName(step.Name)
	if step.Title != "" {
		title += " (" + step.Title + ")"
	}
	isTrouble := step.State == pipeline.Failed && step.Culprit == "" || step.State == pipeline.Restarting
	switch {
	case inLongLoop(steps, step) && !isTrouble:
	case step.Kind == pipeline.LoopStep && !step.StartedAt.IsZero() && (step.Turns > 0 || step.State.Final()) && !isTrouble:
		return title + ": " + stepNote(steps, step) + "."
	case step.State == pipeline.Restarting && step.Message != "":
		return fmt.Sprintf("%s starts again, as %s.", title, step.Message)
	case step.State == pipeline.Skipped, step.State == pipeline.Cancelled && step.StartedAt.IsZero():
		return fmt.Sprintf("%s is %s, as %s.", title, strings.ToLower(string(step.State)), step.Message)
	case isTrouble:
		return fmt.Sprintf("%s failed: %s", title, step.Message)
	case step.IsGroup():
	case step.State == pipeline.Cancelled:
		return title + " was cancelled."
	case step.CachedFrom != "":
		return fmt.Sprintf("%s is cached from %s.", title, step.CachedFrom)
	case step.State == pipeline.Succeeded:
		return fmt.Sprintf("%s succeeded after %s.", title, stepTime(step))
	case step.Object != nil && step.Kind == pipeline.JobStep:
		return fmt.Sprintf("%s has started, as %s %s.", title, step.Object.Kind, step.Object.Name)
	case step.State == pipeline.Running:
		return title + " has started."
	}
	return ""
}

func (p *progress) followJob(ctx context.Context, step pipeline.Step, named pipeline.Object) {
	found, scope := p.jobOf(ctx, p.journal.Run, named), pipeline.ID(step.Name)+"/"
	if found.live == nil {
		return
	}
	defer p.tellFindings(ctx, *found.live, scope)()
	if _, err := p.follow(ctx, *found.live, &follow.Logs{Emit: func(line follow.Line) { p.emit(scope, line) }}); err != nil && ctx.Err() == nil {
		p.warnOnce(err)
	}
}

// sayOutline shows a run's outermost tasks, in the order in which they can run.
func (a *app) sayOutline(w workload.Workload) {
	p, _, err := source.Load(w.Run().Spec.RunTemplate)
	if err != nil {
		return
	}
	var levels [][]string
	levelOf := map[string]int{}
	for _, task := range p.Root.Graph.Tasks {
		for _, other := range task.After {
			levelOf[task.Name] = max(levelOf[task.Name], levelOf[other]+1)
		}
		if levelOf[task.Name] == len(levels) {
			levels = append(levels, nil)
		}
		levels[levelOf[task.Name]] = append(levels[levelOf[task.Name]], task.Name)
	}
	if p.OnExit != nil {
		levels = append(levels, []string{p.OnExit.Name})
	}
	var parts []string
	for _, level := range levels {
		parts = append(parts, listSome(level))
	}
	if len(parts) > maxNamed {
		parts = slices.Replace(parts, maxNamed-1, len(parts)-1, fmt.Sprintf("%d more", len(parts)-maxNamed))
	}
	a.say("Steps: " + strings.Join(parts, " → "))
}

// concludeRun says what a run that has ended gave, and what is wrong with its steps.
func (a *app) concludeRun(ctx context.Context, w workload.Workload, end workload.Summary) {
	s, err := a.selectIn(ctx, remainsOf(w), "")
	if err != nil {
		a.warnOnce(err)
		return
	}
	for _, explained := range a.explainSteps(ctx, s, false) {
		for _, finding := range faults(explained.Findings) {
			a.sayf("\nStep %s: %s\n", pipeline.ShortName(explained.step.Name), describeFinding(finding))
		}
	}
	for _, row := range describeValues("Output", s.step().Outputs) {
		a.say(strings.Join(row, " "))
	}
	a.sayf("  Steps:   %s\n  Logs:    %s\n  Outputs: %s\n  Remove:  %s", a.suggest("get", w), a.suggest("logs", w), a.suggest("outputs", w, w.GetName()), a.suggest("rm", w))
	if end.State == workload.Failed && end.Reason != "Invalid" {
		a.sayf("  Why:     %s\n  Resume:  %s", a.suggest("why", w), a.suggest("resume", w))
	}
}
