package cli

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/trainyard-ml/trainyard/internal/follow"
	"github.com/trainyard-ml/trainyard/internal/naming"
	"github.com/trainyard-ml/trainyard/internal/pipeline"
	"github.com/trainyard-ml/trainyard/internal/pipeline/journal"
	"github.com/trainyard-ml/trainyard/internal/store"
	"github.com/trainyard-ml/trainyard/internal/workload"
)

// logsOfRun prints the logs of a run's steps in the order in which they began, and then follows those under way.
func (a *app) logsOfRun(ctx context.Context, s *selection, logs *follow.Logs, streaming bool) error {
	logs.Target, logs.Warn = a.target, a.warnOnce
	stored, err := follow.ListStored(ctx, a.target.Files(), s.latest())
	var pods []*corev1.Pod
	if err == nil && s.live != nil {
		pods, err = s.live.Pods(ctx, a.target.Client)
	}
	if err != nil {
		return err
	}
	storedOf, podsOf := map[string][]store.Log{}, map[string][]*corev1.Pod{}
	for _, log := range stored.Logs {
		storedOf[log.Replica] = append(storedOf[log.Replica], log)
	}
	for _, pod := range pods {
		podsOf[naming.ReplicaName(pod)] = append(podsOf[naming.ReplicaName(pod)], pod)
	}
	streaming = streaming && s.live != nil && !s.live.State().Final() && (s.name == "" || !s.step().State.Final())
	printed, shown := 0, map[string]bool{}
	for _, step := range s.within() {
		id := pipeline.ID(step.Name)
		if streaming && !step.State.Final() {
			continue
		}
		own := *logs
		own.Stored, shown[id] = stored, true
		own.Stored.Logs = storedOf[id]
		count, printErr := own.PrintAll(ctx, podsOf[id])
		for _, job := range step.Jobs() {
			jobCount, jobErr := a.printJobOfStep(ctx, a.jobOf(ctx, s.latest(), job), id+"/", *logs)
			count, printErr = count+jobCount, errors.Join(printErr, jobErr)
		}
		if printed, err = printed+count, errors.Join(err, printErr); step.CachedFrom != "" {
			a.sayf("Step %s did not run, as it is cached from %s.", step.Name, step.CachedFrom)
			printed++
		}
	}
	if streaming {
		return errors.Join(err, a.followSteps(ctx, s, logs, shown))
	} else if printed == 0 {
		a.sayf("%s has no logs.", s.reference(s.step()))
	}
	return err
}

func scoped(scope string, line follow.Line) follow.Line {
	line.Replica = scope + line.Replica
	return line
}

func (a *app) printJobOfStep(ctx context.Context, job remains, scope string, logs follow.Logs) (_ int, err error) {
	emit := logs.Emit
	logs.Emit = func(line follow.Line) { emit(scoped(scope, line)) }
	var pods []*corev1.Pod
	if logs.Stored, err = follow.ListStored(ctx, a.target.Files(), job.latest()); err == nil && job.live != nil {
		pods, err = job.live.Pods(ctx, a.target.Client)
	}
	if err != nil {
		return 0, err
	}
	return logs.PrintAll(ctx, pods)
}

// followSteps streams until the selection has ended, without the steps that have been shown.
func (a *app) followSteps(ctx context.Context, s *selection, logs *follow.Logs, shown map[string]bool) error {
	logs.Admits = func(pod *corev1.Pod) bool {
		return !shown[naming.ReplicaName(pod)] && (naming.ReplicaName(pod) == pipeline.ID(s.name) || pipeline.Step{Name: workload.StepOf(pod)}.Within(s.name))
	}
	defer a.tellSteps(ctx, *s.live, s.name, func(scope string, line follow.Line) { logs.Emit(scoped(scope, line)) }, s.steps)()
	_, err := a.followUntil(ctx, *s.live, logs, a.endOfStep(ctx, s))
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// endOfStep returns a function that reports whether the selected step has ended. It reads no more often than is shown.
func (a *app) endOfStep(ctx context.Context, s *selection) func() bool {
	steps, readAt := journal.New(s.latest()), time.Now()
	return func() bool {
		if s.name != "" && time.Since(readAt) > fastestLook {
			_, _ = steps.Refresh(ctx, a.target.Files()) // the progress says so if that fails
			readAt = time.Now()
		}
		return steps.Steps[s.name].State.Final()
	}
}
