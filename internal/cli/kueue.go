package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ml/trainyard/internal/job"
	"github.com/trainyard-ml/trainyard/internal/workload"
)

const (
	// kueueJobLabel holds, on a Workload, the UID of its job.
	kueueJobLabel = "kueue.x-k8s.io/job-uid"
	kueuePatience = 10 * time.Second
)

var kueueWorkload = schema.GroupKind{Group: "kueue.x-k8s.io", Kind: "Workload"}

// warnOfAbsentKueue speaks of the jobs that count on a Kueue which the target lacks.
func (a *app) warnOfAbsentKueue(jobs []*unstructured.Unstructured) {
	for _, object := range jobs {
		queue := object.GetLabels()[job.KueueLabel]
		if queue == "" {
			continue
		}
		if _, err := a.target.Client.RESTMapper().RESTMapping(kueueWorkload); meta.IsNoMatchError(err) {
			a.sayOnce("warning: " + a.target.Name + " has no Kueue, so a job for its queue " + queue + " waits in none. If it is created suspended, start it with: trainyard resume")
		}
	}
}

// kueueWorkloads returns what Kueue keeps for a job, which is nothing unless the job is in one of its queues.
func (a *app) kueueWorkloads(ctx context.Context, w workload.Workload) ([]unstructured.Unstructured, error) {
	if w.GetLabels()[job.KueueLabel] == "" {
		return nil, nil
	}
	mapping, err := a.target.Client.RESTMapper().RESTMapping(kueueWorkload)
	if meta.IsNoMatchError(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var list unstructured.UnstructuredList
	list.SetGroupVersionKind(mapping.GroupVersionKind)
	err = a.target.Client.List(ctx, &list, client.InNamespace(w.GetNamespace()), client.MatchingLabels{kueueJobLabel: string(w.GetUID())})
	return list.Items, err
}

// setSuspended goes through Kueue for a job in its queue. Kueue would resume one
// that is merely suspended, and suspend one that is resumed before its turn.
func (a *app) setSuspended(ctx context.Context, w workload.Workload, suspend bool) error {
	kept, err := a.kueueWorkloads(ctx, w)
	for i := 0; i < len(kept) && err == nil; i++ {
		err = a.target.Client.Patch(ctx, &kept[i], client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"active":%t}}`, !suspend)))
	}
	switch {
	case err != nil:
		return fmt.Errorf("%s is in a queue of Kueue, so it is stopped and resumed through its Workload: %w", w, err)
	case len(kept) > 0 && !suspend:
		return nil
	case len(kept) > 0:
		// Until it has seen the change, it would undo ours. If it is down, the job is stopped all the same.
		_ = wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, kueuePatience, true, func(ctx context.Context) (bool, error) {
			err := a.target.Client.Get(ctx, client.ObjectKeyFromObject(w), w.Unstructured)
			return w.State() == workload.Suspended || w.State().Final(), err
		})
	}
	return w.SetSuspended(ctx, a.target.Client, suspend)
}

// waitsInKueue reports whether Kueue will resume a suspended job by itself.
func (a *app) waitsInKueue(ctx context.Context, w workload.Workload) bool {
	kept, _ := a.kueueWorkloads(ctx, w) // then it counts as stopped
	return slices.ContainsFunc(kept, func(one unstructured.Unstructured) bool {
		active, found, _ := unstructured.NestedBool(one.Object, "spec", "active")
		return active || !found
	})
}
