package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/admission"
	"github.com/trainyard-ml/trainyard/internal/census"
	"github.com/trainyard-ml/trainyard/internal/framework"
	"github.com/trainyard-ml/trainyard/internal/job"
	"github.com/trainyard-ml/trainyard/internal/naming"
	"github.com/trainyard-ml/trainyard/internal/plain"
	"github.com/trainyard-ml/trainyard/internal/queue"
)

// maxPlainSeats bounds what is kept of a Job with an absurd parallelism, which no cluster could hold anyway.
const maxPlainSeats = 100_000

// plainReconciler suspends and resumes the plain Jobs that have the queue's label. It caches no other.
type plainReconciler struct {
	client client.Client
	events record.EventRecorder
	census *census.Census
	queue  *queuer
	logs   listener
}

func addPlainReconciler(mgr manager.Manager, r *plainReconciler) error {
	r.client = mgr.GetClient()
	pods := source.Func(func(_ context.Context, work requests) error {
		r.census.Listen(func(before, after any) {
			if pod, ok := cmp.Or(after, before).(*census.Pod); ok && pod.Owner.Kind == framework.PlainJob.Kind {
				work.Add(reconcile.Request{NamespacedName: types.NamespacedName{Namespace: pod.Namespace, Name: pod.Owner.Name}})
			}
		})
		return nil
	})
	return builder.ControllerManagedBy(mgr).For(&batchv1.Job{}).
		WatchesRawSource(pods).WatchesRawSource(lostNodes(r.census, framework.PlainJob.Kind)).WatchesRawSource(r.queue.source()).
		WithOptions(controller.Options{MaxConcurrentReconciles: concurrentJobs, RateLimiter: backoff()}).
		Complete(r)
}

// Reconcile makes one pass over a Job.
func (r *plainReconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	object := &batchv1.Job{}
	if err := r.client.Get(ctx, request.NamespacedName, object); err != nil || !plain.Managed(object) || object.DeletionTimestamp != nil {
		r.queue.leave(request.NamespacedName)
		r.logs.heard.Delete(request.NamespacedName)
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	facts, refusal := r.gather(ctx, object)
	plan := plain.Decide(object, facts)
	if err := r.carryOut(ctx, object, plan); errors.Is(err, errStale) {
		return reconcile.Result{}, nil
	} else if err != nil {
		return reconcile.Result{}, err
	}
	switch {
	case refusal != nil:
		return reconcile.Result{RequeueAfter: min(max(time.Since(object.CreationTimestamp.Time), time.Second), longestRetry)}, nil
	case plan.WakeAt.IsZero():
		return reconcile.Result{}, nil
	}
	return reconcile.Result{RequeueAfter: max(time.Until(plan.WakeAt), time.Millisecond)}, nil
}

// gather also returns why the Job's pods would be refused, if they would.
func (r *plainReconciler) gather(ctx context.Context, object *batchv1.Job) (facts plain.Facts, refusal error) {
	name, policy := client.ObjectKeyFromObject(object), plain.Policy(object)
	facts.Now = time.Now()
	main := naming.MainContainer(&corev1.Pod{ObjectMeta: object.Spec.Template.ObjectMeta, Spec: object.Spec.Template.Spec})
	var speakers []speaker
	for _, pod := range r.census.PodsOf(object.UID) {
		facts.Pods = append(facts.Pods, plain.Pod{
			Name: pod.Name, UID: pod.UID, GoneBy: pod.GoneBy, StartingSince: pod.StartingSince, RunningSince: pod.RunningSince,
			Lost: census.Lost(r.census.Node(pod.Node)), MaroonedAt: pod.MaroonedAt,
		})
		if !pod.RunningSince.IsZero() {
			speakers = append(speakers, speaker{pod.Name, main, pod.RunningSince})
		}
	}
	if policy.Policy.StallTimeout > 0 {
		facts.HeardAt = r.logs.heardAt(ctx, name, speakers, policy.Policy.StallTimeout)
	}
	ledger, stopped := plain.Standing(object, facts.Now)
	if facts.Turn.Admitted = true; stopped || plain.Finished(object) || r.queue.off || job.QueuesElsewhere(object.Labels, &object.Spec.Template) {
		r.queue.leave(name)
		return facts, nil
	}
	if len(policy.Errors) > 0 && !ledger.Admitted() {
		r.queue.leave(name)
		facts.Turn = job.Turn{Wait: "it is invalid: " + policy.Errors.ToAggregate().Error()}
		return facts, nil
	}
	turn, refusal := r.queue.apply(ctx, application{
		owner: object, ticket: admission.Ticket{Standing: ledger.Admission, Preemptible: policy.Policy.Preemptible, Divisible: plain.Divisible(object)},
		samples: func() ([]*corev1.Pod, error) { return []*corev1.Pod{samplePod(object)}, nil },
		roles: func(shapes []*queue.Shape) []admission.Role {
			shape, seats := *shapes[0], make([]admission.Seat, min(plain.Size(object), maxPlainSeats))
			shape.Loose = true // its template cannot name a node for each pod
			for i := range seats {
				seats[i].Replica.Index = i
			}
			return []admission.Role{{Shape: &shape, Seats: seats}}
		},
	})
	if refusal != nil {
		facts.Turn = job.Turn{Wait: "its pods would be refused: " + refusal.Error()}
	} else if turn != nil {
		facts.Turn = *turn
	}
	return facts, refusal
}

func samplePod(object *batchv1.Job) *corev1.Pod {
	template := object.Spec.Template.DeepCopy()
	owner := metav1.NewControllerRef(object, framework.PlainJob)
	owner.BlockOwnerDeletion = nil // that takes a right which the operator has no other use for
	return &corev1.Pod{Spec: template.Spec, ObjectMeta: metav1.ObjectMeta{
		Namespace: object.Namespace, Name: object.Name + "-0", Labels: template.Labels, Annotations: template.Annotations, OwnerReferences: []metav1.OwnerReference{*owner},
	}}
}

func (r *plainReconciler) carryOut(ctx context.Context, object *batchv1.Job, plan plain.Plan) error {
	next := object.DeepCopy()
	next.Spec.Suspend, next.Spec.Parallelism = &plan.Suspend, &plan.Parallelism
	if plan.Ledger.String() != plain.ReadLedger(object).String() {
		metav1.SetMetaDataAnnotation(&next.ObjectMeta, trainyard.Ledger, plan.Ledger.String())
	}
	if delete(next.Annotations, trainyard.Stopped); plan.Stopped {
		metav1.SetMetaDataAnnotation(&next.ObjectMeta, trainyard.Stopped, "true")
	}
	if plan.Fail {
		next.Spec.ActiveDeadlineSeconds = new(job.StopDeadline)
	}
	if !equality.Semantic.DeepEqual(object, next) {
		if err := r.client.Patch(ctx, next, client.MergeFromWithOptions(object, client.MergeFromWithOptimisticLock{})); err != nil {
			return staleIfChanged(err)
		}
		for _, e := range plan.Events {
			r.events.Event(object, corev1.EventTypeWarning, e.Reason, e.Message)
		}
	}
	return errors.Join(
		inParallel(ctx, plan.Hurry, func(pod plain.Pod) error { return r.deleteWithin(ctx, object.Namespace, pod, job.HurriedGrace) }),
		inParallel(ctx, plan.Abandon, func(pod plain.Pod) error { return r.abandon(ctx, object.Namespace, pod) }),
	)
}

// abandon also ends the pod in its kubelet's stead, as a Job may replace only pods that have ended. The condition is for its podFailurePolicy.
func (r *plainReconciler) abandon(ctx context.Context, namespace string, pod plain.Pod) error {
	ended := fmt.Appendf(nil, `{"metadata":{"uid":%q},"status":{"phase":"Failed","reason":"NodeLost","message":"its node is unreachable, or restarted while it was starting",`+
		`"conditions":[{"type":%q,"status":"True","reason":"NodeLost","lastTransitionTime":%q}]}}`, pod.UID, corev1.DisruptionTarget, time.Now().UTC().Format(time.RFC3339))
	target := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: pod.Name}}
	if err := r.client.Status().Patch(ctx, target, client.RawPatch(types.StrategicMergePatchType, ended)); err != nil {
		return staleIfChanged(err)
	}
	return r.deleteWithin(ctx, namespace, pod, 0)
}

func (r *plainReconciler) deleteWithin(ctx context.Context, namespace string, pod plain.Pod, seconds int64) error {
	target := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: pod.Name}}
	return staleIfChanged(r.client.Delete(ctx, target, client.Preconditions{UID: &pod.UID}, client.GracePeriodSeconds(seconds)))
}
