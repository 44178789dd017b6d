package controller

import (
	"context"
	"errors"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/trainyard-ml/trainyard/api/trainyard/v1alpha1"
	"github.com/trainyard-ml/trainyard/internal/pipeline"
	"github.com/trainyard-ml/trainyard/internal/step"
	"github.com/trainyard-ml/trainyard/internal/store"
)

// longestPass makes a run whose steps all end at once, as cached ones do, save them and take turns with the others.
const longestPass = time.Second

// runReconciler runs pipelines. Each step's pod or job has a name that follows from its record, so a
// pass may make it before that is stored: after a crash the same decision finds it there.
type runReconciler struct {
	Setup
	client     client.Client
	live       client.Reader
	events     record.EventRecorder
	queue      *queuer
	secureLogs func(context.Context, ...*corev1.Pod)
	// runs maps the name of each that is under way to its *liveRun. It only saves reading.
	runs sync.Map
}

func addRunReconciler(ctx context.Context, mgr manager.Manager, r *runReconciler) error {
	r.client, r.live = mgr.GetClient(), mgr.GetAPIReader()
	if _, err := mgr.GetCache().GetInformer(ctx, &v1alpha1.PipelineRun{}); err != nil {
		return err
	}
	// A step is done once its result is stored, which its kubelet may take another second to tell.
	results := source.Func(func(_ context.Context, work requests) error {
		r.Files.OnCommit(func(run store.Job, holder string) {
			name := types.NamespacedName{Namespace: run.Namespace, Name: run.Name}
			if live, found := r.runs.Load(name); found {
				live.(*liveRun).committed.Store(holder, true)
				work.Add(reconcile.Request{NamespacedName: name})
			}
		})
		return nil
	})
	b := builder.ControllerManagedBy(mgr).For(&v1alpha1.PipelineRun{}, builder.WithPredicates(predicate.Or(
		predicate.GenerationChangedPredicate{}, predicate.NewPredicateFuncs(func(run client.Object) bool { return run.(*v1alpha1.PipelineRun).Finished() }),
	))).Owns(&corev1.Pod{})
	return r.ownJobs(b).WatchesRawSource(results).WatchesRawSource(lostNodes(r.Census, r.queue.kind)).WatchesRawSource(r.queue.source()).
		WithOptions(controller.Options{MaxConcurrentReconciles: concurrentJobs, RateLimiter: backoff()}).
		Complete(r)
}

// pass is one reconciliation of a run.
type pass struct {
	*runReconciler
	*liveRun
	run    *v1alpha1.PipelineRun
	pods   map[string]*corev1.Pod
	wakeAt time.Time
	// look is what this pass has seen of the machine.
	look func(context.Context, step.Identity) (string, error)
}

func (p *pass) wakeBy(at time.Time) {
	if !at.IsZero() && (p.wakeAt.IsZero() || at.Before(p.wakeAt)) {
		p.wakeAt = at
	}
}

// Reconcile makes one pass over a run.
func (r *runReconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	defer r.queue.leave(request.NamespacedName) // its steps have the tickets, and this answers the desk's roll call
	p := &pass{runReconciler: r, run: &v1alpha1.PipelineRun{}, pods: map[string]*corev1.Pod{}}
	if err := r.client.Get(ctx, request.NamespacedName, p.run); err != nil || p.run.DeletionTimestamp != nil {
		r.forget(request.NamespacedName)
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	var pods corev1.PodList
	if err := r.client.List(ctx, &pods, client.InNamespace(p.run.Namespace), client.MatchingFields{ownerIndex: string(p.run.UID)}, client.UnsafeDisableDeepCopy); err != nil {
		return reconcile.Result{}, err
	}
	for _, pod := range pointers(pods.Items) {
		p.pods[pod.Name] = pod
	}
	var err error
	if !p.run.Finished() {
		err = p.carryOn(ctx)
	}
	if err == nil && p.run.Finished() {
		r.forget(request.NamespacedName)
		err = p.expire(ctx)
	}
	if err == nil {
		err = p.tidy(ctx)
	}
	switch {
	case errors.Is(err, errStale): // the cache is behind our own last write
		return reconcile.Result{RequeueAfter: 10 * time.Millisecond}, nil
	case err != nil || p.wakeAt.IsZero():
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: max(time.Until(p.wakeAt), time.Millisecond)}, nil
}

// carryOn moves the steps on as far as they go, stores their records, and then writes the status.
func (p *pass) carryOn(ctx context.Context) (err error) {
	if p.liveRun, err = p.open(ctx, p.run); err != nil {
		return p.reportObstacle(ctx, err)
	}
	var faults error
	for began, again := time.Now(), true; again; {
		plan := pipeline.Decide(p.pipeline, p.facts(p.run))
		p.journal.Put(plan.Changes...)
		p.wakeBy(plan.WakeAt)
		again, faults = plan.Again, nil
		for _, call := range plan.Calls {
			next, err := p.advance(ctx, call)
			faults = errors.Join(faults, err)
			again = p.note(call.Step, next) || again
		}
		if again && time.Since(began) > longestPass {
			p.wakeBy(time.Now())
			break
		}
	}
	if err := p.journal.Save(ctx, p.Files); err != nil {
		return p.reportObstacle(ctx, err)
	}
	p.rememberResults(ctx)
	return errors.Join(p.writeStatus(ctx, p.status()), faults)
}

// note puts a step's next record in the journal, and reports whether others may now move.
func (p *pass) note(before, next pipeline.Step) bool {
	over := next.State.Final() || next.Attempt != before.Attempt
	if over || next.State != before.State || next.Message != before.Message || next.Object != before.Object || next.Kind != before.Kind {
		p.journal.Put(next)
	}
	if over {
		p.release(p.liveRun, next.Name)
	}
	if next.State == pipeline.Failed || next.State == pipeline.Restarting && over {
		p.events.Eventf(p.run, corev1.EventTypeWarning, "Step"+string(next.State), "Step %s: %s", pipeline.ShortName(next.Name), next.Message)
	}
	return over
}

// advance returns a step's next record. An error leaves it to be tried again.
func (p *pass) advance(ctx context.Context, call *pipeline.Call) (pipeline.Step, error) {
	begun := call.Step.Object != nil || p.pods[p.site.Name(call.Step)] != nil
	switch {
	case begun:
	case call.Cancel != "":
		return call.End(pipeline.Cancelled, call.Cancel), nil
	case p.run.Spec.Suspend:
		p.release(p.liveRun, call.Step.Name)
		return call.Suspend(), nil
	case time.Now().Before(call.Step.RetryAt):
		p.wakeBy(call.Step.RetryAt)
		return call.Step, nil
	}
	ready, err := p.prepare(ctx, call)
	if err != nil {
		return call.End(pipeline.Failed, err.Error()), nil
	}
	if call.Step.Kind = ready.kind; ready.kind == pipeline.ImporterStep {
		return p.importAll(ctx, call, ready.work.Outputs)
	}
	if !begun && !ready.lookedUp {
		if cached, found := p.lookUp(ctx, call, ready); found {
			return cached, nil
		}
	}
	if ready.kind == pipeline.PodStep {
		return p.advancePod(ctx, call, ready)
	}
	return p.advanceObject(ctx, call, ready)
}
