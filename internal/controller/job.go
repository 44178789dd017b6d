package controller

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/census"
	"github.com/trainyard-ml/trainyard/internal/framework"
	"github.com/trainyard-ml/trainyard/internal/job"
)

const (
	concurrentJobs = 8
	// longestRetry is how late a job notices that, say, its quota was raised.
	longestRetry = 15 * time.Second
)

// errStale ends a pass that worked from an outdated job. The newer one starts another.
var errStale = errors.New("the job has changed")

// jobReconciler runs the jobs of one kind.
type jobReconciler struct {
	kind    *framework.Kind
	network job.Network
	client  client.Client
	live    client.Reader
	events  record.EventRecorder
	census  *census.Census
	queue   *queuer
	logs    listener
	groups  *podGroups
	// secureLogs is called before pods are deleted.
	secureLogs func(context.Context, ...*corev1.Pod)
	attached   attachedMemory
	snapshots  snapshotMemory
	// obstacles paces the retries of creations that the API server refused.
	obstacles workqueue.TypedRateLimiter[reconcile.Request]
	// atWork counts the passes that are under way.
	atWork atomic.Int32
}

func addJobReconciler(ctx context.Context, mgr manager.Manager, r *jobReconciler) error {
	r.client, r.live, r.obstacles = mgr.GetClient(), mgr.GetAPIReader(), backoff()
	// Asked for now, the informer runs in a standby too, and counts towards readiness.
	if _, err := mgr.GetCache().GetInformer(ctx, r.newObject()); err != nil {
		return err
	}
	countDeletions := predicate.Funcs{DeleteFunc: func(e event.DeleteEvent) bool {
		jobsDeleted.WithLabelValues(e.Object.GetNamespace(), r.kind.Framework).Inc()
		return true
	}}
	return builder.ControllerManagedBy(mgr).
		For(r.newObject(), builder.WithPredicates(countDeletions)).
		Watches(&corev1.Pod{}, ownedBy(r.kind.GroupKind())).
		Watches(&corev1.Service{}, ownedBy(r.kind.GroupKind())).
		WatchesRawSource(r.groups).
		WatchesRawSource(lostNodes(r.census, r.kind.Kind)).
		WatchesRawSource(r.queue.source()).
		WithOptions(controller.Options{MaxConcurrentReconciles: concurrentJobs, RateLimiter: backoff()}).
		Complete(r)
}

// ownedBy wakes the controller of an object, if that is of a namespaced kind. The builder's Owns looks the kind's scope up at every event.
func ownedBy(kind schema.GroupKind) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(_ context.Context, object client.Object) []reconcile.Request {
		owner := metav1.GetControllerOfNoCopy(object)
		if owner == nil || owner.Kind != kind.Kind || !strings.HasPrefix(owner.APIVersion, kind.Group+"/") {
			return nil
		}
		return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: object.GetNamespace(), Name: owner.Name}}}
	})
}

func backoff() workqueue.TypedRateLimiter[reconcile.Request] {
	return workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](100*time.Millisecond, longestRetry)
}

func (r *jobReconciler) newObject() *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(r.kind.GroupVersionKind)
	return object
}

// Reconcile makes one pass over a job.
func (r *jobReconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	r.atWork.Add(1)
	defer r.atWork.Add(-1)
	object := r.newObject()
	if err := r.client.Get(ctx, request.NamespacedName, object); err != nil {
		r.obstacles.Forget(request)
		r.attached.Delete(request.NamespacedName)
		r.snapshots.Delete(request.NamespacedName)
		r.logs.heard.Delete(request.NamespacedName)
		r.queue.leave(request.NamespacedName)
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	j := r.kind.Convert(object)
	facts, err := r.gather(ctx, j)
	if err != nil {
		return reconcile.Result{}, err
	}
	if r.kind == framework.TrainJob {
		j = r.layOut(ctx, object, j, &facts)
	}
	if err := r.handOver(ctx, object, j, &facts); err != nil {
		return reconcile.Result{}, err
	}
	r.askTurn(ctx, object, j, &facts)
	if turn := facts.Turn; turn != nil && !turn.Admitted && turn.Wait == "" && len(j.Status.Conditions) == 0 {
		return reconcile.Result{}, nil // the desk is about to say, and to wake the job
	}
	plan := job.Decide(j, facts)
	if plan.Idle {
		return reconcile.Result{}, nil
	}

	met, err := r.carryOut(ctx, object, j, facts, &plan)
	if errors.Is(err, errStale) {
		return reconcile.Result{}, nil
	} else if err != nil {
		return reconcile.Result{}, err
	}
	if met == nil {
		r.obstacles.Forget(request)
	} else {
		plan.WakeBy(time.Now().Add(r.obstacles.When(request)))
	}
	if plan.WakeAt.IsZero() {
		return reconcile.Result{}, nil
	}
	return reconcile.Result{RequeueAfter: max(time.Until(plan.WakeAt), time.Millisecond)}, nil
}

// gather reads the cache. What it returns is shared, and must not be changed.
func (r *jobReconciler) gather(ctx context.Context, j *job.Job) (job.Facts, error) {
	owned := []client.ListOption{client.InNamespace(j.Namespace), client.MatchingFields{ownerIndex: string(j.UID)}, client.UnsafeDisableDeepCopy}
	var pods corev1.PodList
	var services corev1.ServiceList
	err := errors.Join(r.client.List(ctx, &pods, owned...), r.client.List(ctx, &services, owned...))
	facts := job.Facts{Now: time.Now(), Pods: pointers(pods.Items), Services: pointers(services.Items), Network: r.network}
	if j.Policy.StallTimeout > 0 && !job.Finished(&j.Status) {
		facts.HeardAt = r.logs.heardAt(ctx, client.ObjectKey{Namespace: j.Namespace, Name: j.Name}, speakersAmong(facts.Pods), j.Policy.StallTimeout)
	}
	var nodes []string
	for _, pod := range facts.Pods {
		nodes = append(nodes, pod.Spec.NodeName)
	}
	facts.Lost = lostAmong(r.census, nodes)
	return facts, err
}

func pointers[T any](items []T) []*T {
	result := make([]*T, len(items))
	for i := range items {
		result[i] = &items[i]
	}
	return result
}

// carryOut applies a plan in its order, and returns the obstacle it met, if any.
func (r *jobReconciler) carryOut(ctx context.Context, object *unstructured.Unstructured, j *job.Job, facts job.Facts, plan *job.Plan) (*job.Obstacle, error) {
	// An outdated job may be one that has ended and been cleaned up, or that has been admitted since. Storing the ledger fails for one.
	if plan.Ledger.String() != job.ReadLedger(object).String() {
		if err := r.storeLedger(ctx, object, plan.Ledger); err != nil {
			return nil, err
		}
	} else if len(plan.CreatePods)+len(plan.CreateServices)+len(plan.DeletePods) > 0 {
		if err := r.checkCurrent(ctx, object); err != nil {
			return nil, err
		}
	}
	// What holds a job back may end without an event, so it is tried again like any obstacle.
	met := cmp.Or(r.create(ctx, object, j, plan), facts.Held)
	plan.Conclude(met, time.Now())
	if err := r.storeStatus(ctx, object, j, facts.Pods, plan); err != nil {
		return nil, err
	}
	pods := facts.Pods
	if !plan.DeleteJob {
		pods = slices.Concat(plan.DeletePods, plan.Hurry)
	}
	r.secureLogs(ctx, pods...)
	return met, r.remove(ctx, object, plan)
}

func (r *jobReconciler) storeLedger(ctx context.Context, object *unstructured.Unstructured, ledger job.Ledger) error {
	patch := client.MergeFromWithOptions(object.DeepCopy(), client.MergeFromWithOptimisticLock{})
	object.SetAnnotations(labels.Merge(object.GetAnnotations(), map[string]string{trainyard.Ledger: ledger.String()}))
	return staleIfChanged(r.client.Patch(ctx, object, patch))
}

func (r *jobReconciler) checkCurrent(ctx context.Context, object *unstructured.Unstructured) error {
	current := &metav1.PartialObjectMetadata{}
	current.SetGroupVersionKind(r.kind.GroupVersionKind)
	if err := r.live.Get(ctx, client.ObjectKeyFromObject(object), current); err != nil {
		return staleIfChanged(err)
	}
	if current.ResourceVersion != object.GetResourceVersion() {
		return errStale
	}
	return nil
}

func (r *jobReconciler) storeStatus(ctx context.Context, object *unstructured.Unstructured, j *job.Job, pods []*corev1.Pod, plan *job.Plan) error {
	var next any = &plan.Status
	changed := !equality.Semantic.DeepEqual(j.Status, plan.Status)
	if changed {
		plan.Status.LastReconcileTime = new(metav1.Now())
	}
	if r.kind == framework.TrainJob {
		next, changed = framework.TrainJobStatus(object, j, &plan.Status, pods)
	}
	if changed {
		status, err := runtime.DefaultUnstructuredConverter.ToUnstructured(next)
		if err != nil {
			return err
		}
		object.Object["status"] = status
		if err := r.client.Status().Update(ctx, object); err != nil {
			return staleIfChanged(err)
		}
	}
	for _, e := range plan.Events {
		eventType := corev1.EventTypeNormal
		if e.Warning {
			eventType = corev1.EventTypeWarning
		}
		r.events.Event(object, eventType, e.Reason, e.Message)
		if counter := jobsEntered[e.Entered]; counter != nil {
			counter.WithLabelValues(j.Namespace, r.kind.Framework).Inc()
		}
	}
	return nil
}

func staleIfChanged(err error) error {
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return errStale
	}
	return err
}
