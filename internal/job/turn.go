package job

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
)

const (
	// QueuedReason is that of the Blocked condition while a job waits for its turn.
	QueuedReason = "Queued"
	noRoomReason = "NoRoom"
	// KueueLabel is how a job names its queue to Kueue.
	KueueLabel = "kueue.x-k8s.io/queue-name"
)

// KueueWorkload is the kind that Kueue keeps for each job in its queues.
var KueueWorkload = schema.GroupKind{Group: "kueue.x-k8s.io", Kind: "Workload"}

// QueuesElsewhere reports whether a job with these labels leaves it to another system when a template's pods start.
func QueuesElsewhere(labels map[string]string, template *corev1.PodTemplateSpec) bool {
	return labels[KueueLabel] != "" || template.Labels[KueueLabel] != "" || !UsesDefaultScheduler(&template.Spec) || len(template.Spec.SchedulingGates) > 0
}

// Done names the pods that have ended for good, whose room the job will not need again.
func (j *Job) Done(ledger Ledger, pods []*corev1.Pod) map[string]bool {
	done := map[string]bool{}
	if j.Policy.RestartGroup || ledger.Interrupted {
		return done
	}
	for _, pod := range pods {
		done[pod.Name] = pod.Status.Phase == corev1.PodSucceeded && pod.DeletionTimestamp == nil && AttemptOf(pod) >= ledger.Floor
	}
	return done
}

// Turn is what the queue says of a job.
type Turn struct {
	// Admitted says that the job may have pods. Otherwise Wait says why not, once that is known.
	Admitted bool
	Wait     string
	// Preempted says that it has to make way for a job of higher priority.
	Preempted bool
	// Stranded says that there is no room for the pods that it lacks.
	Stranded bool
	// Holds says that room is set aside for it, which it must not keep idle.
	Holds bool
	// Nodes holds where that room is, for the replicas whose pods have to go there.
	Nodes map[Replica]string
	// Withheld holds the replicas that must get no pod until there is room for it.
	Withheld map[Replica]bool
}

// Admission is a job's standing in the queue.
type Admission struct {
	// AdmittedAt is zero while the job waits, and QueuedAt until it has had to wait again.
	AdmittedAt time.Time `json:"admittedAt,omitzero"`
	QueuedAt   time.Time `json:"queuedAt,omitzero"`
	// FalseStarts counts the start timeouts. After one, the job is not admitted before NotBefore.
	FalseStarts int       `json:"falseStarts,omitempty"`
	NotBefore   time.Time `json:"notBefore,omitzero"`
	// Strandings counts the times in quick succession that it has lost its room.
	Strandings int `json:"strandings,omitempty"`
	// Unpinned says that the scheduler has refused the queue's choice of nodes.
	Unpinned bool `json:"unpinned,omitempty"`
}

// Admitted reports whether the job may have pods.
func (a Admission) Admitted() bool { return !a.AdmittedAt.IsZero() }

// Requeue sends the job back to wait.
func (a *Admission) Requeue(now time.Time) {
	a.AdmittedAt, a.QueuedAt, a.Unpinned = time.Time{}, now.UTC(), false
}

// Strand requeues a job that has lost its room. If that keeps happening, the scheduler
// does not place it as the queue does, and trying again at once would only churn pods.
func (a *Admission) Strand(now time.Time) {
	if now.Sub(a.AdmittedAt) > steadyAfter {
		a.Strandings = 0
	}
	if a.Requeue(now); a.Strandings > 0 {
		a.NotBefore = now.Add(RetryDelay(a.Strandings)).UTC()
	}
	a.Strandings++
}

// FalseStart requeues a job that could not start, and keeps it out for longer each time.
func (a *Admission) FalseStart(now time.Time, timeout time.Duration) {
	a.Requeue(now)
	a.NotBefore = now.Add(min(timeout, time.Hour) << min(a.FalseStarts, 3)).UTC()
	a.FalseStarts++
}

// Standing is the job's admission. One that has pods from before there was a queue counts as admitted.
func (l Ledger) Standing(pods []*corev1.Pod) Admission {
	standing := l.Admission
	for _, pod := range pods {
		if made := pod.CreationTimestamp.UTC(); !l.Admitted() && !l.Interrupted && pod.DeletionTimestamp == nil && (!standing.Admitted() || made.Before(standing.AdmittedAt)) {
			standing.AdmittedAt = made
		}
	}
	return standing
}

// waits reports whether the job is in the queue, and then keeps it free of pods.
func (p *planner) waits() bool {
	turn := p.facts.Turn
	if turn == nil {
		return false
	}
	p.Ledger.Admission = p.Ledger.Standing(p.facts.Pods)
	if !p.Ledger.Admitted() && turn.Admitted && len(p.facts.Pods) == 0 {
		p.Ledger.AdmittedAt = p.facts.Now.UTC()
	}
	if p.Ledger.Admitted() {
		return false
	}
	p.vacate()
	if turn.Wait != "" {
		p.obstacle = &Obstacle{QueuedReason, turn.Wait}
	} else if was := Condition(&p.Status, kubeflowv1.JobBlocked); was != nil && was.Reason == QueuedReason {
		p.obstacle = &Obstacle{was.Reason, was.Message}
	}
	if p.overdue() {
		p.failOverdue()
	}
	return true
}

// vacate removes all pods, so that the next ones are a new attempt.
func (p *planner) vacate() {
	p.Ledger.Interrupted = p.Ledger.Interrupted || len(p.facts.Pods) > 0
	p.DeletePods = nil
	p.deletePods(p.facts.Pods...)
	for _, counts := range p.Status.ReplicaStatuses {
		if counts != nil {
			counts.Active = 0
		}
	}
}

// yields sends an admitted job back to the queue if it must go, and reports whether it did. That costs no retry.
func (p *planner) yields() bool {
	turn, now := p.facts.Turn, p.facts.Now
	if turn == nil {
		return false
	}
	atWork := slices.ContainsFunc(p.members, func(m member) bool {
		return m.phase == running || m.phase == succeeded || m.phase == pending && !Starting(m.pod)
	})
	var reason, cause string
	if turn.Preempted {
		reason, cause = "Preempted", "it was preempted by a job of higher priority"
		p.Ledger.Requeue(now)
	} else if turn.Stranded && !atWork {
		reason, cause = "Requeued", "there is no longer room for all its pods"
		p.Ledger.Strand(now)
	} else if stuck := p.falseStart(); stuck != "" {
		reason, cause = "StartTimeout", fmt.Sprintf("it gave its room back after %s, as %s", p.job.Policy.StartTimeout, stuck)
		p.Ledger.FalseStart(now, p.job.Policy.StartTimeout)
	} else {
		return false
	}
	p.vacate()
	p.obstacle = &Obstacle{QueuedReason, cause}
	p.Events = append(p.Events, Event{Warning: true, Reason: reason, Message: cause})
	remove(&p.Status, kubeflowv1.JobRunning)
	p.enter(kubeflowv1.JobRestarting, fmt.Sprintf("%s is back in the queue: %s.", p.job.title(), cause))
	return true
}

// falseStart says what has kept the gang from starting for too long, if anything.
func (p *planner) falseStart() string {
	timeout, started := p.job.Policy.StartTimeout, map[kubeflowv1.ReplicaType]int{}
	for _, m := range p.members {
		if m.phase == running || m.phase == succeeded {
			started[m.Type]++
		}
	}
	lacks := func(role Role) bool { return started[role.Type] < role.Replicas-role.Spare }
	// An elastic job that names no minimum had all its pods when it began to run, and can do without more.
	grows := p.job.Elastic && is(&p.Status, kubeflowv1.JobRunning) && !slices.ContainsFunc(p.job.Roles, func(role Role) bool { return role.Spare > 0 })
	if timeout == 0 || !p.facts.Turn.Holds || !slices.ContainsFunc(p.job.Roles, lacks) || grows {
		return ""
	}
	var stuck *Obstacle
	for _, m := range p.members {
		if m.phase == pending && !m.spare() && lacks(*m.role) && Starting(m.pod) && p.due(StartingSince(m.pod).Add(timeout)) {
			// A pod that says what is wrong with it is likelier the cause than one that waits for it.
			if stuck = cmp.Or(ObstacleOf(m.pod), stuck, &Obstacle{Message: fmt.Sprintf("pod %s had not started", m.pod.Name)}); stuck.Reason != "" {
				break
			}
		}
	}
	if stuck != nil {
		return stuck.Message
	}
	// These stand for pods that were never made.
	blocked := Condition(&p.Status, kubeflowv1.JobBlocked)
	unmade := slices.ContainsFunc(p.members, func(m member) bool { return m.phase == missing && !m.spare() })
	if unmade && blocked != nil && (blocked.Reason == notReadyReason || isRefusal(blocked.Reason)) && p.due(later(blocked.LastUpdateTime.Time, later(p.Ledger.AdmittedAt, p.Ledger.RetryAt)).Add(timeout)) {
		return blocked.Message
	}
	return ""
}

func isRefusal(reason string) bool {
	return slices.Contains([]string{noRoomReason, "FailedCreatePod", "FailedCreateConfigMap", "FailedCreateSecret", "FailedCreatePersistentVolumeClaim"}, reason)
}

// StartingSince is when a pod that is Starting last made progress.
func StartingSince(pod *corev1.Pod) time.Time {
	since := pod.CreationTimestamp.Time
	for _, status := range pod.Status.InitContainerStatuses {
		if exit := status.State.Terminated; exit != nil && exit.ExitCode == 0 {
			since = later(since, exit.FinishedAt.Time)
		}
	}
	return since
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
