package controller

import (
	"context"
	"fmt"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	katibv1 "github.com/trainyard-ml/trainyard/api/katib/v1beta1"
	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/api/trainyard/v1alpha1"
	"github.com/trainyard-ml/trainyard/internal/framework"
	"github.com/trainyard-ml/trainyard/internal/job"
	"github.com/trainyard-ml/trainyard/internal/pipeline"
	"github.com/trainyard-ml/trainyard/internal/tune"
	"github.com/trainyard-ml/trainyard/internal/workload"
)

// keptForLogs is how long a job that is not retained outlasts its Trial, so that its other replicas can save their outputs.
const keptForLogs = 30 * time.Second

func runSpecOf(trial *katibv1.Trial) (*unstructured.Unstructured, error) {
	object := &unstructured.Unstructured{}
	err := object.UnmarshalJSON(trial.Spec.RunSpec.Raw)
	if err == nil {
		err = tune.CheckKind(object)
	}
	if err != nil {
		return nil, invalidError{err}
	}
	object.SetNamespace(trial.Namespace)
	object.SetName(trial.Name)
	return object, nil
}

// jobOf returns nil if the Trial has none.
func (r *trialReconciler) jobOf(ctx context.Context, trial *katibv1.Trial) (*workload.Workload, error) {
	object, err := runSpecOf(trial)
	if err != nil {
		return nil, err
	}
	key, kind := client.ObjectKeyFromObject(trial), object.GroupVersionKind()
	isCached := r.serves(kind)
	found := isCached && r.client.Get(ctx, key, object) == nil && metav1.IsControlledBy(object, trial)
	// A new Trial's first look is its attempt to create the job, and an old one's job has had its time to go.
	if hasHad := trial.Status.JobUID != ""; !found && (hasHad || trial.Status.Ended() || tune.Paused(trial.Annotations)) {
		if err = r.live.Get(ctx, key, object); apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
			return nil, nil
		}
		found = err == nil && metav1.IsControlledBy(object, trial)
	}
	if !found {
		return nil, err
	}
	return &workload.Workload{Unstructured: object}, nil
}

func (r *trialReconciler) createJob(ctx context.Context, trial *katibv1.Trial) (*workload.Workload, error) {
	object, err := runSpecOf(trial)
	if err == nil {
		err = r.equip(ctx, trial, object)
	}
	if err != nil {
		return nil, invalidError{err}
	}
	switch err = r.client.Create(ctx, object, client.FieldValidation(metav1.FieldValidationStrict)); {
	case apierrors.IsAlreadyExists(err):
		if err := r.live.Get(ctx, client.ObjectKeyFromObject(trial), object); err != nil {
			return nil, staleIfChanged(err)
		} else if owner := metav1.GetControllerOf(object); owner == nil || owner.Kind != katibv1.TrialKind.Kind {
			return nil, invalidError{fmt.Errorf("another %s is named %s; remove that, or give the search another name", object.GetKind(), object.GetName())}
		} else if owner.UID != trial.UID {
			return nil, fmt.Errorf("waiting for the %s %s of an earlier Experiment to go", object.GetKind(), object.GetName())
		}
	case apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || meta.IsNoMatchError(err):
		return nil, invalidError{fmt.Errorf("its job was refused: %w", err)}
	case err != nil:
		return nil, err
	}
	return &workload.Workload{Unstructured: object}, nil
}

// equip makes of a Trial's runSpec the object to create.
func (r *trialReconciler) equip(ctx context.Context, trial *katibv1.Trial, object *unstructured.Unstructured) error {
	equipment := tune.Equipment(trial.Labels[katibv1.ExperimentLabel], trial.Name, trial.Spec)
	object.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(trial, katibv1.TrialKind)})
	object.SetLabels(labels.Merge(object.GetLabels(), labels.Set{katibv1.ExperimentLabel: equipment.Experiment, katibv1.TrialLabel: trial.Name}))
	passed, drop := inherited(trial), trial.Annotations[trainyard.Fit] == "true"
	delete(passed, trainyard.Fit)
	object.SetAnnotations(labels.Merge(object.GetAnnotations(), passed))
	switch object.GroupVersionKind() {
	case v1alpha1.PipelineRunKind:
		if drop {
			return unstructured.SetNestedField(object.Object, true, "spec", "fit")
		}
		return nil
	case framework.PlainJob:
		if err := r.equipPlain(object, equipment); err != nil {
			return err
		}
	default:
		if _, local := r.Network.(job.Loopback); local && equipment.Push {
			return job.ErrPushOnMachine
		}
		object.SetAnnotations(labels.Merge(object.GetAnnotations(), labels.Set{trainyard.Trial: pipeline.JSON(equipment)}))
	}
	return r.readyJob(ctx, r.client, object, trial.Annotations[trainyard.Submission], drop)
}

// equipPlain gives a plain Job's template what the job reconciler gives the pods of the other kinds.
func (r *trialReconciler) equipPlain(object *unstructured.Unstructured, equipment job.Trial) error {
	var plain batchv1.Job
	if err := framework.Decode(object, &plain); err != nil {
		return err
	}
	template := &plain.Spec.Template
	if len(template.Spec.Containers) == 0 {
		return nil // the server says so
	} else if err := equipment.Equip(&template.ObjectMeta, &template.Spec, template.Spec.Containers[0].Name, r.Network); err != nil {
		return err
	}
	if job.ContainerNamed(&template.Spec, equipment.Container) != nil {
		metav1.SetMetaDataAnnotation(&template.ObjectMeta, trainyard.MainContainer, equipment.Container)
	}
	if object.GetAnnotations()[trainyard.Observe] == "false" {
		metav1.SetMetaDataAnnotation(&template.ObjectMeta, trainyard.Observe, "false")
	}
	if job.AddSharedMemory(&template.Spec); r.Machine != nil {
		job.ShareHost(&template.Spec)
	}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(template)
	if err != nil {
		return err
	}
	return unstructured.SetNestedField(object.Object, content, "spec", "template")
}

// followPause acts on what the Experiment has asked. It leaves alone a job that somebody has stopped by itself.
func (r *trialReconciler) followPause(ctx context.Context, trial *katibv1.Trial, w workload.Workload, state workload.State) error {
	switch wish := trial.Annotations[trainyard.Stopped]; {
	case wish == "true" && state != workload.Suspended:
		return staleIfChanged(w.SetSuspended(ctx, r.client, true))
	case wish == "false":
		if err := w.SetSuspended(ctx, r.client, false); err != nil {
			return staleIfChanged(err)
		}
		done := fmt.Appendf(nil, `{"metadata":{"resourceVersion":%q,"annotations":{%q:null}}}`, trial.ResourceVersion, trainyard.Stopped)
		if err := r.client.Patch(ctx, trial.DeepCopy(), client.RawPatch(types.MergePatchType, done)); err != nil {
			return staleIfChanged(err)
		}
		return errStale
	}
	return nil
}

// putAway stops the job of a Trial that has ended, and deletes it unless it is to be retained.
func (r *trialReconciler) putAway(ctx context.Context, trial *katibv1.Trial) (reconcile.Result, error) {
	w, err := r.jobOf(ctx, trial)
	if _, invalid := err.(invalidError); invalid || err == nil && (w == nil || w.GetDeletionTimestamp() != nil) { //nolint:errorlint // it is never wrapped
		return reconcile.Result{}, nil
	} else if err != nil {
		return reconcile.Result{}, err
	}
	// Once it has been put away, a person may resume it to see how it would have gone on.
	if state := w.State(); !state.Final() && state != workload.Suspended && w.GetAnnotations()[trainyard.PutAway] == "" {
		mark := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:"true"}}}`, trainyard.PutAway)
		if err = w.SetSuspended(ctx, r.client, true); err == nil {
			err = r.client.Patch(ctx, w.Unstructured, client.RawPatch(types.MergePatchType, mark))
		}
	}
	if err != nil || trial.Spec.RetainRun || trial.Status.CompletionTime == nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	} else if wait := keptForLogs - time.Since(trial.Status.CompletionTime.Time); wait > 0 {
		return reconcile.Result{RequeueAfter: wait}, nil
	}
	var pods []*corev1.Pod
	if pods, err = w.LivePods(ctx, r.sources.Pods.Pods(trial.Namespace)); err != nil {
		return reconcile.Result{}, err
	}
	r.secureLogs(ctx, pods...)
	return reconcile.Result{}, w.Delete(ctx, r.client)
}
