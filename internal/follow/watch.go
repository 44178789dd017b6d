// Package follow watches a job and streams its logs, through restarts of its
// pods and breaks in the connection.
package follow

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ml/trainyard/internal/local/home"
	"github.com/trainyard-ml/trainyard/internal/target"
	"github.com/trainyard-ml/trainyard/internal/workload"
)

// tick is how often a view is looked at even though nothing changed.
const tick = time.Second

// View is a job and its pods at one moment.
type View struct {
	Job  workload.Workload
	Pods []*corev1.Pod
	// Deleted says that the job is gone, and Job is the last that was seen of it.
	Deleted bool
	// Trouble is why the view may be outdated.
	Trouble error

	changed chan struct{}
}

// Watcher keeps a view of one job current.
type Watcher struct {
	target *target.Target

	mu   sync.Mutex
	view View
	pods map[types.UID]*corev1.Pod
}

// Watch starts to watch a job, until ctx ends.
func Watch(ctx context.Context, t *target.Target, w workload.Workload) (*Watcher, error) {
	// Read once by hand: an informer would retry a denied request in silence.
	pods, err := w.Pods(ctx, t.Client)
	if err != nil {
		return nil, err
	}
	watcher := &Watcher{target: t, view: View{Job: w, changed: make(chan struct{})}, pods: map[types.UID]*corev1.Pod{}}
	for _, pod := range pods {
		watcher.pods[pod.UID] = pod
	}
	jobs := &unstructured.UnstructuredList{}
	jobs.SetGroupVersionKind(w.GroupVersionKind())
	watcher.inform(ctx, jobs, w.DeepCopy(), client.MatchingFields{"metadata.name": w.GetName()},
		func(object client.Object, gone bool) {
			if object.GetUID() == w.GetUID() {
				watcher.view.Job, watcher.view.Deleted = workload.Workload{Unstructured: object.(*unstructured.Unstructured)}, gone
			}
		}, w.DeepCopy())
	var known []client.Object
	for _, pod := range pods {
		known = append(known, pod)
	}
	watcher.inform(ctx, &corev1.PodList{}, &corev1.Pod{}, client.MatchingLabelsSelector{Selector: w.PodSelector()},
		func(object client.Object, gone bool) {
			if gone {
				delete(watcher.pods, object.GetUID())
			} else if metav1.IsControlledBy(object, w) {
				watcher.pods[object.GetUID()] = object.(*corev1.Pod)
			}
		}, known...)
	return watcher, nil
}

// inform calls note, under the lock, for each change to the selected objects.
// The known ones are reported as gone if they went before the watch began.
func (w *Watcher) inform(ctx context.Context, list client.ObjectList, example runtime.Object, selector client.ListOption, note func(object client.Object, gone bool), known ...client.Object) {
	namespace := client.InNamespace(w.view.Job.GetNamespace())
	source := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, raw metav1.ListOptions) (runtime.Object, error) {
			result := list.DeepCopyObject().(client.ObjectList)
			// Any cached state would not do: it could be older than the job.
			raw.ResourceVersion, raw.Limit = "", 0
			return result, w.record(w.target.Client.List(ctx, result, namespace, selector, &client.ListOptions{Raw: &raw}))
		},
		WatchFuncWithContext: func(ctx context.Context, raw metav1.ListOptions) (watch.Interface, error) {
			stream, err := w.target.Client.Watch(ctx, list.DeepCopyObject().(client.ObjectList), namespace, selector, &client.ListOptions{Raw: &raw})
			return stream, w.record(err)
		},
	}
	handle := func(object any, gone bool) {
		if unknown, ok := object.(cache.DeletedFinalStateUnknown); ok {
			object = unknown.Obj
		}
		w.update(func() { note(object.(client.Object), gone) })
	}
	store, informer := cache.NewInformerWithOptions(cache.InformerOptions{ListerWatcher: source, ObjectType: example, Handler: cache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { handle(object, false) },
		DeleteFunc: func(object any) { handle(object, true) },
		UpdateFunc: func(old, current any) {
			if old.(client.Object).GetUID() != current.(client.Object).GetUID() {
				handle(old, true)
			}
			handle(current, false)
		},
	}})
	for _, object := range known {
		_ = store.Add(object) // it fails only for an object without metadata
	}
	go informer.RunWithContext(ctx)
}

func (w *Watcher) record(err error) error {
	// Old servers refuse a streamed list, and any may have forgotten a version. Both mend themselves.
	if !apierrors.IsInvalid(err) && !apierrors.IsBadRequest(err) && !apierrors.IsResourceExpired(err) && !errors.Is(err, context.Canceled) {
		w.update(func() { w.view.Trouble = err })
	}
	return err
}

func (w *Watcher) update(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
	close(w.view.changed)
	w.view.changed = make(chan struct{})
}

// View returns the present view.
func (w *Watcher) View() View {
	w.mu.Lock()
	defer w.mu.Unlock()
	view := w.view
	view.Pods = slices.Collect(maps.Values(w.pods))
	return view
}

// pod returns a pod, or nil once it is gone, and a channel that closes when that may have changed.
func (w *Watcher) pod(uid types.UID) (*corev1.Pod, <-chan struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.pods[uid], w.view.changed
}

// Until shows done each new view until it returns true. If local mode's
// background process dies meanwhile, it starts another.
func (w *Watcher) Until(ctx context.Context, progress func(string), done func(View) bool) error {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for {
		view := w.View()
		if done(view) {
			return nil
		}
		if apierrors.IsForbidden(view.Trouble) && !w.target.IsLocal() {
			return view.Trouble
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-view.changed:
		case <-ticker.C:
			if err := revive(ctx, w.target.Home, progress); err != nil {
				return err
			}
		}
	}
}

func revive(ctx context.Context, h home.Home, progress func(string)) error {
	if h == "" {
		return nil
	}
	if _, running := h.Running(); running {
		return nil
	}
	return h.Revive(ctx, progress)
}
