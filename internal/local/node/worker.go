package node

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trainyard-ml/trainyard/internal/local/launch"
	"github.com/trainyard-ml/trainyard/internal/local/node/lifecycle"
)

const (
	retryDelay = 500 * time.Millisecond
	// adoptionPoll is for a run that an earlier node left in the middle of starting.
	adoptionPoll = 50 * time.Millisecond
)

// worker looks after one pod: it gathers facts, asks lifecycle.Decide, acts and
// reports. Slow work runs in tasks, which post their results back to its loop.
type worker struct {
	node  *node
	dir   podDir
	key   types.NamespacedName
	owner types.UID

	latest   atomic.Pointer[corev1.Pod]
	wakeUp   chan struct{}
	gone     chan struct{}
	markGone func()
	results  chan func()
	tasks    sync.WaitGroup
	// settings is set once a container has started with them.
	settings atomic.Pointer[launch.Settings]
	warned   sync.Map

	// The rest belongs to the loop.
	record      podRecord
	saved       podRecord
	containers  map[string]*container
	endingSince time.Time
	reported    corev1.PodStatus
	released    bool
}

func newWorker(n *node, dir podDir, record podRecord) *worker {
	gone := make(chan struct{})
	return &worker{
		node: n, dir: dir, record: record, key: types.NamespacedName{Namespace: record.Namespace, Name: record.Name}, owner: record.Owner,
		wakeUp: make(chan struct{}, 1), results: make(chan func()), gone: gone, markGone: sync.OnceFunc(func() { close(gone) }),
	}
}

// follows reports whether this pod must wait for another's processes to end: those of a namesake, or of
// a force-deleted pod of its job, whose last checkpoint only some ranks of the next attempt would get.
func (w *worker) follows(other *worker) bool {
	return other.key == w.key || w.owner != "" && other.owner == w.owner && other.abandoned()
}

// abandoned reports whether the API lacks the pod, though it was not seen to end.
func (w *worker) abandoned() bool {
	pod := w.latest.Load()
	select {
	case <-w.gone:
		return pod == nil || !lifecycle.Terminal(pod.Status.Phase)
	default:
		return pod == nil
	}
}

func (w *worker) wake() {
	select {
	case w.wakeUp <- struct{}{}:
	default:
	}
}

// post has the loop apply a task's result, unless ctx ends first.
func (w *worker) post(ctx context.Context, result func()) {
	select {
	case w.results <- result:
	case <-ctx.Done():
	}
}

// run returns true once the pod is gone from the API and from this machine, and
// false if ctx ends before that.
func (w *worker) run(ctx context.Context) bool {
	if w.latest.Load() != nil {
		w.loop(ctx)
	}
	for ctx.Err() == nil {
		err := stopPod(ctx, w.dir, true)
		if err == nil {
			w.node.Devices.Return(w.dir.uid())
			if err := w.dir.remove(); err != nil {
				slog.Warn("cannot remove all of a deleted pod's files", "pod", w.key, "error", err)
			}
			return true
		}
		select {
		case <-ctx.Done():
		case <-time.After(retryDelay):
			slog.Warn("cannot stop a deleted pod", "pod", w.key, "error", err)
		}
	}
	return false
}

func (w *worker) loop(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	defer w.tasks.Wait()
	defer cancel()
	w.adopt(w.latest.Load())
	for ctx.Err() == nil {
		var alarm <-chan time.Time
		if at := w.sync(ctx); !at.IsZero() {
			alarm = time.After(time.Until(at))
		}
		select {
		case <-ctx.Done():
		case <-w.gone:
			return
		case <-w.wakeUp:
		case <-alarm:
		case apply := <-w.results:
			apply()
		}
	}
}

// adopt takes up a pod where its folder and its status say it is.
func (w *worker) adopt(pod *corev1.Pod) {
	w.record.Namespace, w.record.Name = pod.Namespace, pod.Name
	if w.record.StartTime.IsZero() {
		if w.record.StartTime = time.Now(); pod.Status.StartTime != nil {
			w.record.StartTime = pod.Status.StartTime.Time
		}
	}
	w.reported = pod.Status
	w.containers = map[string]*container{}
	for _, spec := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		w.containers[spec.Name] = &container{spec: &spec}
		w.recall(w.containers[spec.Name], pod)
	}
}

// sync takes one step and returns when to take the next if nothing happens, or zero.
func (w *worker) sync(ctx context.Context) time.Time {
	pod := w.latest.Load()
	facts := lifecycle.Facts{
		Pod: pod, StartTime: w.record.StartTime, Expired: w.record.Expired, EndingSince: w.endingSince,
		Held: w.node.hasPredecessor(w), Containers: map[string]lifecycle.Container{},
	}
	halfStarted := false
	for name, c := range w.containers {
		w.observe(ctx, c, pod)
		w.watchRun(ctx, c, pod)
		facts.Containers[name] = c.Container
		halfStarted = halfStarted || c.Current != nil && c.Current.Exit == nil && c.Current.StartedAt.IsZero()
	}
	now := time.Now()
	plan := lifecycle.Decide(facts, now)
	wakeAt := plan.WakeAt
	wakeWithin := func(delay time.Duration) {
		if at := time.Now().Add(delay); wakeAt.IsZero() || at.Before(wakeAt) {
			wakeAt = at
		}
	}
	if halfStarted {
		wakeWithin(adoptionPoll)
	}
	w.act(ctx, pod, plan, now)

	// While a pod is first being started, a status would only compete with that.
	if w.reported.StartTime == nil && now.Sub(w.record.StartTime) < quietStart && w.anyStarting() {
		wakeWithin(quietStart - now.Sub(w.record.StartTime))
	} else if err := w.report(ctx, facts, plan, now); err != nil && ctx.Err() == nil {
		slog.Warn("cannot report a pod's status", "pod", w.key, "error", err)
		wakeWithin(retryDelay)
	}
	return wakeAt
}

func (w *worker) act(ctx context.Context, pod *corev1.Pod, plan lifecycle.Plan, now time.Time) {
	if plan.Expired && !w.record.Expired {
		w.record.Expired = true
		w.node.events.Event(pod, corev1.EventTypeNormal, lifecycle.ReasonDeadlineExceeded, lifecycle.DeadlineMessage)
	}
	var saveErr error
	if w.record != w.saved {
		if saveErr = w.dir.write(w.record); saveErr == nil {
			w.saved = w.record
		}
	}
	if lifecycle.Terminal(plan.Phase) { // before the status lets the scheduler give them away
		w.node.Devices.Return(pod.UID)
	}
	if plan.Ending {
		w.endingSince = cmp.Or(w.endingSince, now)
		for _, c := range w.containers {
			if c.Starting {
				c.giveUp()
			}
		}
	}
	for _, start := range plan.Start {
		if c := w.containers[start.Container]; saveErr != nil {
			// Without the record, a later node could not find what is started now.
			w.block(c, pod, &startError{lifecycle.ReasonCreateError, saveErr})
			w.wake()
		} else {
			w.start(ctx, c, pod, start)
		}
	}
	for _, stop := range plan.Stop {
		w.stop(ctx, w.containers[stop.Container], pod, stop)
	}
}

func (w *worker) anyStarting() bool {
	for _, c := range w.containers {
		if c.Starting {
			return true
		}
	}
	return false
}
