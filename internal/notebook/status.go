package notebook

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	"github.com/trainyard-ml/trainyard/internal/job"
)

// Serving reports whether a pod, which may be nil, is one to connect to.
func (n Notebook) Serving(pod *corev1.Pod) bool {
	return pod != nil && !n.Stopped() && pod.DeletionTimestamp == nil && n.Current(pod) && job.Ready(pod)
}

// NewStatus is what has been observed. The pod and the error that blocks it may be nil.
func (n Notebook) NewStatus(pod *corev1.Pod, blocked error, seen Sighting) kubeflowv1.NotebookStatus {
	status := kubeflowv1.NotebookStatus{Conditions: []kubeflowv1.NotebookCondition{}}
	if blocked != nil {
		status.Conditions = append(status.Conditions, kubeflowv1.NotebookCondition{
			Type: kubeflowv1.NotebookBlocked, Status: string(corev1.ConditionTrue), Reason: "CannotStart", Message: blocked.Error(), ObservedGeneration: n.Generation,
		})
	}
	if pod == nil {
		return status
	}
	for _, c := range pod.Status.Conditions {
		status.Conditions = append(status.Conditions, kubeflowv1.NotebookCondition{
			Type: string(c.Type), Status: string(c.Status), LastProbeTime: c.LastProbeTime, LastTransitionTime: c.LastTransitionTime, Reason: c.Reason, Message: c.Message,
		})
	}
	status.ContainerState = serverStatus(pod).State
	if !n.Serving(pod) {
		return status
	}
	status.ReadyReplicas = 1
	guard := n.condition(kubeflowv1.NotebookGuarded)
	if seen.Guarded {
		guard = &kubeflowv1.NotebookCondition{Type: kubeflowv1.NotebookGuarded, Status: string(corev1.ConditionTrue)}
	} else if seen.Answered {
		guard = &kubeflowv1.NotebookCondition{
			Type: kubeflowv1.NotebookGuarded, Status: string(corev1.ConditionFalse), Reason: "NoToken",
			Message: "Its server did not load Trainyard's extension for Jupyter, so it wants no token from those who reach its port.",
		}
	}
	if guard != nil {
		status.Conditions = append(status.Conditions, *guard)
	}
	return status
}

// Blocked says what was last found to keep it, as it is written now, from running.
func (n Notebook) Blocked() string {
	if blocked := n.condition(kubeflowv1.NotebookBlocked); blocked != nil && blocked.ObservedGeneration == n.Generation {
		return blocked.Message
	}
	return ""
}

func (n Notebook) condition(kind string) *kubeflowv1.NotebookCondition {
	if i := slices.IndexFunc(n.Status.Conditions, func(c kubeflowv1.NotebookCondition) bool { return c.Type == kind }); i >= 0 {
		return &n.Status.Conditions[i]
	}
	return nil
}

func serverStatus(pod *corev1.Pod) corev1.ContainerStatus {
	for _, status := range pod.Status.ContainerStatuses {
		if status.Name == pod.Spec.Containers[0].Name {
			return status
		}
	}
	return corev1.ContainerStatus{}
}
