package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	katibv1 "github.com/trainyard-ml/trainyard/api/katib/v1beta1"
	"github.com/trainyard-ml/trainyard/api/trainyard/v1alpha1"
	"github.com/trainyard-ml/trainyard/internal/collect"
	"github.com/trainyard-ml/trainyard/internal/metrics"
	"github.com/trainyard-ml/trainyard/internal/pipeline"
	"github.com/trainyard-ml/trainyard/internal/tune"
	"github.com/trainyard-ml/trainyard/internal/wording"
	"github.com/trainyard-ml/trainyard/internal/workload"
)

const (
	// A running trial's metrics are read whole, after a pause of restFactor times what the last reading took.
	// The pause is from shortestRest, or a tenth of the trial's age, to longestRest.
	restFactor                = 50
	shortestRest, longestRest = time.Second, 30 * time.Second
	// metricsPatience is how long a trial that has succeeded waits for a node to give the end of its log.
	metricsPatience = time.Minute
	// trialPoints bounds the memory of one reading, and readTimeout its time.
	trialPoints = 100_000
	readTimeout = 2 * time.Minute
)

// trialReconciler runs each Trial's job, and reads its metrics.
type trialReconciler struct {
	Setup
	client     client.Client
	live       client.Reader
	sources    collect.Sources
	secureLogs func(context.Context, ...*corev1.Pod)
	// due holds when each running Trial's metrics are next read.
	due sync.Map
}

func addTrialReconciler(mgr manager.Manager, r *trialReconciler) error {
	if r.client, r.live = mgr.GetClient(), mgr.GetAPIReader(); r.Machine != nil {
		r.sources.Work = r.Machine.Work
	}
	b := builder.ControllerManagedBy(mgr).For(&katibv1.Trial{}).Owns(&v1alpha1.PipelineRun{})
	return r.ownJobs(b).WithOptions(controller.Options{MaxConcurrentReconciles: concurrentJobs, RateLimiter: backoff()}).Complete(r)
}

// Reconcile makes one pass over a Trial.
func (r *trialReconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	trial := &katibv1.Trial{}
	err := r.client.Get(ctx, request.NamespacedName, trial)
	if err != nil || trial.DeletionTimestamp != nil || trial.Status.Ended() {
		if r.due.Delete(request.NamespacedName); err == nil && trial.DeletionTimestamp == nil {
			return r.putAway(ctx, trial)
		}
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	old := trial.Status.DeepCopy()
	obstacle := r.advance(ctx, trial, metav1.Now().Rfc3339Copy())
	if !equality.Semantic.DeepEqual(old, &trial.Status) {
		obstacle = cmp.Or(staleIfChanged(r.client.Status().Update(ctx, trial)), obstacle)
	}
	switch {
	case errors.Is(obstacle, errStale):
		return reconcile.Result{RequeueAfter: 20 * time.Millisecond}, nil
	case obstacle != nil || trial.Status.Ended():
		return reconcile.Result{}, obstacle
	}
	return reconcile.Result{RequeueAfter: max(time.Until(r.dueAt(trial)), shortestRest)}, nil
}

func (r *trialReconciler) dueAt(trial *katibv1.Trial) time.Time {
	due, _ := r.due.LoadOrStore(client.ObjectKeyFromObject(trial), time.Now().Add(shortestRest))
	return due.(time.Time)
}

// advance changes the Trial's status in place.
func (r *trialReconciler) advance(ctx context.Context, trial *katibv1.Trial, now metav1.Time) error {
	status := &trial.Status
	if len(status.Conditions) == 0 {
		status.Enter(katibv1.Created, "TrialCreated", "", now)
	}
	w, err := r.jobOf(ctx, trial)
	if w == nil && err == nil && status.JobUID == "" && !tune.Paused(trial.Annotations) {
		w, err = r.createJob(ctx, trial)
	}
	_, invalid := errors.AsType[invalidError](err)
	switch {
	case invalid:
		status.Enter(katibv1.Failed, "TrialFailed", wording.Shorten(err.Error(), longestCause), now)
		return nil
	case err != nil && status.JobUID == "" && !errors.Is(err, errStale):
		status.Enter(katibv1.Created, "Blocked", wording.Shorten(err.Error(), longestCause), now)
		return err
	case err != nil || w == nil && status.JobUID == "":
		return err
	case w == nil || w.GetDeletionTimestamp() != nil:
		status.Enter(katibv1.Killed, "JobDeleted", "its job was deleted", now)
		return nil
	}
	status.JobUID = string(w.GetUID())
	summary := w.Summarize(nil, now.Time)
	if summary.State = stateOf(trial.Spec.Reading, *w, summary.State); summary.State.Final() {
		return r.conclude(ctx, trial, *w, summary, now)
	}
	if err := r.followPause(ctx, trial, *w, summary.State); err != nil {
		return err
	}
	if time.Now().After(r.dueAt(trial)) {
		if pods, err := w.LivePods(ctx, r.sources.Pods.Pods(trial.Namespace)); err == nil {
			summary = w.Summarize(pods, now.Time)
			_, _ = r.observe(ctx, trial, *w, pods) // the last reading is the one that must work
		}
	} else if len(status.Conditions) > 1 || status.Present().Reason != "TrialCreated" {
		return nil // without its pods, less is known than was written
	}
	reason, message := "TrialRunning", wording.Shorten(summary.Message, longestCause)
	if summary.State != workload.Running {
		reason = string(summary.State)
	}
	if summary.State == workload.Running || status.Present().Type == katibv1.Running {
		status.Enter(katibv1.Running, reason, message, now)
	} else if summary.State != workload.Starting || message != "" {
		status.Enter(katibv1.Created, reason, message, now)
	}
	return nil
}

// stateOf lets a Trial's own conditions end it sooner than its job does.
func stateOf(reading katibv1.Reading, w workload.Workload, state workload.State) workload.State {
	meets := func(condition string) bool {
		return condition != "" && gjson.Get(pipeline.JSON(w.Object), condition).Exists()
	}
	if meets(reading.FailureCondition) {
		return workload.Failed
	} else if meets(reading.SuccessCondition) {
		return workload.Succeeded
	}
	return state
}

// observe reads the metrics into the status.
func (r *trialReconciler) observe(ctx context.Context, trial *katibv1.Trial, w workload.Workload, pods []*corev1.Pod) (collect.Result, error) {
	began := time.Now()
	query := collect.Query{LeadOnly: true}.Of(trial)
	query.Names, query.Limit = tune.MetricNames(trial.Spec.Objective), trialPoints
	query.Enough = func(all []metrics.Series) bool {
		return !slices.ContainsFunc(query.Names, func(name string) bool { return len(metrics.Find(all, name)) == 0 })
	}
	result, err := r.read(ctx, w, pods, query)
	if err == nil {
		trial.Status.Observation, trial.Status.Marks = tune.Observe(trial.Spec, result.Series)
	}
	rest := max(restFactor*time.Since(began), shortestRest, min(time.Since(trial.CreationTimestamp.Time)/10, longestRest))
	r.due.Store(client.ObjectKeyFromObject(trial), time.Now().Add(min(rest, 20*longestRest)))
	return result, err
}

func (r *trialReconciler) read(ctx context.Context, w workload.Workload, pods []*corev1.Pod, query collect.Query) (collect.Result, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	if w.IsRun() {
		return r.sources.Run(ctx, w.Record().Job, pods, "", query)
	}
	return r.sources.Job(ctx, w.Record().Job, pods, query)
}

// conclude ends a Trial whose job has ended.
func (r *trialReconciler) conclude(ctx context.Context, trial *katibv1.Trial, w workload.Workload, summary workload.Summary, now metav1.Time) error {
	pods, err := w.LivePods(ctx, r.sources.Pods.Pods(trial.Namespace))
	if err != nil {
		return err
	}
	result, err := r.observe(ctx, trial, w, pods)
	status, name := &trial.Status, trial.Spec.Objective.ObjectiveMetricName
	recent := summary.FinishedAt != nil && time.Since(summary.FinishedAt.Time) < metricsPatience
	// A pod that has been cleaned up may have lines on their way to the store.
	unflushed := len(pods) == 0 && summary.FinishedAt != nil && time.Since(summary.FinishedAt.Time) < 3*time.Second && !w.IsRun()
	switch found := metrics.Find(result.Series, name); {
	case summary.State == workload.Failed:
		status.Enter(katibv1.Failed, "TrialFailed", wording.Shorten(cmp.Or(w.Summarize(pods, now.Time).Message, "its job has met the failureCondition"), longestCause), now)
	case err != nil:
		status.Enter(katibv1.Running, "Blocked", wording.Shorten("its metrics cannot be read: "+err.Error(), longestCause), now)
		return err
	case result.Incomplete != nil && recent || unflushed:
		r.due.Store(client.ObjectKeyFromObject(trial), time.Now())
	case metrics.IsFinite(tune.Score(trial)):
		status.Enter(katibv1.Succeeded, "TrialSucceeded", "", now)
	case len(found) > 0:
		status.Enter(katibv1.MetricsUnavailable, "MetricsUnavailable", fmt.Sprintf("its %s is %s", name, metrics.Format(found[0].Summarize().Last)), now)
	default:
		status.Enter(katibv1.MetricsUnavailable, "MetricsUnavailable", r.explainAbsence(ctx, trial, w, pods), now)
	}
	return nil
}

func (r *trialReconciler) explainAbsence(ctx context.Context, trial *katibv1.Trial, w workload.Workload, pods []*corev1.Pod) string {
	const mostNamed = 12
	query, name := collect.Query{LeadOnly: true}.Of(trial), trial.Spec.Objective.ObjectiveMetricName
	query.Limit = trialPoints
	all, _ := r.read(ctx, w, pods, query) // it only adds a hint
	if names := metrics.Names(all.Series); len(names) > 0 {
		return fmt.Sprintf("it reported no %s; name one that it did: %s", name, strings.Join(names[:min(len(names), mostNamed)], ", "))
	}
	return fmt.Sprintf("it reported no %s, nor any other metric; have it print a line such as %[1]s=0.93", name)
}
