package job

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	"github.com/trainyard-ml/trainyard/internal/wording"
)

// maxMessage bounds text that comes from pods and from other people's errors.
const maxMessage = 2048

// Condition returns the condition of the given type if it is true, else nil.
func Condition(status *kubeflowv1.JobStatus, conditionType kubeflowv1.JobConditionType) *kubeflowv1.JobCondition {
	i := indexOf(status, conditionType)
	if i < 0 || status.Conditions[i].Status != corev1.ConditionTrue {
		return nil
	}
	return &status.Conditions[i]
}

// Finished reports whether the job has succeeded or failed.
func Finished(status *kubeflowv1.JobStatus) bool {
	return is(status, kubeflowv1.JobSucceeded) || is(status, kubeflowv1.JobFailed)
}

func is(status *kubeflowv1.JobStatus, conditionType kubeflowv1.JobConditionType) bool {
	return Condition(status, conditionType) != nil
}

func indexOf(status *kubeflowv1.JobStatus, conditionType kubeflowv1.JobConditionType) int {
	return slices.IndexFunc(status.Conditions, func(c kubeflowv1.JobCondition) bool { return c.Type == conditionType })
}

func remove(status *kubeflowv1.JobStatus, conditionType kubeflowv1.JobConditionType) {
	status.Conditions = slices.DeleteFunc(status.Conditions, func(c kubeflowv1.JobCondition) bool { return c.Type == conditionType })
}

// put stores a condition, and reports whether that changed anything. A changed
// one moves to the end, where clients look for the job's state.
func put(status *kubeflowv1.JobStatus, next kubeflowv1.JobCondition, now time.Time) bool {
	next.Message = wording.Shorten(next.Message, maxMessage)
	next.LastUpdateTime, next.LastTransitionTime = stamp(now), stamp(now)
	if i := indexOf(status, next.Type); i >= 0 && status.Conditions[i].Status == next.Status {
		if status.Conditions[i].Reason == next.Reason && status.Conditions[i].Message == next.Message {
			return false
		}
		next.LastTransitionTime = status.Conditions[i].LastTransitionTime
	}
	remove(status, next.Type)
	if next.Type == kubeflowv1.JobBlocked {
		status.Conditions = slices.Insert(status.Conditions, 0, next)
	} else {
		status.Conditions = append(status.Conditions, next)
	}
	return true
}

// halt marks the job as neither running nor restarting.
func halt(status *kubeflowv1.JobStatus, now time.Time) {
	remove(status, kubeflowv1.JobRestarting)
	if running := Condition(status, kubeflowv1.JobRunning); running != nil {
		running.Status = corev1.ConditionFalse
		running.LastUpdateTime, running.LastTransitionTime = stamp(now), stamp(now)
	}
}

// stamp rounds as the API does, so that a timer is the same before and after a write.
func stamp(now time.Time) metav1.Time { return metav1.NewTime(now.Truncate(time.Second)) }
