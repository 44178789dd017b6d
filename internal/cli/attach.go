package cli

import (
	"cmp"
	"context"
	"strings"
	"sync"
	"time"

	"github.com/trainyard-ml/trainyard/internal/follow"
	"github.com/trainyard-ml/trainyard/internal/workload"
)

const (
	// How long the other replicas' last lines are waited for once a job has ended.
	patienceAfterSuccess = 15 * time.Second
	patienceAfterFailure = 2 * time.Second
)

// attach streams the jobs that run has made until they end, and says how they did.
func (a *app) attach(ctx context.Context, jobs []workload.Workload) error {
	errs := make([]error, len(jobs))
	var attached sync.WaitGroup
	for i, w := range jobs {
		scope := ""
		if len(jobs) > 1 {
			scope = w.GetName() + "/"
		}
		a.sayf("Created %s on %s.", w, a.target.Name)
		attached.Go(func() {
			end, err := a.follow(ctx, w, &follow.Logs{Emit: func(line follow.Line) { a.printLine(scope, line) }})
			switch {
			case ctx.Err() != nil && !end.State.Final():
				errs[i] = a.interrupt(context.WithoutCancel(ctx), w)
			case err != nil:
				errs[i] = err
			default:
				errs[i] = a.conclude(w, end)
			}
		})
	}
	attached.Wait()
	return cmp.Or(errs...)
}

// ending is where a job stood when following it ended.
type ending struct {
	workload.Summary
	deleted   bool
	survivors []string
}

// follow streams a job's logs and reports its troubles until it ends, is
// stopped or is deleted. A job that is suspended at first is waited for.
func (a *app) follow(ctx context.Context, w workload.Workload, logs *follow.Logs) (ending, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	watcher, err := follow.Watch(ctx, a.target, w)
	if err != nil {
		return ending{}, err
	}
	logs.Target, logs.Warn = a.target, func(err error) { a.sayOnce("warning: " + a.target.Explain(err).Error()) }
	narrator := a.narrator()
	var end ending
	active := false
	err = watcher.Until(ctx, a.say, func(view follow.View) bool {
		logs.Start(ctx, watcher, view)
		end = narrator.observe(ctx, view)
		active = active || end.State != workload.Suspended
		return end.State.Final() || end.deleted || end.State == workload.Suspended && active
	})
	if err != nil {
		return end, err
	}
	patience := patienceAfterFailure
	if end.State == workload.Succeeded {
		patience = patienceAfterSuccess
	}
	end.survivors = logs.Drain(ctx, watcher, patience)
	return end, nil
}

// conclude says how a job ended and what can be done next. Anything but success is an error.
func (a *app) conclude(w workload.Workload, end ending) error {
	switch {
	case end.State == workload.Succeeded:
		a.sayf("%s succeeded after %s.", w, elapsed(end.Summary, time.Now()))
	case end.State == workload.Failed:
		a.sayf("%s failed after %s: %s", w, elapsed(end.Summary, time.Now()), end.Message)
	case end.deleted:
		a.sayf("%s was deleted.", w)
	default:
		a.sayf("%s was stopped. Start it again with: %s", w, a.suggest("resume", w))
	}
	if end.State.Final() && !end.deleted {
		if len(end.survivors) > 0 {
			a.sayf("Still running: %s (%s).", strings.Join(end.survivors, ", "), w.FateOfSurvivors())
		}
		a.sayf("  Logs:    %s\n  Details: %s\n  Remove:  %s", a.suggest("logs", w), a.suggest("get", w), a.suggest("rm", w))
	}
	if end.State != workload.Succeeded {
		return errReported
	}
	return nil
}

// interrupt answers Ctrl-C.
func (a *app) interrupt(ctx context.Context, w workload.Workload) error {
	if !a.target.IsLocal() {
		a.sayf("Detached. %s keeps running on %s.\n  Follow: %s -f\n  Stop:   %s", w, a.target.Name, a.suggest("logs", w), a.suggest("stop", w))
		return errReported
	}
	return cmp.Or(a.stop(ctx, []workload.Workload{w}), errReported)
}
