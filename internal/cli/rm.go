package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/workload"
)

func (a *app) rmCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "rm NAME...",
		Aliases:           []string{"delete"},
		Short:             "Delete jobs with their pods and logs",
		Long:              "Delete jobs with their pods and logs. Volume claims, ConfigMaps and Secrets stay.",
		Args:              someJobs,
		ValidArgsFunction: a.completeJobs,
		RunE:              func(command *cobra.Command, names []string) error { return a.remove(command.Context(), names) },
	}
}

func (a *app) remove(ctx context.Context, names []string) error {
	jobs, err := a.findAll(ctx, names)
	if err != nil {
		return err
	}
	for _, w := range jobs {
		if err := w.Delete(ctx, a.target.Client); err != nil {
			return err
		}
	}
	return a.awaitEach(ctx, jobs, workload.Workload.AwaitGone, func(w workload.Workload) {
		if a.target.IsLocal() {
			_ = a.target.Home.Launches().Forget(w.GetAnnotations()[trainyard.Submission]) // housekeeping tries again
		}
		a.sayf("Removed %s.", w)
	})
}
