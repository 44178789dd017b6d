package cli

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/trainyard-ml/trainyard/internal/job"
	"github.com/trainyard-ml/trainyard/internal/local/home"
	"github.com/trainyard-ml/trainyard/internal/local/node"
	"github.com/trainyard-ml/trainyard/internal/target"
	"github.com/trainyard-ml/trainyard/internal/workload"
)

func (a *app) downCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "down",
		Short: "Stop local mode and everything it runs",
		Long:  "Stop local mode. Notebooks, and jobs that have not ended, are stopped first, and can be resumed.\nJobs, their logs, outputs and volumes are kept.",
		Args:  noArguments,
		RunE:  func(command *cobra.Command, _ []string) error { return a.down(command.Context()) },
	}
}

func (a *app) down(ctx context.Context) error {
	if err := a.requireLocal("down"); err != nil {
		return err
	}
	h, err := home.Open()
	if err != nil {
		return err
	}
	_, running := h.Running()
	if !running && !node.Busy(h.Pods()) {
		a.say("Local mode is not running.")
		return h.Down(ctx)
	}
	// Whatever is wrong with the control plane, down must still stop everything.
	if err := a.stopLocalJobs(ctx, h); ctx.Err() != nil {
		return ctx.Err()
	} else if err != nil {
		a.sayf("warning: jobs could not be suspended, so they will find that their pods have failed: %v", err)
	}
	if err := errors.Join(h.Down(ctx), node.StopAll(ctx, h.Pods())); err != nil {
		return err
	}
	a.say("Local mode is down.")
	return nil
}

func (a *app) stopLocalJobs(ctx context.Context, h home.Home) (err error) {
	if err := h.Up(ctx, a.say); err != nil {
		return err
	}
	if a.target, err = target.Local(h, a.console); err != nil {
		return err
	}
	listing, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	jobs, err := workload.List(listing, a.target.Client, "", "")
	if err != nil {
		return err
	}
	pods, err := workload.PodsByJob(listing, a.target.Client, "", jobs)
	if err != nil {
		return err
	}
	// An ended job's survivors count too, or the next start would run them again.
	return errors.Join(a.stopLocalNotebooks(ctx), a.stop(ctx, slices.DeleteFunc(jobs, func(w workload.Workload) bool {
		state := w.State()
		return (state.Final() || state == workload.Suspended) && len(slices.DeleteFunc(pods[w.GetUID()], job.Ended)) == 0
	})))
}
