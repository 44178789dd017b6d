package job

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// stuckAfter is how long a pod may show no progress before the job says so.
const stuckAfter = 2 * time.Minute

type phase int

const (
	missing phase = iota
	// leaving pods are being deleted. However they exit, that decides nothing.
	leaving
	// superseded pods are of an attempt that has been given up as a whole.
	superseded
	pending
	running
	succeeded
	failed
)

// member is a replica and what its pod amounts to.
type member struct {
	Replica
	role  *Role
	pod   *corev1.Pod
	phase phase
	// exit is how the main container ended, if it has.
	exit *corev1.ContainerStateTerminated
}

// observe judges a replica by its main container, so that a sidecar cannot keep
// a job running for ever.
func (p *planner) observe(replica Replica, pod *corev1.Pod) member {
	m := member{Replica: replica, role: p.job.Role(replica.Type), pod: pod}
	if pod == nil {
		return m
	}
	for _, status := range pod.Status.ContainerStatuses {
		if status.Name == p.job.MainContainer(m.role) {
			m.exit = status.State.Terminated
		}
	}
	mainSucceeded := m.exit != nil && m.exit.ExitCode == 0 && pod.Spec.RestartPolicy != corev1.RestartPolicyAlways
	switch {
	case pod.DeletionTimestamp != nil, slices.Contains(p.Abandon, pod):
		m.phase = leaving
	case p.supersedes(pod):
		m.phase = superseded
	case pod.Status.Phase == corev1.PodSucceeded, mainSucceeded && pod.Status.Reason != "": // the node ended only sidecars
		m.phase = succeeded
	case pod.Status.Phase == corev1.PodFailed:
		m.phase = failed
	case m.exit != nil && m.exit.ExitCode != 0 && pod.Spec.RestartPolicy == corev1.RestartPolicyNever:
		m.phase = failed
	case mainSucceeded && (p.due(m.exit.FinishedAt.Add(p.job.Policy.SidecarGrace)) || p.overdue()):
		m.phase = succeeded
	case pod.Status.Phase == corev1.PodRunning:
		m.phase = running
	default:
		m.phase = pending
	}
	return m
}

// spare reports whether the job can do without the replica.
func (m member) spare() bool { return m.Index >= m.role.Replicas-m.role.Spare }

// endedAt is when the main container ended, or the zero time.
func (m member) endedAt() time.Time {
	if m.exit == nil {
		return time.Time{}
	}
	return m.exit.FinishedAt.Time
}

// Ended reports whether nothing in the pod will run again.
func Ended(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// ContainerStatuses lists the statuses of a pod's init and regular containers.
func ContainerStatuses(pod *corev1.Pod) []corev1.ContainerStatus {
	return slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
}

// Restarts counts the restarts of a pod's containers.
func Restarts(pod *corev1.Pod) int {
	count := 0
	for _, status := range ContainerStatuses(pod) {
		count += int(status.RestartCount)
	}
	return count
}

// Failure says why a pod failed or last restarted, as a clause about it.
func Failure(pod *corev1.Pod) string {
	if pod.Status.Reason != "" {
		return strings.TrimRight(fmt.Sprintf("pod %s failed (%s): %s", pod.Name, pod.Status.Reason, pod.Status.Message), ":. ")
	}
	// Regular containers come first: sidecars are killed because of them.
	for _, status := range slices.Concat(pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses) {
		for _, exit := range []*corev1.ContainerStateTerminated{status.State.Terminated, status.LastTerminationState.Terminated} {
			if exit != nil && exit.ExitCode != 0 {
				return fmt.Sprintf("container %s of pod %s %s", status.Name, pod.Name, Exit(exit))
			}
		}
	}
	return fmt.Sprintf("pod %s ended", pod.Name)
}

// Exit says how a container ended, as the rest of a sentence about it.
func Exit(exit *corev1.ContainerStateTerminated) string {
	text := fmt.Sprintf("exited with code %d", exit.ExitCode)
	if exit.Reason != "" && exit.Reason != "Error" && exit.Reason != "Completed" {
		text += " (" + exit.Reason + ")"
	}
	if message := strings.TrimRight(exit.Message, ". \n"); message != "" {
		text += ": " + message
	}
	return text
}

// Obstacle is what keeps a job from making progress.
type Obstacle struct{ Reason, Message string }

// ObstacleOf returns what the pod's status says keeps it from starting, or nil.
func ObstacleOf(pod *corev1.Pod) *Obstacle {
	if refusal := unschedulable(pod); refusal != nil {
		// What follows concerns other pods, and is the same for nearly every cause.
		message, _, _ := strings.Cut(refusal.Message, " preemption:")
		message = strings.Replace(message, ". not found", ".", 1)
		return &Obstacle{corev1.PodReasonUnschedulable, fmt.Sprintf("pod %s cannot be scheduled: %s", pod.Name, message)}
	}
	for _, status := range ContainerStatuses(pod) {
		waiting := status.State.Waiting
		if waiting == nil || slices.Contains([]string{"", "ContainerCreating", "PodInitializing", "CrashLoopBackOff"}, waiting.Reason) {
			continue
		}
		return &Obstacle{waiting.Reason, fmt.Sprintf("container %s of pod %s cannot start: %s", status.Name, pod.Name, waiting.Message)}
	}
	return nil
}

func unschedulable(pod *corev1.Pod) *corev1.PodCondition {
	for i, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Reason == corev1.PodReasonUnschedulable {
			return &pod.Status.Conditions[i]
		}
	}
	return nil
}

// obstacleOf also notices pods that are stuck without saying why.
func (p *planner) obstacleOf(m member) *Obstacle {
	switch m.phase {
	case leaving:
		if m.pod.DeletionTimestamp != nil && p.due(m.pod.DeletionTimestamp.Add(stuckAfter)) {
			return &Obstacle{"PodNotTerminating", fmt.Sprintf("pod %s cannot be replaced until it is gone: its node may be down, or a finalizer may hold it", m.pod.Name)}
		}
	case pending, running:
		if obstacle := ObstacleOf(m.pod); obstacle != nil {
			return obstacle
		}
		started := slices.ContainsFunc(ContainerStatuses(m.pod), func(s corev1.ContainerStatus) bool { return s.State.Waiting == nil })
		if m.phase == pending && !started && p.due(m.pod.CreationTimestamp.Add(stuckAfter)) {
			return &Obstacle{"PodNotStarting", fmt.Sprintf("pod %s has not started after %s: its image may still be arriving, a volume may not mount, or no scheduler has taken it; its events say which", m.pod.Name, stuckAfter)}
		}
	default:
	}
	return nil
}

// RunningSince is when the last of a pod's containers started.
func RunningSince(pod *corev1.Pod) time.Time {
	since := pod.CreationTimestamp.Time
	for _, status := range pod.Status.ContainerStatuses {
		if status.State.Running != nil {
			since = later(since, status.State.Running.StartedAt.Time)
		}
	}
	return since
}

// IsSidecar reports whether an init container runs alongside the main ones. With any other policy it runs before them.
func IsSidecar(initContainer *corev1.Container) bool {
	return initContainer.RestartPolicy != nil && *initContainer.RestartPolicy == corev1.ContainerRestartPolicyAlways
}

// Starting reports whether a pod has yet to run anything that it is waiting for. An init container at work is progress.
func Starting(pod *corev1.Pod) bool {
	if pod.Status.Phase != corev1.PodPending {
		return false
	}
	for i, status := range pod.Status.InitContainerStatuses {
		if status.State.Running != nil && i < len(pod.Spec.InitContainers) && !IsSidecar(&pod.Spec.InitContainers[i]) {
			return false
		}
	}
	return true
}
