// Package retention frees the files of old jobs, for installations that ask for it.
package retention

import (
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ml/trainyard/internal/framework"
	"github.com/trainyard-ml/trainyard/internal/store"
	"github.com/trainyard-ml/trainyard/internal/workload"
)

// Sweep removes the files of the jobs that were over, and last written to, before
// a time, and the archives from before it that no record names. It goes on past failures.
func Sweep(ctx context.Context, files *store.Store, api client.Reader, before time.Time) error {
	namespaces, err := files.Namespaces(ctx)
	faults := []error{err}
	for _, namespace := range namespaces {
		jobs, err := files.Jobs(ctx, namespace, "")
		faults = append(faults, err)
		for _, job := range jobs {
			if job.UpdatedAt.Before(before) {
				faults = append(faults, removeIfOver(ctx, files, api, job, before))
			}
		}
		faults = append(faults, files.RemoveUnusedArchives(ctx, namespace, before))
	}
	return errors.Join(faults...)
}

func removeIfOver(ctx context.Context, files *store.Store, api client.Reader, job store.Usage, before time.Time) error {
	kinds := framework.WorkKinds()
	i := slices.IndexFunc(kinds, func(kind schema.GroupVersionKind) bool { return kind.Kind == job.Kind })
	if i < 0 {
		return nil // a later release's kind may still be running
	}
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(kinds[i])
	if err := api.Get(ctx, client.ObjectKey{Namespace: job.Namespace, Name: job.Name}, object); client.IgnoreNotFound(err) != nil {
		return err
	}
	if string(object.GetUID()) == job.UID {
		summary := workload.Workload{Unstructured: object}.Summarize(nil, before)
		if !summary.State.Final() || summary.FinishedAt != nil && summary.FinishedAt.After(before) {
			return nil
		}
	}
	klog.InfoS("Removing the files of an old job", "namespace", job.Namespace, "name", job.Name, "uid", job.UID, "bytes", job.Bytes)
	return files.Remove(ctx, job.Job)
}
