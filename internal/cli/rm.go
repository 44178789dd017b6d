package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/local/home"
	"github.com/trainyard-ml/trainyard/internal/local/rmtree"
	"github.com/trainyard-ml/trainyard/internal/store"
	"github.com/trainyard-ml/trainyard/internal/workload"
)

func (a *app) rmCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "rm NAME...",
		Aliases: []string{"delete"},
		Short:   "Delete jobs with their pods, logs, outputs and checkpoints",
		Long: "Delete jobs with their pods, logs, outputs and checkpoints, or the files of jobs that were deleted in another way.\n" +
			"Volume claims, ConfigMaps and Secrets stay.",
		Args:              someJobs,
		ValidArgsFunction: a.completeJobs,
		RunE:              func(command *cobra.Command, names []string) error { return a.remove(command.Context(), names) },
	}
}

func (a *app) remove(ctx context.Context, names []string) error {
	if err := a.makeRoom(names); err != nil {
		return err
	}
	var all []remains
	var jobs []workload.Workload
	for _, name := range names {
		found, err := a.findRemains(ctx, name)
		if err != nil {
			return err
		}
		if found.stored, err = a.withTrials(ctx, found); err != nil {
			return err
		}
		if all = append(all, found); found.live != nil {
			jobs = append(jobs, *found.live)
		}
	}
	for _, w := range jobs {
		if err := w.Delete(ctx, a.target.Client); err != nil {
			return err
		}
	}
	err := a.awaitEach(ctx, jobs, workload.Workload.AwaitGone, func(w workload.Workload) {
		if a.target.IsLocal() && metav1.GetControllerOfNoCopy(w) == nil { // a step or a trial shares its owner's
			_ = a.target.Home.Launches().Forget(w.GetAnnotations()[trainyard.Submission]) // housekeeping tries again
		}
		a.sayf("Removed %s.", w)
	})
	if err != nil {
		return err
	}
	for _, found := range all {
		for _, job := range found.stored {
			if err := a.removeFiles(ctx, job); err != nil && found.live == nil {
				return err
			} else if err != nil { // a store that is down does not keep a job from being deleted
				a.warnOnce(fmt.Errorf("any logs and outputs of %s remain until rm is run again: %w", job.Name, err))
			}
		}
		if found.live == nil {
			a.sayf("Removed the logs and outputs of %s.", found.latest().Name)
		}
	}
	return nil
}

// withTrials lists the files of a search's trials before its own. It stops the search first, so that none is made unseen.
func (a *app) withTrials(ctx context.Context, found remains) ([]store.Job, error) {
	if found.live == nil || !found.live.IsExperiment() {
		return found.stored, nil
	} else if !found.live.State().Final() {
		if err := found.live.SetSuspended(ctx, a.target.Client, true); err != nil {
			return nil, err
		}
	}
	search, err := a.searchOf(ctx, found)
	var all []store.Job
	for _, trial := range search.trials {
		if trial.Status.JobUID != "" {
			all = append(all, workload.OfTrial(trial).Record().Job)
		}
	}
	return append(all, found.stored...), err
}

// makeRoom removes the named jobs' workspaces first if they have filled the disk,
// as local mode could not start to remove anything else.
func (a *app) makeRoom(names []string) error {
	h, err := home.Locate()
	if err != nil || !a.isLocal() || !h.NearlyFull() {
		return nil
	}
	for _, name := range names {
		if len(validation.IsDNS1123Subdomain(name)) == 0 {
			err = errors.Join(err, rmtree.Remove(filepath.Join(h.Work(), cmp.Or(a.namespace, metav1.NamespaceDefault), name)))
		}
	}
	return err
}
