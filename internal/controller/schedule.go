package controller

import (
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/api/trainyard/v1alpha1"
	"github.com/trainyard-ml/trainyard/internal/catalog"
	"github.com/trainyard-ml/trainyard/internal/schedule"
	"github.com/trainyard-ml/trainyard/internal/wording"
)

// longestSleep bounds a timer, which stands still while a laptop sleeps.
const longestSleep = time.Minute

// scheduleReconciler makes schedules' runs.
type scheduleReconciler struct {
	client client.Client
	live   client.Reader
}

func addScheduleReconciler(mgr manager.Manager) error {
	itsSchedule := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, run client.Object) []reconcile.Request {
		if name := run.GetLabels()[trainyard.Schedule]; name != "" {
			return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: run.GetNamespace(), Name: name}}}
		}
		return nil
	})
	return builder.ControllerManagedBy(mgr).For(&v1alpha1.PipelineSchedule{}).Watches(&v1alpha1.PipelineRun{}, itsSchedule).
		WithOptions(controller.Options{RateLimiter: backoff()}).
		Complete(&scheduleReconciler{client: mgr.GetClient(), live: mgr.GetAPIReader()})
}

// Reconcile makes at most one run. Writing that down brings the next pass.
func (r *scheduleReconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	s := &v1alpha1.PipelineSchedule{}
	if err := r.client.Get(ctx, request.NamespacedName, s); err != nil || s.DeletionTimestamp != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	runs, err := r.runsOf(ctx, s)
	if err != nil {
		return reconcile.Result{}, err
	}
	status, refusal := r.advance(ctx, s, runs)
	if !equality.Semantic.DeepEqual(s.Status, status) {
		s.Status = status
		if err := staleIfChanged(r.client.Status().Update(ctx, s)); errors.Is(err, errStale) {
			return reconcile.Result{}, nil // the newer one is on its way
		} else if err != nil {
			return reconcile.Result{}, err
		}
	}
	for _, run := range schedule.Surplus(s, runs) {
		unchanged := client.Preconditions{UID: &run.UID, ResourceVersion: &run.ResourceVersion}
		refusal = errors.Join(refusal, client.IgnoreNotFound(r.client.Delete(ctx, run.DeepCopy(), unchanged, client.PropagationPolicy(metav1.DeletePropagationBackground))))
	}
	if refusal != nil || status.NextAt == nil {
		return reconcile.Result{}, refusal
	} else if status.Message != "" {
		return reconcile.Result{RequeueAfter: longestSleep}, nil
	}
	return reconcile.Result{RequeueAfter: min(max(time.Until(status.NextAt.Time), time.Millisecond), longestSleep)}, nil
}

// runsOf includes the newest, which the cache may not have yet.
func (r *scheduleReconciler) runsOf(ctx context.Context, s *v1alpha1.PipelineSchedule) ([]*v1alpha1.PipelineRun, error) {
	var list v1alpha1.PipelineRunList
	err := r.client.List(ctx, &list, client.InNamespace(s.Namespace), client.MatchingLabels{trainyard.Schedule: s.Name}, client.UnsafeDisableDeepCopy)
	runs, newest := pointers(list.Items), &v1alpha1.PipelineRun{}
	if err != nil || s.Status.LastRun == "" || slices.ContainsFunc(runs, func(run *v1alpha1.PipelineRun) bool { return run.Name == s.Status.LastRun }) {
		return runs, err
	}
	if err := r.live.Get(ctx, client.ObjectKey{Namespace: s.Namespace, Name: s.Status.LastRun}, newest); err != nil {
		return runs, client.IgnoreNotFound(err)
	}
	return append(runs, newest), nil
}

// create gives a run that names an uploaded pipeline, and none of its versions, the newest.
func (r *scheduleReconciler) create(ctx context.Context, run *v1alpha1.PipelineRun) error {
	if name := run.Labels[trainyard.Pipeline]; name != "" && run.Labels[trainyard.Version] == "" {
		newest, err := catalog.Newest(ctx, r.live, client.ObjectKey{Namespace: run.Namespace, Name: name})
		if err != nil {
			return err
		}
		run.Spec.Pipeline, run.Labels[trainyard.Version] = newest.Spec.Pipeline, newest.Name
	}
	return client.IgnoreAlreadyExists(r.client.Create(ctx, run))
}

func (r *scheduleReconciler) advance(ctx context.Context, s *v1alpha1.PipelineSchedule, runs []*v1alpha1.PipelineRun) (v1alpha1.PipelineScheduleStatus, error) {
	status, now := s.Status, time.Now()
	status.NextAt = nil
	times, err := schedule.TimesOf(s)
	if err != nil {
		status.Message = err.Error()
		return status, nil //nolint:nilerr // only an edit mends it
	}
	plan := schedule.Decide(s, times, len(slices.DeleteFunc(slices.Clone(runs), (*v1alpha1.PipelineRun).Finished)), now)
	if status.Message = plan.Wait; plan.Make {
		run := schedule.NewRun(s, plan.At, now)
		if err = r.create(ctx, run); err != nil {
			status.Message = wording.Shorten("its run was refused: "+err.Error(), longestCause)
		} else {
			status.Runs, status.LastRun, status.LastAt, plan.At = status.Runs+1, run.Name, new(metav1.NewTime(plan.At)), times(plan.At)
		}
	}
	if !plan.At.IsZero() {
		status.NextAt = new(metav1.NewTime(plan.At))
	}
	return status, err
}
