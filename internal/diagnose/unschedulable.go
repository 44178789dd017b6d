package diagnose

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/trainyard-ml/trainyard/internal/job"
	"github.com/trainyard-ml/trainyard/internal/queue"
)

// SettlingTime is how long a pod may lack its node or its volumes in the ordinary course of things.
const SettlingTime = 10 * time.Second

var (
	missingClaim = regexp.MustCompile(`persistentvolumeclaim "([^"]+)" (not found|is being deleted)`)
	volumeWords  = regexp.MustCompile(`PersistentVolume|volume node affinity|no available volume zone|persistent volumes|max volume count`)
	overQuota    = regexp.MustCompile(`(?:exceeded|failed) quota: ([^,:]+)`)
)

func unschedulable(f *Facts) Diagnosis {
	if f.Job.Ended {
		return Diagnosis{}
	}
	finding := cmp.Or(f.withoutNode(), f.withoutScheduler(), f.withoutVolume(), f.refusedByQuota())
	if finding == nil && f.Job.Queued {
		finding = &Finding{Severity: Info, Message: "The job waits: " + sentence(f.Job.Message), Fix: "It starts by itself once there is room."}
		if f.Room != nil && f.Room.Wait != queue.BackingOff {
			finding = cmp.Or(explainRoom(f), finding)
		}
	}
	if finding == nil {
		return Diagnosis{}
	}
	finding.ID = "unschedulable"
	return found(*finding)
}

// withoutNode is for a pod that the scheduler has turned down.
func (f *Facts) withoutNode() *Finding {
	for _, r := range f.Replicas {
		if r.Pod == nil || r.Stopped {
			continue
		}
		obstacle := job.ObstacleOf(r.Pod)
		if obstacle == nil || obstacle.Reason != corev1.PodReasonUnschedulable {
			continue
		}
		said := quoteEnds(obstacle.Message)
		finding := &Finding{
			Severity: Warning, Message: fmt.Sprintf("No node takes %s.", r.title()),
			Fix: "Ask for less, or change the selectors, affinities and tolerations that the scheduler names.",
		}
		if match := missingClaim.FindStringSubmatch(said); match != nil {
			finding.Severity, finding.Message = Error, fmt.Sprintf("%s needs the volume claim %s, which is not in namespace %s.", r.title(), match[1], f.Job.Namespace)
			finding.Fix = "Create the claim, or correct its name in " + f.either("--data.", "volumes.")
		} else if volumeWords.MatchString(said) {
			finding.Message = fmt.Sprintf("%s waits for a volume: %s is not bound, or lies where the pod cannot go.", r.title(), claimsOf(r.Pod))
			finding.Fix = "See `kubectl describe pvc`. A claim needs a storage class that exists, and one that replicas on several nodes share needs ReadWriteMany or ReadOnlyMany."
		} else if f.Room != nil {
			finding = cmp.Or(explainRoom(f), finding)
		}
		if finding.Evidence = lines(finding.Evidence, said); f.Now.Sub(r.Pod.CreationTimestamp.Time) < SettlingTime {
			finding.Severity = Info
		}
		return finding
	}
	return nil
}

// withoutScheduler is for a pod that no scheduler has answered.
func (f *Facts) withoutScheduler() *Finding {
	for _, r := range f.Replicas {
		if r.Pod == nil || r.Stopped || r.Pod.Spec.NodeName != "" || !job.Starting(r.Pod) || len(r.Pod.Status.Conditions) > 0 || f.Now.Sub(r.Pod.CreationTimestamp.Time) < SettlingTime {
			continue
		}
		// A gang scheduler may say nothing of a pod until its group is admitted.
		return &Finding{
			Severity: Warning, Message: fmt.Sprintf("No scheduler has taken up %s.", r.title()),
			Evidence: fmt.Sprintf("Pod %s names the scheduler %s, and has neither a node nor a reason for that.", r.Pod.Name, quote(r.Pod.Spec.SchedulerName)),
			Fix:      "Check that this scheduler runs and has admitted the job, or remove schedulerName.",
		}
	}
	return nil
}

func claimsOf(pod *corev1.Pod) string {
	var names []string
	for _, volume := range pod.Spec.Volumes {
		if claim := volume.PersistentVolumeClaim; claim != nil {
			names = append(names, claim.ClaimName)
		}
	}
	return strings.TrimSpace("its claim " + strings.Join(names, " or "))
}

// withoutVolume is for a pod that has a node, where a volume does not mount.
func (f *Facts) withoutVolume() *Finding {
	for _, event := range slices.Backward(f.Events) {
		i := slices.IndexFunc(f.Replicas, func(r Replica) bool { return r.Pod != nil && r.Pod.UID == event.InvolvedObject.UID })
		if i < 0 || event.Reason != "FailedMount" && event.Reason != "FailedAttachVolume" {
			continue
		}
		// One that failed once, and has mounted since, is followed by a long pull of the image.
		pod, lasted := f.Replicas[i].Pod, event.LastTimestamp.Sub(event.FirstTimestamp.Time)
		if !job.Starting(pod) || lasted < SettlingTime/2 && event.Reason == "FailedMount" || f.Now.Sub(event.LastTimestamp.Time) > 5*time.Minute {
			continue
		}
		return &Finding{
			Severity: Error, Message: fmt.Sprintf("%s has a node, but one of its volumes does not mount there.", f.Replicas[i].title()), Evidence: quoteEnds(event.Message),
			Fix: "Create what the volume names, or correct that name. A ReadWriteOnce claim serves one node at a time.",
		}
	}
	return nil
}

// refusedByQuota is for pods that the API server would not take, in a job that the queue does not hold.
func (f *Facts) refusedByQuota() *Finding {
	said := f.Job.Message
	for _, event := range f.Events {
		if event.Reason == "FailedCreate" && len(f.Replicas) == 0 {
			said = event.Message
		}
	}
	match := overQuota.FindStringSubmatch(said)
	if match == nil {
		return nil
	}
	return &Finding{
		Severity: Error, Message: fmt.Sprintf("The quota %s of namespace %s refuses the job's pods.", match[1], f.Job.Namespace), Evidence: quoteEnds(said),
		Fix: "State the requests and limits that it counts, and keep within it; or end other jobs there, or have it raised.",
	}
}
