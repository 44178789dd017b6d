package workload

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ml/trainyard/internal/job"
)

const (
	// kueueJobLabel holds, on a Workload, the UID of its job.
	kueueJobLabel = "kueue.x-k8s.io/job-uid"
	kueuePatience = 10 * time.Second
)

// kueueWorkloads returns what Kueue keeps for a job, which is nothing unless the job is in one of its queues.
func (w Workload) kueueWorkloads(ctx context.Context, api client.Client) ([]unstructured.Unstructured, error) {
	if w.GetLabels()[job.KueueLabel] == "" {
		return nil, nil
	}
	mapping, err := api.RESTMapper().RESTMapping(job.KueueWorkload)
	if meta.IsNoMatchError(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var list unstructured.UnstructuredList
	list.SetGroupVersionKind(mapping.GroupVersionKind)
	err = api.List(ctx, &list, client.InNamespace(w.GetNamespace()), client.MatchingLabels{kueueJobLabel: string(w.GetUID())})
	return list.Items, err
}

// SetStopped is SetSuspended, but goes through Kueue for a job in its queue. Kueue would resume one
// that is merely suspended, and suspend one that is resumed before its turn.
func (w Workload) SetStopped(ctx context.Context, api client.Client, suspend bool) error {
	kept, err := w.kueueWorkloads(ctx, api)
	for i := 0; i < len(kept) && err == nil; i++ {
		err = api.Patch(ctx, &kept[i], client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"active":%t}}`, !suspend)))
	}
	switch {
	case err != nil:
		return fmt.Errorf("%s is in a queue of Kueue, so it is stopped and resumed through its Workload: %w", w, err)
	case len(kept) > 0 && !suspend:
		return nil
	case len(kept) > 0:
		// Until it has seen the change, it would undo ours. If it is down, the job is stopped all the same.
		_ = wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, kueuePatience, true, func(ctx context.Context) (bool, error) {
			err := api.Get(ctx, client.ObjectKeyFromObject(w), w.Unstructured)
			return w.State() == Suspended || w.State().Final(), err
		})
	}
	return w.SetSuspended(ctx, api, suspend)
}

// WaitsInKueue reports whether Kueue will resume a suspended job by itself.
func (w Workload) WaitsInKueue(ctx context.Context, api client.Client) bool {
	kept, _ := w.kueueWorkloads(ctx, api) // then it counts as stopped
	return slices.ContainsFunc(kept, func(one unstructured.Unstructured) bool {
		active, found, _ := unstructured.NestedBool(one.Object, "spec", "active")
		return active || !found
	})
}
