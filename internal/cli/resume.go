package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/trainyard-ml/trainyard/internal/tune"
	"github.com/trainyard-ml/trainyard/internal/workload"
)

func (a *app) resumeCommand() *cobra.Command {
	var trials int32
	command := &cobra.Command{
		Use:               "resume NAME...",
		Short:             "Start stopped jobs again, or the rest of a pipeline's run that failed",
		Args:              someJobs,
		ValidArgsFunction: a.completeJobs,
		RunE: func(command *cobra.Command, names []string) error {
			if command.Flags().Changed("trials") && (trials < 1 || trials > tune.MaxTrials) {
				return usagef("--trials must be from 1 to %d", tune.MaxTrials)
			}
			return a.resume(command.Context(), names, trials)
		},
	}
	command.Flags().Int32Var(&trials, "trials", 0, "give a search this many trials in all, even one that has ended")
	return command
}

func (a *app) resume(ctx context.Context, names []string, trials int32) error {
	jobs, err := a.findAll(ctx, names)
	if err != nil {
		return err
	}
	for _, w := range jobs {
		if trials > 0 {
			if err := a.extendSearch(ctx, w, trials); err != nil {
				return err
			}
		}
		switch state := w.State(); {
		case trials > 0 && state != workload.Suspended:
			a.sayf("%s goes on to %d trials. Follow it with: %s", w, trials, a.suggestFollowing(w))
		case state.Final() && w.IsExperiment():
			return fmt.Errorf("%s has ended (%s); to give one that has run all its trials more, add --trials", w, state)
		case state == workload.Failed && w.IsRun():
			if err := workload.Retry(ctx, a.target.Client, w.Unstructured, w.Run().Status.Resumes); err != nil {
				return err
			}
			a.sayf("Resumed %s, which keeps the steps that succeeded. Follow it with: %s -f", w, a.suggest("logs", w))
		case state.Final():
			return fmt.Errorf("%s has ended (%s) and cannot be resumed; run its manifest again with --replace", w, state)
		case state != workload.Suspended:
			a.sayf("%s is not stopped.", w)
		default:
			if err := w.SetStopped(ctx, a.target.Client, false); err != nil {
				return err
			}
			a.sayf("Resumed %s. Follow it with: %s", w, a.suggestFollowing(w))
		}
	}
	return nil
}

func (a *app) extendSearch(ctx context.Context, w workload.Workload, trials int32) error {
	if !w.IsExperiment() {
		return usagef("--trials is for a search, and %s is none", w)
	}
	switch status := w.Experiment().Status; {
	case status.Ended() && status.Present().Reason != tune.MaxTrialsReached:
		return fmt.Errorf("more trials would not help %s: %s; start a new search", w, status.Present().Message)
	case trials <= status.Trials:
		return usagef("--trials counts those that %s has had; give more than %d", w, status.Trials)
	}
	return w.SetTrials(ctx, a.target.Client, trials)
}
