package cli

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/follow"
	"github.com/trainyard-ml/trainyard/internal/framework"
	"github.com/trainyard-ml/trainyard/internal/workload"
)

// briefPatience is how long the last lines of a job's replicas are waited for without a word.
const briefPatience = 2 * time.Second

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
		attached.Go(func() { errs[i] = a.attachOne(ctx, w, scope) })
	}
	attached.Wait()
	return cmp.Or(errs...)
}

func (a *app) attachOne(ctx context.Context, w workload.Workload, scope string) error {
	// The streams outlast Ctrl-C, to show what a job prints as it stops, such as
	// where it saved its checkpoint.
	streaming, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	var end ending
	followed := make(chan error, 1)
	go func() {
		var err error
		var stopTelling func()
		switch {
		case w.IsRun():
			a.sayOutline(w)
			stopTelling = a.tellSteps(streaming, w, "", a.printLine, nil)
		case w.IsExperiment():
			stopTelling = a.tellTrials(streaming, w)
		default:
			stopTelling = a.tellFindings(ctx, w, scope)
		}
		end, err = a.follow(streaming, w, &follow.Logs{Emit: func(line follow.Line) { a.printLine(scope, line) }})
		stopTelling()
		followed <- err
	}()
	select {
	case err := <-followed:
		if err != nil {
			return err
		}
		return a.conclude(streaming, w, end)
	case <-ctx.Done():
	}
	if !a.target.IsLocal() {
		a.pin(nil)
		a.sayf("Detached. %s keeps running on %s.\n  Follow: %s\n  Stop:   %s", w, a.target.Name, a.suggestFollowing(w), a.suggest("stop", w))
		return errReported
	}
	current, err := workload.Find(streaming, a.target.Client, w.GetNamespace(), w.GetKind()+"/"+w.GetName())
	if err == nil {
		err = a.stop(streaming, []workload.Workload{current})
	}
	if err == nil && current.State().Final() { // only the wait for its last lines was interrupted
		if err = <-followed; err == nil {
			err = a.conclude(streaming, w, end)
		}
		return cmp.Or(err, errReported)
	}
	select {
	case <-followed:
	case <-time.After(briefPatience):
	}
	return cmp.Or(err, errReported)
}

// ending is where a job stood when following it ended.
type ending struct {
	workload.Summary
	deleted bool
	// cutShort are the replicas that were stopped at their work.
	cutShort []string
}

// follow streams a job's logs and reports its troubles until it ends, is
// stopped or is deleted. A job that is suspended at first is waited for, as is one that Kueue evicts.
func (a *app) follow(ctx context.Context, w workload.Workload, logs *follow.Logs) (ending, error) {
	return a.followUntil(ctx, w, logs, func() bool { return false })
}

// followUntil is follow that also ends once enough says so.
func (a *app) followUntil(ctx context.Context, w workload.Workload, logs *follow.Logs, enough func() bool) (ending, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	watcher, err := follow.Watch(ctx, a.target, w)
	if err != nil {
		return ending{}, err
	}
	logs.Target, logs.Warn = a.target, a.warnOnce
	narrator := a.narrator()
	var end ending
	var pods []*corev1.Pod
	active := false
	err = watcher.Until(ctx, a.say, func(view follow.View) bool {
		logs.Start(ctx, watcher, view)
		end, pods = narrator.observe(ctx, view), view.Pods
		active = active || end.State != workload.Suspended
		return end.State.Final() || end.deleted || end.State == workload.Suspended && active && !w.WaitsInKueue(ctx, a.target.Client) || enough()
	})
	if err != nil {
		return end, err
	}
	// A stopped job may be resumed at once, and its new pods are not to be waited for.
	patience, awaited := teardownTimeout, func(pod *corev1.Pod) bool {
		return slices.ContainsFunc(pods, func(old *corev1.Pod) bool { return old.UID == pod.UID })
	}
	if end.State.Final() {
		patience, awaited = briefPatience, workload.EndsByItself
	} else if enough() {
		patience = briefPatience
	}
	last := logs.Drain(ctx, watcher, patience, awaited)
	if late, patience := workload.Latecomers(last.Pods); end.State == workload.Succeeded && len(late) > 0 {
		a.sayf("%s has succeeded. Waiting up to %.0f s for the last lines of %s.", w, patience.Seconds(), strings.Join(late, ", "))
		last = logs.Drain(ctx, watcher, patience-briefPatience, awaited)
	}
	end.Replicas, end.deleted = last.Job.Summarize(last.Pods, time.Now()).Replicas, end.deleted || last.Deleted
	end.cutShort = workload.CutShort(last.Pods)
	return end, nil
}

func (a *app) warnOnce(err error) { a.sayOnce("warning: " + a.target.Explain(err).Error()) }

// conclude says how a job ended and what can be done next. Anything but success is an error.
func (a *app) conclude(ctx context.Context, w workload.Workload, end ending) error {
	switch {
	case end.State == workload.Succeeded && w.IsExperiment():
		a.sayf("%s succeeded after %s: %s.", w, elapsed(end.Summary, time.Now()), end.Message)
	case end.State == workload.Succeeded:
		a.sayf("%s succeeded after %s.", w, elapsed(end.Summary, time.Now()))
	case end.State == workload.Failed:
		a.sayf("%s failed after %s: %s", w, elapsed(end.Summary, time.Now()), end.Message)
	case end.deleted:
		a.sayf("%s was deleted.", w)
	default:
		a.sayf("%s was stopped. Start it again with: %s", w, a.suggest("resume", w))
	}
	switch {
	case !end.State.Final() || end.deleted:
	case w.IsRun():
		a.concludeRun(ctx, w, end.Summary)
	case w.IsExperiment():
		if err := a.concludeSearch(ctx, w); err != nil {
			return err
		}
	default:
		a.concludeFindings(ctx, w)
		a.describeRemains(ctx, w, end)
	}
	if end.State != workload.Succeeded {
		return errReported
	}
	return nil
}

// describeRemains says what is left of a job that has ended.
func (a *app) describeRemains(ctx context.Context, w workload.Workload, end ending) {
	var survivors []string
	for _, replica := range end.Replicas {
		switch {
		case replica.Message != "" && end.State == workload.Succeeded && w.GetKind() != framework.PlainJob.Kind:
			a.sayf("warning: success does not depend on %s, but %s.", replica.Name, replica.Message)
		case end.State == workload.Succeeded && slices.Contains(end.cutShort, replica.Name):
			a.sayf("warning: %s was stopped before it had ended, as success does not depend on it. To give it longer, set the annotation %s.", replica.Name, trainyard.SurvivorGrace)
		case replica.State == string(corev1.PodRunning) || replica.State == string(corev1.PodPending):
			survivors = append(survivors, replica.Name)
		}
	}
	if names := strings.Join(survivors, ", "); names != "" && w.CleanPolicy() == kubeflowv1.CleanNone {
		a.sayf("Still running, as cleanPodPolicy is None: %s. End them with: %s", names, a.suggest("stop", w))
	} else if names != "" {
		a.sayf("Still running, and soon to be stopped: %s.", names)
	}
	a.sayf("  Logs:    %s\n  Details: %s\n  Why:     %s\n  Remove:  %s", a.suggest("logs", w), a.suggest("get", w), a.suggest("why", w), a.suggest("rm", w))
	a.describeOutputs(ctx, w)
}
