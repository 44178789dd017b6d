package lifecycle

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trainyard-ml/trainyard/internal/local/node/podenv"
	"github.com/trainyard-ml/trainyard/internal/local/node/shim"
)

// ReasonDeadlineExceeded is the reason of a pod that ran past activeDeadlineSeconds.
const ReasonDeadlineExceeded = "DeadlineExceeded"

// DeadlineMessage goes with ReasonDeadlineExceeded.
const DeadlineMessage = "The pod was stopped because its activeDeadlineSeconds had passed."

// RunID is the containerID of a run.
func RunID(pod types.UID, container string, number int32) string {
	return fmt.Sprintf("trainyard://%s-%s-%d", pod, container, number)
}

// Status returns the part of a pod's status that is the node's to write. A
// condition that is as it was in previous keeps its transition time.
func Status(facts Facts, plan Plan, previous []corev1.PodCondition, now time.Time) corev1.PodStatus {
	status := corev1.PodStatus{
		ObservedGeneration: facts.Pod.Generation,
		Phase:              plan.Phase,
		StartTime:          new(stamp(facts.StartTime)),
		HostIP:             podenv.Address,
		HostIPs:            []corev1.HostIP{{IP: podenv.Address}},
		PodIP:              podenv.Address,
		PodIPs:             []corev1.PodIP{{IP: podenv.Address}},
	}
	if plan.Expired && Terminal(plan.Phase) {
		status.Reason, status.Message = ReasonDeadlineExceeded, DeadlineMessage
	}
	members := facts.members()
	turns := reached(members)
	var incomplete, unready []string
	for index, m := range members {
		container := m.status(facts, plan, index < turns, now)
		if m.role == roleMain {
			status.ContainerStatuses = append(status.ContainerStatuses, container)
		} else {
			status.InitContainerStatuses = append(status.InitContainerStatuses, container)
		}
		if m.role != roleMain && turns < len(members) && index >= turns-1 {
			incomplete = append(incomplete, m.spec.Name)
		}
		if m.role != roleInit && !container.Ready {
			unready = append(unready, m.spec.Name)
		}
	}
	status.Conditions = conditions(facts.Pod, plan.Phase, incomplete, unready)
	for index := range status.Conditions {
		condition := &status.Conditions[index]
		condition.LastTransitionTime = stamp(now)
		for _, old := range previous {
			if old.Type == condition.Type && old.Status == condition.Status {
				condition.LastTransitionTime = old.LastTransitionTime
			}
		}
	}
	return status
}

func conditions(pod *corev1.Pod, phase corev1.PodPhase, incomplete, unready []string) []corev1.PodCondition {
	unless := func(kind corev1.PodConditionType, reason, what string, names []string) corev1.PodCondition {
		if len(names) == 0 {
			return corev1.PodCondition{Type: kind, Status: corev1.ConditionTrue}
		}
		return corev1.PodCondition{Type: kind, Status: corev1.ConditionFalse, Reason: reason, Message: what + ": " + strings.Join(names, ", ")}
	}
	sandbox := corev1.PodCondition{Type: corev1.PodReadyToStartContainers, Status: corev1.ConditionTrue}
	containers := unless(corev1.ContainersReady, "ContainersNotReady", "containers that are not ready", unready)
	if Terminal(phase) {
		sandbox.Status = corev1.ConditionFalse
		containers = corev1.PodCondition{Type: corev1.ContainersReady, Status: corev1.ConditionFalse, Reason: "PodFailed"}
		if phase == corev1.PodSucceeded {
			containers.Reason = "PodCompleted"
		}
	}
	ready := containers
	if ready.Type = corev1.PodReady; ready.Status == corev1.ConditionTrue {
		ready = unless(corev1.PodReady, "ReadinessGatesNotReady", "readiness gates that are not open", closedGates(pod))
	}
	return []corev1.PodCondition{
		sandbox,
		unless(corev1.PodInitialized, "ContainersNotInitialized", "init containers that have not finished", incomplete),
		ready,
		containers,
		{Type: corev1.PodScheduled, Status: corev1.ConditionTrue},
	}
}

func closedGates(pod *corev1.Pod) []string {
	open := map[corev1.PodConditionType]bool{}
	for _, condition := range pod.Status.Conditions {
		open[condition.Type] = condition.Status == corev1.ConditionTrue
	}
	var closed []string
	for _, gate := range pod.Spec.ReadinessGates {
		if !open[gate.ConditionType] {
			closed = append(closed, string(gate.ConditionType))
		}
	}
	return closed
}

func (m member) status(facts Facts, plan Plan, hadTurn bool, now time.Time) corev1.ContainerStatus {
	status := corev1.ContainerStatus{Name: m.spec.Name, Image: m.spec.Image, Started: new(false)}
	run := m.Current
	if run != nil {
		status.ContainerID = RunID(facts.Pod.UID, m.spec.Name, run.Number)
		status.RestartCount, status.ImageID = run.Number, run.ImageID
		status.LastTerminationState.Terminated = m.terminated(facts.Pod.UID, m.Previous)
	}
	switch {
	case m.running() && !run.StartedAt.IsZero():
		status.State.Running = &corev1.ContainerStateRunning{StartedAt: stamp(run.StartedAt)}
		status.Started = new(m.Health.Started)
		status.Ready = m.role != roleInit && m.Health.Ready && m.Health.Fatal == ""
	case m.exited() && (!m.restarts || plan.Ending && !m.Starting):
		status.State.Terminated = m.terminated(facts.Pod.UID, run)
		status.Ready = m.role == roleInit && m.succeeded()
	case run == nil && hadTurn && Terminal(plan.Phase):
		message := "The pod ended before this container started."
		if m.Blocked != nil {
			message += " It was waiting: " + m.Blocked.Message
		}
		status.State.Terminated = &corev1.ContainerStateTerminated{ExitCode: 137, Reason: shim.ReasonLost, Message: message}
	default:
		status.State.Waiting = m.waiting(facts.Held, hadTurn, now)
		if m.exited() {
			status.LastTerminationState.Terminated = m.terminated(facts.Pod.UID, run)
		}
	}
	return status
}

func (m member) waiting(held, hadTurn bool, now time.Time) *corev1.ContainerStateWaiting {
	switch blocked := m.Blocked; {
	case blocked != nil && blocked.Reason == ReasonPullError && now.Sub(blocked.At) >= pullErrorShown:
		return &corev1.ContainerStateWaiting{Reason: ReasonPullBackOff, Message: blocked.Message}
	case blocked != nil:
		return &corev1.ContainerStateWaiting{Reason: blocked.Reason, Message: blocked.Message}
	case m.exited():
		return &corev1.ContainerStateWaiting{Reason: ReasonCrashLoop,
			Message: fmt.Sprintf("The container exited with code %d and restarts after %s.", m.Current.Exit.Code, m.Current.restartDelay())}
	case held:
		return &corev1.ContainerStateWaiting{Reason: ReasonCreating, Message: "An earlier pod of the same name or job is still stopping."}
	case !hadTurn || m.role != roleMain:
		return &corev1.ContainerStateWaiting{Reason: ReasonInitializing}
	}
	return &corev1.ContainerStateWaiting{Reason: ReasonCreating}
}

func (m member) terminated(pod types.UID, run *Run) *corev1.ContainerStateTerminated {
	if run == nil || run.Exit == nil {
		return nil
	}
	exit, reason := run.Exit, "Error"
	if exit.Code == 0 && exit.Cause == "" {
		reason = "Completed"
	}
	return &corev1.ContainerStateTerminated{
		ExitCode:    exit.Code,
		Reason:      cmp.Or(exit.Reason, reason),
		Message:     cmp.Or(exit.Message, exit.Cause),
		StartedAt:   stamp(cmp.Or(run.StartedAt, exit.At)),
		FinishedAt:  stamp(exit.At),
		ContainerID: RunID(pod, m.spec.Name, run.Number),
	}
}

// stamp rounds as the API does, so that a status equals itself when read back.
func stamp(at time.Time) metav1.Time { return metav1.NewTime(at.Truncate(time.Second)) }
