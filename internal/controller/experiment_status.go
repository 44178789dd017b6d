package controller

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	katibv1 "github.com/trainyard-ml/trainyard/api/katib/v1beta1"
	"github.com/trainyard-ml/trainyard/internal/pipeline"
)

// suggestionBytes is about how much of the latest trials' values a Suggestion holds.
const suggestionBytes = 256 << 10

// writeStatus spaces the writes that change no condition, and says how long to wait for the next.
func (r *experimentReconciler) writeStatus(ctx context.Context, experiment *katibv1.Experiment, status katibv1.ExperimentStatus, trials []*katibv1.Trial) (time.Duration, error) {
	old, key := experiment.Status, client.ObjectKeyFromObject(experiment)
	if old.Ended() && status.Ended() && status.Trials <= old.Trials && status.TrialsPending+status.TrialsRunning > 0 || // the cache of Trials is behind
		old.Ended() && status.Trials < old.Trials || equality.Semantic.DeepEqual(old, status) {
		return 0, nil
	}
	if last, known := r.written.Load(key); known && old.Present().Type == status.Present().Type {
		if wait := statusPace - time.Since(last.(time.Time)); wait > 0 {
			return wait, nil
		}
	}
	experiment.Status = status
	if status.Trials != old.Trials || status.Ended() != old.Ended() {
		if err := r.writeSuggestion(ctx, experiment, trials); err != nil {
			return 0, err
		}
	}
	if err := r.client.Status().Update(ctx, experiment); err != nil {
		return 0, staleIfChanged(err)
	}
	r.written.Store(key, time.Now())
	if end := status.Present(); status.Ended() && !old.Ended() {
		r.written.Delete(key)
		r.events.Event(experiment, map[bool]string{true: corev1.EventTypeWarning, false: corev1.EventTypeNormal}[end.Type == katibv1.Failed], end.Reason, end.Message)
	}
	return 0, nil
}

// writeSuggestion keeps the object that Katib's client asks for.
func (r *experimentReconciler) writeSuggestion(ctx context.Context, experiment *katibv1.Experiment, trials []*katibv1.Trial) error {
	spec, suggestion := experiment.Spec, &katibv1.Suggestion{}
	err := r.live.Get(ctx, client.ObjectKeyFromObject(experiment), suggestion)
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	suggestion.Namespace, suggestion.Name, suggestion.Labels = experiment.Namespace, experiment.Name, labels.Set{katibv1.ExperimentLabel: experiment.Name}
	suggestion.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(experiment, katibv1.ExperimentKind)}
	suggestion.Spec = katibv1.SuggestionSpec{Algorithm: spec.Algorithm, EarlyStopping: spec.EarlyStopping, Requests: int32(len(trials)), ResumePolicy: spec.ResumePolicy}
	suggestion.Status = katibv1.SuggestionStatus{Course: experiment.Status.Course, SuggestionCount: int32(len(trials))}
	if len(trials) > 0 {
		trials = trials[max(len(trials)-suggestionBytes/(len(pipeline.JSON(trials[0].Spec.ParameterAssignments))+100), 0):]
	}
	for _, trial := range trials {
		suggestion.Status.Suggestions = append(suggestion.Status.Suggestions, katibv1.Assignment{Name: trial.Name, ParameterAssignments: trial.Spec.ParameterAssignments})
	}
	if err != nil {
		err = r.client.Create(ctx, suggestion)
	} else {
		err = r.client.Update(ctx, suggestion)
	}
	if apierrors.IsInvalid(err) || apierrors.IsRequestEntityTooLargeError(err) { // a mere view must not keep the search from ending
		return nil
	}
	return staleIfChanged(err)
}
