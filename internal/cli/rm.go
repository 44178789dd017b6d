package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	katibv1 "github.com/trainyard-ml/trainyard/api/katib/v1beta1"
	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/local/home"
	"github.com/trainyard-ml/trainyard/internal/local/rmtree"
	"github.com/trainyard-ml/trainyard/internal/store"
	"github.com/trainyard-ml/trainyard/internal/target"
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
		if errors.Is(err, workload.ErrNoJob) { // an Experiment from a manifest has no files of its own
			found = remains{stored: []store.Job{{Namespace: a.ownNamespace(), Name: name}}, kind: katibv1.ExperimentKind.Kind}
			if trials, _ := a.leftByTrials(ctx, found); len(trials) > 0 {
				err = nil
			}
		}
		if err != nil {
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
		if found.kind == katibv1.ExperimentKind.Kind {
			if err := a.removeTrialsFiles(ctx, found); err != nil {
				a.warnOnce(fmt.Errorf("any logs and outputs of the trials of %s remain until rm is run again: %w", found.latest().Name, err))
			}
		}
		for _, job := range slices.DeleteFunc(slices.Clone(found.stored), func(job store.Job) bool { return job.UID == "" }) {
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

func (a *app) removeTrialsFiles(ctx context.Context, search remains) error {
	trials, err := a.leftByTrials(ctx, search)
	for i := 0; i < len(trials) && err == nil; i++ {
		err = a.removeFiles(ctx, trials[i])
	}
	if errors.Is(err, target.ErrNotInstalled) {
		return nil
	}
	return err
}

// leftByTrials lists the stored jobs of a search that is gone, but for those whose objects have outlived it.
// An earlier search of its name keeps its own, as an earlier job does.
func (a *app) leftByTrials(ctx context.Context, found remains) (left []store.Job, _ error) {
	search, began := found.latest(), time.Time{}
	if found.live != nil {
		began = found.live.GetCreationTimestamp().Time
	}
	usages, err := a.storedJobs(ctx, search.Namespace, "")
	live, listErr := workload.List(ctx, a.target.Client, search.Namespace, "")
	for _, usage := range usages {
		lives := func(w workload.Workload) bool {
			return string(w.GetUID()) == usage.UID && w.GetDeletionTimestamp() == nil
		}
		if usage.Experiment == search.Name && !usage.CreatedAt.Before(began) && listErr == nil && !slices.ContainsFunc(live, lives) {
			left = append(left, usage.Job)
		}
	}
	return left, cmp.Or(err, listErr)
}

// makeRoom removes the named jobs' workspaces first if they have filled the disk,
// as local mode could not start to remove anything else.
func (a *app) makeRoom(names []string) error {
	h, err := home.Open()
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
