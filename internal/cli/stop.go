package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	katibv1 "github.com/trainyard-ml/trainyard/api/katib/v1beta1"
	"github.com/trainyard-ml/trainyard/internal/workload"
)

// teardownTimeout is how long a command waits for pods to go. They go on going after it.
const teardownTimeout = 5 * time.Minute

func (a *app) stopCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "stop NAME...",
		Short:             "Suspend jobs, which ends their pods",
		Long:              "Suspend jobs. Their pods get SIGTERM and their grace period, and are then deleted; logs and outputs stay.\nOf a job that has ended, the pods that still run are stopped.",
		Args:              someJobs,
		ValidArgsFunction: a.completeJobs,
		RunE: func(command *cobra.Command, names []string) error {
			jobs, err := a.findAll(command.Context(), names)
			if err != nil {
				return err
			}
			return a.stop(command.Context(), jobs)
		},
	}
}

func (a *app) stop(ctx context.Context, jobs []workload.Workload) error {
	// A search that is under way stops its own trials, and starts them again.
	named := slices.Clone(jobs)
	jobs = slices.DeleteFunc(jobs, func(w workload.Workload) bool {
		return w.IsTrial() && !w.State().Final() && slices.ContainsFunc(named, func(search workload.Workload) bool {
			return search.IsExperiment() && !search.State().Final() && search.GetNamespace() == w.GetNamespace() && search.GetName() == w.GetLabels()[katibv1.ExperimentLabel]
		})
	})
	for _, w := range jobs {
		if w.State().Final() {
			if err := w.StopSurvivors(ctx, a.target.Client); err != nil {
				return err
			}
			continue
		}
		if err := w.SetStopped(ctx, a.target.Client, true); err != nil {
			return err
		}
		a.sayf("Stopping %s.", w)
	}
	return a.awaitEach(ctx, jobs, workload.Workload.AwaitQuiet, func(w workload.Workload) {
		switch state := w.State(); {
		case state == workload.Suspended:
			a.sayf("Stopped %s. Start it again with: %s", w, a.suggest("resume", w))
		case state.Final():
			a.sayf("%s has ended (%s), and none of its pods runs any more.", w, state)
		default:
			a.sayf("%s was resumed meanwhile.", w)
		}
	})
}

// awaitEach waits for the pods of each job to go.
func (a *app) awaitEach(ctx context.Context, jobs []workload.Workload, await func(workload.Workload, context.Context, client.Client) error, done func(workload.Workload)) error {
	ctx, cancel := context.WithTimeout(ctx, teardownTimeout)
	defer cancel()
	for _, w := range jobs {
		if err := await(w, ctx, a.target.Client); errors.Is(ctx.Err(), context.DeadlineExceeded) {
			return fmt.Errorf("the pods of %s have not gone after %s; see: %s", w, teardownTimeout, a.suggest("get", w))
		} else if err != nil {
			return err
		}
		done(w)
	}
	return nil
}
