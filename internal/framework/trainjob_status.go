package framework

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	trainerv1 "github.com/trainyard-ml/trainyard/api/trainer/v1alpha1"
	"github.com/trainyard-ml/trainyard/internal/job"
	"github.com/trainyard-ml/trainyard/internal/trainer"
)

func storedStatus(object *unstructured.Unstructured) *trainerv1.TrainJobStatus {
	status := &trainerv1.TrainJobStatus{}
	if stored, ok := object.Object["status"].(map[string]any); ok && runtime.DefaultUnstructuredConverter.FromUnstructured(stored, status) != nil {
		return &trainerv1.TrainJobStatus{} // the pods will tell it again
	}
	return status
}

// RanElsewhere reports whether another controller has run a TrainJob, or is running it.
func RanElsewhere(object *unstructured.Unstructured) bool {
	status := storedStatus(object)
	return status.Progress == nil && (begun(status) ||
		meta.IsStatusConditionTrue(status.Conditions, trainerv1.TrainJobComplete) || meta.IsStatusConditionTrue(status.Conditions, trainerv1.TrainJobFailed))
}

// begun is false for a job that is suspended and has no pod left, whatever steps it has been through.
func begun(status *trainerv1.TrainJobStatus) bool {
	suspended := meta.IsStatusConditionTrue(status.Conditions, trainerv1.TrainJobSuspended)
	return slices.ContainsFunc(status.JobsStatus, func(group trainerv1.ReplicatedJobStatus) bool {
		return group.Active > 0 || group.Succeeded > 0 && !suspended
	})
}

// neutralStatus is our own account of a job, or else what another controller's amounts to.
func neutralStatus(j *job.Job, stored *trainerv1.TrainJobStatus) kubeflowv1.JobStatus {
	if stored.Progress != nil {
		return stored.Progress.JobStatus
	}
	for theirs, ours := range map[string]kubeflowv1.JobConditionType{trainerv1.TrainJobComplete: kubeflowv1.JobSucceeded, trainerv1.TrainJobFailed: kubeflowv1.JobFailed} {
		if end := meta.FindStatusCondition(stored.Conditions, theirs); end != nil && end.Status == metav1.ConditionTrue {
			return kubeflowv1.JobStatus{CompletionTime: &end.LastTransitionTime, Conditions: []kubeflowv1.JobCondition{{
				Type: ours, Status: corev1.ConditionTrue, Reason: end.Reason, Message: end.Message, LastUpdateTime: end.LastTransitionTime, LastTransitionTime: end.LastTransitionTime,
			}}}
		}
	}
	if begun(stored) {
		return kubeflowv1.JobStatus{Conditions: []kubeflowv1.JobCondition{{Type: kubeflowv1.JobRunning, Status: corev1.ConditionTrue, Reason: j.Kind + "Running"}}}
	}
	return kubeflowv1.JobStatus{}
}

// TrainJobStatus words a decided status as a TrainJob's, and reports whether that differs from the stored one.
func TrainJobStatus(object *unstructured.Unstructured, j *job.Job, decided *kubeflowv1.JobStatus, pods []*corev1.Pod) (*trainerv1.TrainJobStatus, bool) {
	stored := storedStatus(object)
	status := &trainerv1.TrainJobStatus{
		JobsStatus: stored.JobsStatus, TrainerStatus: stored.TrainerStatus,
		Progress: &trainerv1.Progress{State: string(kubeflowv1.JobCreated), JobStatus: *decided},
	}
	for _, state := range []kubeflowv1.JobConditionType{kubeflowv1.JobRunning, kubeflowv1.JobRestarting} {
		if job.Condition(decided, state) != nil {
			status.Progress.State = string(state)
		}
	}
	// Kubeflow's SDK takes a job with any condition, even a false one, for not running.
	if condition := conditionOf(j, decided); condition != nil {
		if ended := meta.FindStatusCondition(stored.Conditions, condition.Type); ended != nil && job.Finished(&j.Status) {
			condition = ended // its reason may rest on a runtime that is gone
		}
		status.Conditions, status.Progress.State = []metav1.Condition{*condition}, condition.Type
	}
	if len(j.Roles) > 0 && len(j.Errors) == 0 {
		status.JobsStatus = nil
		for _, role := range j.Roles {
			status.JobsStatus = append(status.JobsStatus, countRole(&role, decided, pods))
		}
	} else if !slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return !job.Ended(pod) }) {
		status.JobsStatus = slices.Clone(status.JobsStatus)
		for i := range status.JobsStatus {
			status.JobsStatus[i].Active, status.JobsStatus[i].Ready = 0, 0
		}
	}
	return status, !equality.Semantic.DeepEqual(stored, status)
}

func conditionOf(j *job.Job, decided *kubeflowv1.JobStatus) *metav1.Condition {
	word := func(own *kubeflowv1.JobCondition, conditionType, reason string) *metav1.Condition {
		return &metav1.Condition{Type: conditionType, Status: metav1.ConditionTrue, Reason: reason, Message: own.Message, LastTransitionTime: own.LastTransitionTime}
	}
	if failed := job.Condition(decided, kubeflowv1.JobFailed); failed != nil {
		return word(failed, trainerv1.TrainJobFailed, failureReason(j, decided))
	}
	if succeeded := job.Condition(decided, kubeflowv1.JobSucceeded); succeeded != nil {
		return word(succeeded, trainerv1.TrainJobComplete, "AllJobsCompleted")
	}
	if suspended := job.Condition(decided, kubeflowv1.JobSuspended); suspended != nil {
		return word(suspended, trainerv1.TrainJobSuspended, "Suspended")
	}
	return nil
}

func failureReason(j *job.Job, decided *kubeflowv1.JobStatus) string {
	switch deadline := j.Policy.Deadline; {
	case deadline != nil && decided.StartTime != nil && decided.CompletionTime != nil && decided.CompletionTime.Sub(decided.StartTime.Time) >= *deadline:
		return "DeadlineExceeded"
	case slices.ContainsFunc(j.Errors, func(err *field.Error) bool { return strings.HasPrefix(err.Field, trainer.RuntimeRoot+".") }):
		return "TrainingRuntimeNotSupported"
	case len(j.Errors) > 0:
		return "FailedValidation"
	case j.Policy.RestartGroup:
		return "ReachedMaxRestarts"
	default:
		return "FailedJobs"
	}
}

// countRole counts a role as Kueue expects a Job to be counted: as one.
func countRole(role *job.Role, decided *kubeflowv1.JobStatus, pods []*corev1.Pod) trainerv1.ReplicatedJobStatus {
	var live, ready int
	for _, pod := range pods {
		if pod.Labels[trainerv1.ReplicatedJobLabel] == string(role.Type) && !job.Ended(pod) {
			live++
			if job.Ready(pod) && pod.DeletionTimestamp == nil {
				ready++
			}
		}
	}
	counts := decided.ReplicaStatuses[role.Type]
	if counts == nil {
		counts = &kubeflowv1.ReplicaStatus{}
	}
	one := func(yes bool) int32 {
		if yes {
			return 1
		}
		return 0
	}
	suspended, succeeded := job.Condition(decided, kubeflowv1.JobSuspended) != nil, int(counts.Succeeded) >= role.Replicas
	failed := job.Condition(decided, kubeflowv1.JobFailed) != nil && !succeeded
	return trainerv1.ReplicatedJobStatus{
		Name: string(role.Type), Active: one(live > 0), Suspended: one(suspended), Succeeded: one(succeeded && !suspended), Failed: one(failed),
		Ready: one(!suspended && !succeeded && !job.Finished(decided) && ready+int(counts.Succeeded) >= role.Replicas),
	}
}
