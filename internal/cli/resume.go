package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/trainyard-ml/trainyard/internal/workload"
)

func (a *app) resumeCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "resume NAME...",
		Short:             "Start stopped jobs again, or the rest of a pipeline's run that failed",
		Args:              someJobs,
		ValidArgsFunction: a.completeJobs,
		RunE:              func(command *cobra.Command, names []string) error { return a.resume(command.Context(), names) },
	}
}

func (a *app) resume(ctx context.Context, names []string) error {
	jobs, err := a.findAll(ctx, names)
	if err != nil {
		return err
	}
	for _, w := range jobs {
		switch state := w.State(); {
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
			if err := a.setSuspended(ctx, w, false); err != nil {
				return err
			}
			a.sayf("Resumed %s. Follow it with: %s -f", w, a.suggest("logs", w))
		}
	}
	return nil
}
