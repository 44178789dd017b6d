package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	katibv1 "github.com/trainyard-ml/trainyard/api/katib/v1beta1"
	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/tune"
	"github.com/trainyard-ml/trainyard/internal/wording"
)

// experimentReconciler makes and stops Trials. Their names follow from their numbers, so a pass that is repeated makes none twice.
type experimentReconciler struct {
	client client.Client
	live   client.Reader
	events record.EventRecorder
	// written holds the time of each running Experiment's last status.
	written sync.Map
}

func addExperimentReconciler(ctx context.Context, mgr manager.Manager, events record.EventRecorder) error {
	if err := mgr.GetFieldIndexer().IndexField(ctx, &katibv1.Trial{}, ownerIndex, controllerUID); err != nil {
		return err
	}
	return builder.ControllerManagedBy(mgr).For(&katibv1.Experiment{}).Owns(&katibv1.Trial{}).
		WithOptions(controller.Options{MaxConcurrentReconciles: concurrentJobs / 2, RateLimiter: backoff()}).
		Complete(&experimentReconciler{client: mgr.GetClient(), live: mgr.GetAPIReader(), events: events})
}

// Reconcile makes one pass over an Experiment.
func (r *experimentReconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	experiment := &katibv1.Experiment{}
	if err := r.client.Get(ctx, request.NamespacedName, experiment); err != nil || experiment.DeletionTimestamp != nil {
		r.written.Delete(request.NamespacedName)
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if len(experiment.Status.Conditions) == 0 {
		if given := experiment.DeepCopy(); tune.MoveLists(experiment.Spec.Parameters) {
			return reconcile.Result{}, client.IgnoreNotFound(r.client.Patch(ctx, experiment, client.MergeFrom(given)))
		}
	}
	var list katibv1.TrialList
	if err := r.client.List(ctx, &list, client.InNamespace(experiment.Namespace), client.MatchingFields{ownerIndex: string(experiment.UID)}, client.UnsafeDisableDeepCopy); err != nil {
		return reconcile.Result{}, err
	}
	trials, course := pointers(list.Items), experiment.Status.Course
	tune.Sort(trials)
	var obstacle error
	if !course.Ended() || tune.Reopens(experiment) {
		course, obstacle = r.advance(ctx, experiment, trials)
	}
	var wait time.Duration
	if !errors.Is(obstacle, errStale) {
		var err error
		wait, err = r.writeStatus(ctx, experiment, tune.Status(course, trials), trials)
		obstacle = cmp.Or(err, obstacle)
	}
	if errors.Is(obstacle, errStale) {
		return reconcile.Result{RequeueAfter: 20 * time.Millisecond}, nil
	} else if obstacle != nil {
		return reconcile.Result{}, obstacle
	}
	return reconcile.Result{RequeueAfter: wait}, nil
}

// advance carries out the plan, and returns the Experiment's next course. It changes trials in place, to what it has written.
func (r *experimentReconciler) advance(ctx context.Context, experiment *katibv1.Experiment, trials []*katibv1.Trial) (katibv1.Course, error) {
	search, course, now := tune.Read(experiment), experiment.Status.Course, metav1.Now().Rfc3339Copy()
	if len(course.Conditions) == 0 {
		course.Enter(katibv1.Created, "ExperimentCreated", "", now)
		for _, warning := range search.Warnings {
			r.events.Event(experiment, corev1.EventTypeWarning, "NoEffect", warning.Field+" "+warning.Detail)
		}
	} else if course.Ended() {
		course.Enter(katibv1.Restarting, "ExperimentRestarting", "it has been given more trials", now)
	}
	var plan tune.Plan
	var err error
	if len(search.Errors) > 0 {
		err = invalidError{search.Errors.ToAggregate()}
	} else {
		plan = search.Decide(trials, tune.Paused(experiment.Annotations))
		err = r.add(ctx, experiment, search, plan.Add)
	}
	if _, invalid := errors.AsType[invalidError](err); invalid {
		plan, err = tune.Abandon(trials, wording.Shorten(err.Error(), longestCause)), nil
	}
	if steerErr := r.steer(ctx, experiment, trials, plan, now); steerErr != nil {
		return course, steerErr
	}
	switch {
	case err != nil:
		course.Enter(katibv1.Running, "Blocked", wording.Shorten(err.Error(), longestCause), now)
	case plan.End != nil:
		course.Enter(plan.End.Stage, plan.End.Reason, plan.End.Message, now)
	default:
		reason, message := tune.Waiting(trials)
		course.Enter(katibv1.Running, reason, message, now)
	}
	return course, err
}

// steer ends the trials that the plan says, and pauses or resumes the others. Their own reconciler sees to their jobs.
func (r *experimentReconciler) steer(ctx context.Context, experiment *katibv1.Experiment, trials []*katibv1.Trial, plan tune.Plan, now metav1.Time) (err error) {
	paused := tune.Paused(experiment.Annotations)
	for i := 0; i < len(trials) && err == nil; i++ {
		if end, stopped := plan.Stop[trials[i].Name]; stopped {
			trials[i] = trials[i].DeepCopy()
			trials[i].Status.Enter(end.Stage, end.Reason, end.Message, now)
			err = r.client.Status().Update(ctx, trials[i])
		} else if !trials[i].Status.Ended() && tune.Paused(trials[i].Annotations) != paused {
			err = r.client.Patch(ctx, trials[i].DeepCopy(), client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata":{"annotations":{%q:"%t"}}}`, trainyard.Stopped, paused)))
		}
	}
	return staleIfChanged(err)
}

func (r *experimentReconciler) add(ctx context.Context, experiment *katibv1.Experiment, search *tune.Search, candidates []tune.Candidate) error {
	var template string
	if source := experiment.Spec.TrialTemplate.ConfigMap; source != nil && len(candidates) > 0 {
		var err error
		if template, err = r.template(ctx, experiment.Namespace, source); err != nil {
			return err
		}
	}
	for _, candidate := range candidates {
		trial := &katibv1.Trial{ObjectMeta: metav1.ObjectMeta{
			Namespace: experiment.Namespace, Name: tune.TrialName(experiment.Name, candidate.Number),
			Labels: labels.Set{katibv1.ExperimentLabel: experiment.Name}, Annotations: labels.Merge(candidate.Annotations, inherited(experiment)),
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(experiment, katibv1.ExperimentKind)},
		}}
		object, err := search.Render(template, trial.Namespace, trial.Name, candidate.Values)
		if err == nil {
			trial.Spec, err = search.TrialSpec(object, candidate.Values)
		}
		if err != nil {
			return invalidError{err}
		}
		switch err := r.client.Create(ctx, trial); {
		case apierrors.IsAlreadyExists(err):
			if err := r.live.Get(ctx, client.ObjectKeyFromObject(trial), trial); err == nil && !metav1.IsControlledBy(trial, experiment) {
				return fmt.Errorf("the Trial %s of an earlier Experiment has to go first; if it stays, delete it", trial.Name)
			}
			return errStale
		case apierrors.IsInvalid(err) || apierrors.IsRequestEntityTooLargeError(err):
			return invalidError{err}
		case err != nil:
			return err
		}
	}
	return nil
}

// inherited returns the annotations that pass from an Experiment to its Trials, and on to their jobs.
func inherited(from metav1.Object) labels.Set {
	passed := labels.Set{}
	for name, value := range from.GetAnnotations() {
		if slices.Contains([]string{trainyard.Submission, trainyard.Observe, trainyard.Fit}, name) {
			passed[name] = value
		}
	}
	return passed
}

// template reads another namespace's ConfigMap only if that is labelled for it, as the operator may read any.
func (r *experimentReconciler) template(ctx context.Context, namespace string, source *katibv1.ConfigMapSource) (string, error) {
	key, holder := client.ObjectKey{Namespace: cmp.Or(source.ConfigMapNamespace, namespace), Name: source.ConfigMapName}, &corev1.ConfigMap{}
	if err := r.live.Get(ctx, key, holder); client.IgnoreNotFound(err) != nil {
		return "", err
	}
	text, found := holder.Data[source.TemplatePath]
	if !found || key.Namespace != namespace && holder.Labels[katibv1.TemplatesLabel] != katibv1.TemplatesValue {
		return "", fmt.Errorf("there is no template %q in a ConfigMap %s; create it, and in another namespace give it the label %s=%s",
			source.TemplatePath, key, katibv1.TemplatesLabel, katibv1.TemplatesValue)
	}
	return text, nil
}
