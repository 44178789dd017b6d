package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/record"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/job"
	"github.com/trainyard-ml/trainyard/internal/notebook"
)

// notebooksAtOnce is more than one because a pass may wait for a server that is too busy to answer.
const notebooksAtOnce = 8

// Notebooks says how notebooks are run.
type Notebooks struct {
	// Pipelines is where they reach the server for Kubeflow's client.
	Pipelines string
	// IdleTimeout, unless it is zero, holds for all.
	IdleTimeout time.Duration
	// Access is set in local mode. It returns the files with which a notebook acts as a service account.
	Access func(ctx context.Context, namespace, account string) (map[string][]byte, error)
}

// notebookReconciler keeps a StatefulSet for each notebook, and stops those that are idle.
type notebookReconciler struct {
	Notebooks
	client  client.Client
	live    client.Reader
	made    cache.Cache
	network job.Network
	events  record.EventRecorder
}

func addNotebookReconciler(mgr manager.Manager, r *notebookReconciler) error {
	named, err := labels.Parse(kubeflowv1.NotebookNameLabel)
	if err != nil {
		return err
	}
	r.client, r.live = mgr.GetClient(), mgr.GetAPIReader()
	// The manager's own cache has only jobs' pods.
	r.made, err = cache.New(mgr.GetConfig(), cache.Options{
		HTTPClient: mgr.GetHTTPClient(), Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper(), DefaultLabelSelector: named, DefaultTransform: cache.TransformStripManagedFields(),
	})
	if err != nil {
		return err
	}
	itsNotebook := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, made client.Object) []reconcile.Request {
		return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: made.GetNamespace(), Name: made.GetLabels()[kubeflowv1.NotebookNameLabel]}}}
	})
	return errors.Join(mgr.Add(r.made), builder.ControllerManagedBy(mgr).For(notebook.Empty()).
		WatchesRawSource(source.Kind[client.Object](r.made, &corev1.Pod{}, itsNotebook)).
		WatchesRawSource(source.Kind[client.Object](r.made, &appsv1.StatefulSet{}, itsNotebook)).
		WithOptions(controller.Options{RateLimiter: backoff(), MaxConcurrentReconciles: notebooksAtOnce}).Complete(r))
}

// Reconcile makes one pass over a notebook.
func (r *notebookReconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	object := notebook.Empty()
	if err := r.client.Get(ctx, request.NamespacedName, object); err != nil || object.GetDeletionTimestamp() != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	n, blocked := notebook.From(object)
	set, pod := &appsv1.StatefulSet{}, &corev1.Pod{}
	err := errors.Join(client.IgnoreNotFound(r.made.Get(ctx, request.NamespacedName, set)), client.IgnoreNotFound(r.made.Get(ctx, client.ObjectKey{Namespace: n.Namespace, Name: n.PodName()}, pod)))
	if err != nil {
		return reconcile.Result{}, err
	}
	if !metav1.IsControlledBy(set, n) {
		set, pod = nil, nil
	} else if !metav1.IsControlledBy(pod, set) {
		pod = nil
	}
	if blocked == nil || n.Stopped() {
		blocked = r.converge(ctx, n, set, pod)
	}
	if errors.Is(blocked, errStale) {
		return reconcile.Result{RequeueAfter: time.Second}, nil
	}
	timeout, badTimeout := n.IdleTimeout(r.IdleTimeout)
	_, badHeaders := n.Headers()
	var seen notebook.Sighting
	if n.Serving(pod) {
		seen = n.Look(ctx, "http://"+job.HostPort(pod.Status.PodIP, notebook.PortOf(&pod.Spec)))
	}
	err = r.writeStatus(ctx, object, n, n.NewStatus(pod, cmp.Or(blocked, badTimeout, badHeaders), seen))
	var result reconcile.Result
	if err == nil && n.Serving(pod) {
		watch := n.WatchIdleness(seen, readySince(pod), timeout, time.Now())
		result.RequeueAfter, err = watch.Again, r.noteUse(ctx, object, watch, timeout)
	}
	if errors.Is(err, errStale) {
		return reconcile.Result{RequeueAfter: time.Second}, nil
	} else if err = errors.Join(err, blocked); err != nil {
		return reconcile.Result{}, err
	}
	return result, nil
}

func readySince(pod *corev1.Pod) time.Time {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady {
			return condition.LastTransitionTime.Time
		}
	}
	return time.Now()
}

// converge takes one step. The set and the pod may be nil.
func (r *notebookReconciler) converge(ctx context.Context, n notebook.Notebook, set *appsv1.StatefulSet, pod *corev1.Pod) error {
	running := set != nil && ptr.Deref(set.Spec.Replicas, 1) > 0
	switch {
	case n.Stopped() && running:
		set.Spec.Replicas = new(int32(0))
		return staleIfChanged(r.client.Update(ctx, set))
	case n.Stopped():
		return nil
	case !running || !n.Current(set):
		return r.start(ctx, n, set)
	case pod == nil:
		return r.rehearsePod(ctx, n, set)
	case pod.DeletionTimestamp == nil && !n.Current(pod) && set.Status.ObservedGeneration >= set.Generation:
		return staleIfChanged(r.client.Delete(ctx, pod, client.Preconditions{UID: &pod.UID}))
	}
	return nil
}

func (r *notebookReconciler) writeStatus(ctx context.Context, object *unstructured.Unstructured, n notebook.Notebook, status kubeflowv1.NotebookStatus) (err error) {
	if n.Status.Conditions != nil && equality.Semantic.DeepEqual(n.Status, status) {
		return nil
	}
	if object.Object["status"], err = runtime.DefaultUnstructuredConverter.ToUnstructured(&status); err != nil {
		return err
	}
	return staleIfChanged(r.client.Status().Update(ctx, object))
}

// noteUse changes nothing if the notebook has changed meanwhile, as by the proxy's news of somebody at work.
func (r *notebookReconciler) noteUse(ctx context.Context, object *unstructured.Unstructured, watch notebook.Watch, timeout time.Duration) error {
	notes := labels.Set{}
	if !watch.Note.IsZero() {
		notes[kubeflowv1.NotebookLastActivity] = watch.Note.UTC().Format(time.RFC3339)
	}
	if now := time.Now().UTC().Format(time.RFC3339); watch.Cull {
		notes[kubeflowv1.NotebookStopped], notes[trainyard.Culled] = now, now
	}
	if len(notes) == 0 {
		return nil
	}
	before := object.DeepCopy()
	object.SetAnnotations(labels.Merge(object.GetAnnotations(), notes))
	err := r.client.Patch(ctx, object, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
	if err == nil && watch.Cull {
		r.events.Event(object, corev1.EventTypeNormal, "Culled", fmt.Sprintf("Stopped after being idle for %s. Its volumes are kept.", timeout))
	}
	return staleIfChanged(err)
}
