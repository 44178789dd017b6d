package workload

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/api/trainyard/v1alpha1"
	"github.com/trainyard-ml/trainyard/internal/framework"
	"github.com/trainyard-ml/trainyard/internal/job"
	"github.com/trainyard-ml/trainyard/internal/plain"
)

const pollInterval = 100 * time.Millisecond

// SetSuspended suspends or resumes the job.
func (w Workload) SetSuspended(ctx context.Context, api client.Client, suspend bool) error {
	spec := `{"runPolicy":{"suspend":%t}}`
	if w.isPlain() || w.IsRun() || w.GroupVersionKind() == framework.TrainJob.GroupVersionKind {
		spec = `{"suspend":%t}`
	}
	// The UID cannot change, so a namesake refuses this patch.
	patch := fmt.Appendf(nil, `{"metadata":{"uid":%q},"spec":`+spec+`}`, w.GetUID(), suspend)
	if w.isPlain() && plain.Managed(w.plain()) { // it stays suspended until its turn comes
		patch = fmt.Appendf(nil, `{"metadata":{"uid":%q,"annotations":{%q:"%t"}},"spec":{"suspend":true}}`, w.GetUID(), trainyard.Stopped, suspend)
	} else if w.IsExperiment() {
		patch = fmt.Appendf(nil, `{"metadata":{"uid":%q,"annotations":{%q:"%t"}}}`, w.GetUID(), trainyard.Stopped, suspend)
	}
	return api.Patch(ctx, w.Unstructured, client.RawPatch(types.MergePatchType, patch))
}

// StopSurvivors ends the pods that have outlived the job, keeping their logs.
func (w Workload) StopSurvivors(ctx context.Context, api client.Client) error {
	pods, err := w.Pods(ctx, api)
	for _, pod := range slices.DeleteFunc(pods, job.Ended) {
		if pod.Spec.NodeName == "" { // it has no logs, and no node to stop it
			err = errors.Join(err, client.IgnoreNotFound(api.Delete(ctx, pod)))
		} else {
			err = errors.Join(err, client.IgnoreNotFound(api.Patch(ctx, pod, client.RawPatch(types.MergePatchType, job.StopPatch(pod)))))
		}
	}
	return err
}

// AwaitQuiet waits until nothing of a stopped job runs any more, or it has been resumed after all.
func (w Workload) AwaitQuiet(ctx context.Context, api client.Client) error {
	if w.IsExperiment() {
		return w.awaitQuietTrials(ctx, api)
	}
	err := wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (bool, error) {
		if err := api.Get(ctx, client.ObjectKeyFromObject(w), w.Unstructured); err != nil {
			return true, client.IgnoreNotFound(err)
		}
		pods, err := w.Pods(ctx, api)
		state := w.Summarize(pods, time.Now()).State
		// A plain Job, a run, and a job that is over keep the pods that have ended.
		busy := slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return !w.isPlain() && !w.IsRun() && !state.Final() || !job.Ended(pod) })
		busy = busy || w.IsRun() && state == Suspended && w.Run().Status.State != v1alpha1.RunSuspended
		return !busy || state != Suspended && !state.Final(), err
	})
	if err == nil && w.IsRun() {
		return w.awaitQuietSteps(ctx, api)
	}
	return err
}

// Delete deletes the job, which stays until its pods are gone.
func (w Workload) Delete(ctx context.Context, api client.Client) error {
	return client.IgnoreNotFound(api.Delete(ctx, w.DeepCopy(), client.Preconditions{UID: new(w.GetUID())}, client.PropagationPolicy(metav1.DeletePropagationForeground)))
}

// AwaitGone waits until a deleted job is gone.
func (w Workload) AwaitGone(ctx context.Context, api client.Client) error {
	return wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (bool, error) {
		current := w.DeepCopy()
		err := api.Get(ctx, client.ObjectKeyFromObject(w), current)
		return apierrors.IsNotFound(err) || current.GetUID() != w.GetUID(), client.IgnoreNotFound(err)
	})
}

// maxEventSources bounds the requests that Events makes.
const maxEventSources = 4

// Events returns, oldest first, the warnings about the job and about its pods
// that have not started, with news of image pulls. They are only hints, so an
// error yields none.
func (w Workload) Events(ctx context.Context, api client.Client, pods []*corev1.Pod) []corev1.Event {
	sources := []types.UID{w.GetUID()}
	for _, pod := range pods {
		if pod.Status.Phase == corev1.PodPending && job.ObstacleOf(pod) == nil && len(sources) < maxEventSources {
			sources = append(sources, pod.UID)
		}
	}
	var events []corev1.Event
	for _, uid := range sources {
		var list corev1.EventList
		if api.List(ctx, &list, client.InNamespace(w.GetNamespace()), client.MatchingFields{"involvedObject.uid": string(uid)}) != nil {
			return nil
		}
		events = append(events, slices.DeleteFunc(list.Items, func(event corev1.Event) bool {
			// Our own kinds say in their status whatever is still in their way.
			inStatus := uid == w.GetUID() && (!w.isPlain() && event.Reason != "MixedWorldSize" || w.isPlain() && event.Reason != "FailedCreate")
			return inStatus || event.Reason == "FailedScheduling" || event.Type != corev1.EventTypeWarning && event.Reason != "Pulling"
		})...)
	}
	slices.SortStableFunc(events, func(a, b corev1.Event) int { return a.LastTimestamp.Compare(b.LastTimestamp.Time) })
	return events
}
