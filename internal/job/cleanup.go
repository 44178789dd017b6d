package job

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	"github.com/trainyard-ml/trainyard/api/trainyard"
)

// StopDeadline is the activeDeadlineSeconds that stops a pod. It is the only
// way that Kubernetes offers to end a pod and keep its logs.
const StopDeadline int64 = 1

// StopPatch is the merge patch that stops a pod. The UID cannot change, so a namesake refuses it.
func StopPatch(pod *corev1.Pod) []byte {
	return fmt.Appendf(nil, `{"metadata":{"uid":%q},"spec":{"activeDeadlineSeconds":%d}}`, pod.UID, StopDeadline)
}

// cleanUp applies the policies of a job that has ended.
func (p *planner) cleanUp() {
	if p.Status.CompletionTime == nil { // another controller ended it
		p.Status.CompletionTime = new(stamp(p.facts.Now))
	}
	p.settleCounts()
	if ttl := p.job.Policy.TTL; ttl != nil && p.due(p.Status.CompletionTime.Add(*ttl)) {
		p.DeleteJob = true
		return
	}
	kept, clean := map[string]bool{}, p.job.Policy.Clean
	if after := p.job.Policy.CleanAfter; after != nil && p.due(p.Status.CompletionTime.Add(*after)) {
		clean = kubeflowv1.CleanAll
	}
	for _, pod := range p.facts.Pods {
		switch {
		case pod.DeletionTimestamp != nil:
		case clean == kubeflowv1.CleanAll, clean == kubeflowv1.CleanRunning && !Ended(pod):
			p.deletePods(pod)
		default:
			kept[pod.Name], kept[p.job.Name] = true, true
			if savesWhenStopped := Serves(pod) && p.job.Annotations[trainyard.Step] != ""; (clean == "" || savesWhenStopped) && !Ended(pod) {
				p.stopSurvivor(pod)
			}
		}
	}
	for _, service := range p.facts.Services {
		if !kept[service.Name] {
			p.DeleteServices = append(p.DeleteServices, service)
		}
	}
}

func (p *planner) stopSurvivor(pod *corev1.Pod) {
	grace := DefaultGraceAfterSuccess
	if is(&p.Status, kubeflowv1.JobFailed) {
		grace = defaultGraceAfterFailure
	}
	if Serves(pod) {
		grace = 0
	}
	switch {
	case !p.due(p.Status.CompletionTime.Add(ptr.Deref(p.job.Policy.SurvivorGrace, grace))):
	case pod.Spec.NodeName == "":
		p.deletePods(pod) // it has no logs, and no node to stop it
	case ptr.Deref(pod.Spec.ActiveDeadlineSeconds, 0) != StopDeadline:
		p.Stop = append(p.Stop, pod)
	}
}

// settleCounts keeps the final counts, which outlive the pods, except that
// nothing stays active once it has stopped.
func (p *planner) settleCounts() {
	live := map[string]int32{}
	for _, pod := range p.facts.Pods {
		if pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp == nil {
			live[pod.Labels[kubeflowv1.ReplicaTypeLabel]]++
		}
	}
	for replicaType, counts := range p.Status.ReplicaStatuses {
		switch {
		case counts == nil:
		case is(&p.Status, kubeflowv1.JobSucceeded):
			counts.Succeeded, counts.Active = counts.Succeeded+counts.Active, 0
		default:
			counts.Active = min(counts.Active, live[strings.ToLower(string(replicaType))])
		}
	}
}
