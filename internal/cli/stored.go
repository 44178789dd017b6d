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

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/trainyard-ml/trainyard/internal/local/rmtree"
	"github.com/trainyard-ml/trainyard/internal/pipeline/journal"
	"github.com/trainyard-ml/trainyard/internal/store"
	"github.com/trainyard-ml/trainyard/internal/target"
	"github.com/trainyard-ml/trainyard/internal/workload"
)

// remains is what a name stands for: a job, or else the files of deleted ones.
type remains struct {
	// live is nil once the job is gone.
	live *workload.Workload
	// stored is oldest first.
	stored []store.Job
	kind   string
}

func remainsOf(w workload.Workload) remains {
	return remains{live: &w, stored: []store.Job{w.Record().Job}, kind: w.GetKind()}
}

func (r remains) latest() store.Job { return r.stored[len(r.stored)-1] }

// findRemains is find for the commands that work on a job's files, which outlive it.
func (a *app) findRemains(ctx context.Context, name string) (remains, error) {
	w, err := a.find(ctx, name)
	if err == nil {
		return remainsOf(w), nil
	} else if !errors.Is(err, workload.ErrNoJob) {
		return remains{}, err
	}
	return a.findDeleted(ctx, name, err)
}

// findDeleted returns err, which says that there is no such job, unless one has left files.
// The store also lists live jobs, so a namesake of another kind must not count.
func (a *app) findDeleted(ctx context.Context, reference string, err error) (remains, error) {
	var gone remains
	name, fits := workload.ParseReference(reference)
	usages, listErr := a.storedJobs(ctx, a.ownNamespace(), name)
	for _, usage := range usages {
		if fits(usage.Kind) {
			gone.stored, gone.kind, err = append(gone.stored, usage.Job), usage.Kind, nil
		}
	}
	if errors.Is(listErr, store.ErrUnavailable) {
		return gone, fmt.Errorf("%w. If it was deleted, its files cannot be looked for: %w", err, listErr)
	}
	return gone, err
}

// storedJobs takes an empty namespace for all of this machine's.
func (a *app) storedJobs(ctx context.Context, namespace, name string) (all []store.Usage, err error) {
	namespaces := []string{namespace}
	if namespace == "" {
		namespaces, err = store.New(a.target.Home.Store()).Namespaces(ctx)
	}
	for _, namespace := range namespaces {
		usages, listErr := a.target.Files().Jobs(ctx, namespace, name)
		all, err = append(all, usages...), cmp.Or(err, listErr)
	}
	return all, err
}

// removeFiles frees a deleted job's logs, outputs and code, and for a run those of its steps' jobs.
func (a *app) removeFiles(ctx context.Context, job store.Job) error {
	steps, _ := journal.Read(ctx, a.target.Files(), job) // if the store is down, the removal says so
	for _, step := range steps {
		for _, inner := range step.Jobs() {
			if err := a.removeFiles(ctx, store.Job{Namespace: job.Namespace, Name: inner.Name, UID: inner.UID}); err != nil {
				return err
			}
		}
	}
	// The record goes last, so that what remains can still be found.
	if a.target.IsLocal() {
		if err := rmtree.Remove(a.target.Home.WorkOf(job)); err != nil {
			return err
		}
		_ = os.Remove(filepath.Dir(a.target.Home.WorkOf(job))) // unless a namesake uses it
	}
	err := a.target.Files().Remove(ctx, job)
	if errors.Is(err, store.ErrNotFound) || errors.Is(err, target.ErrNotInstalled) {
		return nil
	}
	return err
}

// storedJob is a row of ls --stored. Its JSON form is a promise.
type storedJob struct {
	store.Job
	Kind      string    `json:"kind"`
	Bytes     int64     `json:"bytes"`
	CreatedAt time.Time `json:"createdAt"`
	Deleted   bool      `json:"deleted"`
}

func (a *app) listStored(ctx context.Context, everywhere bool, output format) error {
	if err := a.connect(ctx); err != nil {
		return err
	}
	namespace := a.scope()
	if everywhere && !a.target.IsLocal() {
		return usagef("a cluster's file store is read one namespace at a time; name it with -n")
	} else if everywhere {
		namespace = ""
	}
	usages, err := a.storedJobs(ctx, namespace, "")
	live, listErr := workload.List(ctx, a.target.Client, namespace, "")
	if err = cmp.Or(err, listErr); err != nil {
		return err
	}
	jobs, rows := []storedJob{}, [][]string{{"NAMESPACE", "NAME", "KIND", "SIZE", "AGE", "JOB"}}
	for _, usage := range usages {
		job := storedJob{Job: usage.Job, Kind: usage.Kind, Bytes: usage.Bytes, CreatedAt: usage.CreatedAt}
		if a.target.IsLocal() {
			job.Bytes += folderSize(a.target.Home.WorkOf(job.Job))
		}
		state := "exists"
		if job.Deleted = !slices.ContainsFunc(live, func(w workload.Workload) bool { return string(w.GetUID()) == job.UID }); job.Deleted {
			state = "deleted"
		}
		jobs = append(jobs, job)
		rows = append(rows, []string{job.Namespace, job.Name, job.Kind, humanBytes(job.Bytes), duration.HumanDuration(time.Since(job.CreatedAt)), state})
	}
	if output.json {
		return a.printJSON(jobs)
	}
	if len(jobs) == 0 {
		a.say("No job has stored logs or outputs.")
		return nil
	}
	return a.printTable(rows)
}

func folderSize(dir string) (size int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if info, err := entry.Info(); err == nil {
				size += info.Size()
			}
		}
		return nil
	})
	return size
}
