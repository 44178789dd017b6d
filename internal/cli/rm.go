package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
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
	if err := a.connectToRemove(ctx, names); err != nil {
		return err
	}
	var all []remains
	var jobs []workload.Workload
	for _, reference := range names {
		found, err := a.findRemains(ctx, reference)
		if name, fits := workload.ParseReference(reference); errors.Is(err, workload.ErrNoJob) && fits(katibv1.ExperimentKind.Kind) { // an Experiment from a manifest has no files of its own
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
	if a.target.IsLocal() && a.target.Home.NearlyFull() { // even a deletion has to be written
		for _, w := range jobs {
			if err := a.free(a.target.Home.WorkOf(w.Record().Job)); err != nil {
				return err
			}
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

// connectToRemove is connect, but frees the named jobs' workspaces if a full disk keeps local mode from starting.
// Only then does anything go before all names have been found.
func (a *app) connectToRemove(ctx context.Context, references []string) error {
	err := a.connect(ctx)
	if err == nil || ctx.Err() != nil || !a.isLocal() {
		return err
	}
	h, openErr := home.Open()
	if openErr != nil || !h.NearlyFull() {
		return err
	}
	for _, reference := range references {
		for _, folder := range workspacesOf(ctx, h, cmp.Or(a.namespace, metav1.NamespaceDefault), reference) {
			if err := a.free(folder); err != nil {
				return err
			}
		}
	}
	return a.connect(ctx)
}

// workspacesOf finds a job's folders without the API server.
func workspacesOf(ctx context.Context, h home.Home, namespace, reference string) (folders []string) {
	name, fits := workload.ParseReference(reference)
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return nil
	}
	namesakes := filepath.Join(h.Work(), namespace, name)
	if name == reference {
		return []string{namesakes}
	}
	usages, _ := store.New(h.Store()).Jobs(ctx, namespace, name) // nothing goes whose kind is not known
	for _, usage := range usages {
		if fits(usage.Kind) {
			folders = append(folders, filepath.Join(namesakes, usage.UID))
		}
	}
	return folders
}

// free removes a workspace ahead of its job, and says so, as the job may yet stay.
func (a *app) free(folder string) error {
	if _, err := os.Lstat(folder); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err := rmtree.Remove(folder); err != nil {
		return err
	}
	a.sayf("Freed %s first, as its disk is nearly full.", folder)
	return nil
}
