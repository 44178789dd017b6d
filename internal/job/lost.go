package job

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
)

// HurriedGrace is the grace period, in seconds, of a group's survivors once it has lost
// a node. They wait for a peer that will never answer, and often cannot act on a signal.
const HurriedGrace int64 = 10

// Tolerates reports whether a template asks by name to stay on a node with a taint.
// The toleration that Kubernetes gives every pod is not in the template.
func Tolerates(template *corev1.PodSpec, taint *corev1.Taint) bool {
	return slices.ContainsFunc(template.Tolerations, func(toleration corev1.Toleration) bool {
		return toleration.Key == taint.Key && (toleration.Effect == "" || toleration.Effect == taint.Effect)
	})
}

// maroonedAfter is far longer than a pod that is merely ending looks marooned.
const maroonedAfter = 15 * time.Second

// MaroonedAt returns when to give up a pod whose node restarted between two of its containers, and otherwise zero.
// A kubelet makes no second sandbox for a pod that never restarts, and leaves it pending for ever.
func MaroonedAt(pod *corev1.Pod) time.Time {
	wasMade := func(status corev1.ContainerStatus) bool { return status.ContainerID != "" }
	if pod.Spec.RestartPolicy != corev1.RestartPolicyNever || pod.Status.Phase != corev1.PodPending || pod.DeletionTimestamp != nil ||
		!slices.ContainsFunc(pod.Status.InitContainerStatuses, wasMade) && !slices.ContainsFunc(pod.Status.ContainerStatuses, wasMade) {
		return time.Time{}
	}
	if hasFailedInitContainer(pod) { // its kubelet is about to fail it, though its clock may say that this was long ago
		return time.Time{}
	}
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReadyToStartContainers && condition.Status == corev1.ConditionFalse {
			return condition.LastTransitionTime.Add(maroonedAfter)
		}
	}
	return time.Time{}
}

// hasFailedInitContainer leaves out sidecars, whose failure does not end a pod.
func hasFailedInitContainer(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.InitContainerStatuses, func(status corev1.ContainerStatus) bool {
		isSidecar := func(c corev1.Container) bool { return c.Name == status.Name && IsSidecar(&c) }
		return status.State.Terminated != nil && status.State.Terminated.ExitCode != 0 && !slices.ContainsFunc(pod.Spec.InitContainers, isSidecar)
	})
}

// abandon removes the pods of lost nodes without waiting for a word from there, and begins a
// new attempt. Like a drain it is nobody's failure, so it costs no retry.
func (p *planner) abandon() {
	var lost *corev1.Pod
	for _, pod := range p.facts.Pods {
		// One whose deletion was cut short before it had a node has no kubelet to finish that.
		if pod.Spec.NodeName == "" && pod.DeletionTimestamp != nil && len(pod.Finalizers) == 0 && p.due(pod.DeletionTimestamp.Add(stuckAfter/4)) {
			p.Abandon = append(p.Abandon, pod)
		}
		taint := p.facts.Lost[pod.Spec.NodeName]
		if at := MaroonedAt(pod); taint == nil && !at.IsZero() && !Finished(&p.Status) && p.due(at) {
			p.Abandon = append(p.Abandon, pod) // it is made again as any deleted pod is
			p.Events = append(p.Events, Event{Warning: true, Reason: "SandboxLost", Message: fmt.Sprintf("node %s lost pod %s while it was starting", pod.Spec.NodeName, pod.Name)})
		}
		if taint == nil || Ended(pod) {
			continue
		}
		wanted := slices.ContainsFunc(p.members, func(m member) bool { return m.pod == pod && !Tolerates(&m.role.Template.Spec, taint) })
		if pod.DeletionTimestamp == nil && (!wanted || Finished(&p.Status)) {
			continue
		}
		p.Abandon = append(p.Abandon, pod)
		if !Finished(&p.Status) && AttemptOf(pod) >= p.Ledger.Fence {
			lost, p.Ledger.Fence = pod, AttemptOf(pod)+1
		}
	}
	if lost != nil {
		cause := fmt.Sprintf("node %s, which ran pod %s, is unreachable", lost.Spec.NodeName, lost.Name)
		p.Events = append(p.Events, Event{Warning: true, Reason: "NodeLost", Message: cause})
		p.Ledger.blame(lost.Spec.NodeName)
		if !p.Ledger.Interrupted && !p.job.Policy.Suspended && !p.supersedes(lost) {
			p.Ledger.Attempt++
			p.announceRestart(cause)
		}
	}
	if len(p.Abandon) == 0 {
		return
	}
	p.gather()
	for _, pod := range p.facts.Pods {
		grace := ptr.Deref(pod.DeletionGracePeriodSeconds, ptr.Deref(pod.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds))
		if p.supersedes(pod) && !Ended(pod) && grace > HurriedGrace && !slices.Contains(p.Abandon, pod) && is(&p.Status, kubeflowv1.JobRestarting) {
			p.Hurry = append(p.Hurry, pod)
		}
	}
}

// fenced moves a port after the loss of a node. A replica that is still alive there
// finds its peers' names again, but nobody on the port that it knows.
func (j *Job) fenced(port int32) int32 {
	const span, highest = 100, 65535
	if !j.Policy.RestartGroup || j.Fence == 0 {
		return port
	}
	shift := int32((j.Fence-1)%span + 1)
	if port > highest-span {
		return port - shift
	}
	return port + shift
}
