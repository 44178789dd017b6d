package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/trainyard-ml/trainyard/internal/follow"
	"github.com/trainyard-ml/trainyard/internal/workload"
)

func (a *app) waitCommand() *cobra.Command {
	var output format
	var timeout time.Duration
	var wanted string
	var states []string
	for _, state := range workload.States {
		states = append(states, string(state))
	}
	command := &cobra.Command{
		Use:               "wait NAME",
		Short:             "Wait for a job to succeed",
		Long:              "Wait for a job to succeed, or to reach another state. The exit status is 1 if it ends otherwise or the time runs out.",
		Args:              oneJob,
		ValidArgsFunction: a.completeJobs,
		RunE: func(command *cobra.Command, args []string) error {
			i := slices.IndexFunc(states, func(state string) bool { return strings.EqualFold(state, wanted) })
			if i < 0 {
				return usagef("--for takes one of %s, not %q", strings.Join(states, ", "), wanted)
			}
			if timeout < 0 {
				return usagef("--timeout must not be negative")
			}
			return a.wait(command.Context(), args[0], workload.States[i], timeout, output)
		},
	}
	command.Flags().StringVar(&wanted, "for", string(workload.Succeeded), "the state to wait for")
	command.Flags().DurationVar(&timeout, "timeout", 0, "give up after this long, such as 90s or 2h")
	completeFlag(command, "for", cobra.FixedCompletions(states, cobra.ShellCompDirectiveNoFileComp))
	output.addFlag(command)
	return command
}

func (a *app) wait(ctx context.Context, name string, wanted workload.State, timeout time.Duration, output format) error {
	w, err := a.find(ctx, name)
	if err != nil {
		return err
	}
	watcher, err := follow.Watch(ctx, a.target, w)
	if err != nil {
		return err
	}
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	narrator := a.narrator()
	var end ending
	stopTelling := func() {}
	if w.IsExperiment() && !w.State().Final() {
		stopTelling = a.tellTrials(ctx, w)
	}
	err = watcher.Until(ctx, a.say, func(view follow.View) bool {
		end = narrator.observe(ctx, view)
		return end.State == wanted || end.State.Final() || end.deleted
	})
	stopTelling()
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		err = fmt.Errorf("%s is still %s after %s", w, end.State, timeout)
	case err != nil:
		return err
	case end.State == wanted, wanted == workload.Running && end.State == workload.Succeeded:
		a.sayf("%s is %s.", w, end.State)
	case end.State == workload.Failed:
		err = fmt.Errorf("%s failed: %s", w, end.Message)
	case end.State == workload.Succeeded:
		err = fmt.Errorf("%s succeeded, and so will never be %s", w, wanted)
	default:
		err = fmt.Errorf("%s was deleted", w)
	}
	if output.json {
		return errors.Join(err, a.printJSON(end.Summary))
	}
	return err
}
