package job

import (
	"fmt"
	"slices"
	"time"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
)

// judge ends the job if its pods or its limits say so, and otherwise replaces
// what has failed. Every ending and every retry is decided here.
func (p *planner) judge() {
	doneAt, done := p.goalsMet(p.job.Goals...)
	for i := 0; p.job.AnyGoal && !done && i < len(p.job.Goals); i++ {
		doneAt, done = p.goalsMet(p.job.Goals[i])
	}
	if culprit := p.culprit(); culprit != nil && (!done || !culprit.endedAt().After(doneAt)) {
		p.fail(Failure(culprit.pod))
		return
	}
	if done {
		p.end(kubeflowv1.JobSucceeded, "Succeeded", p.job.title()+" succeeded.")
		return
	}
	if server := p.endedServer(); server != nil {
		p.fail(fmt.Sprintf("the command of pod %s ended before the launcher started; it must keep running, or be left out", server.Name))
		return
	}
	if p.overdue() {
		p.failOverdue()
		return
	}
	switch {
	case len(p.job.Errors) > 0:
	case p.job.Policy.RestartGroup:
		p.retryGroup()
	default:
		p.retry()
	}
}

// overdue reports whether the job's deadline has come.
func (p *planner) overdue() bool {
	deadline := p.job.Policy.Deadline
	return deadline != nil && p.Status.StartTime != nil && !is(&p.Status, kubeflowv1.JobSuspended) && p.due(p.Status.StartTime.Add(*deadline))
}

func (p *planner) failOverdue() {
	p.fail(fmt.Sprintf("it ran longer than its activeDeadlineSeconds (%s)", *p.job.Policy.Deadline))
}

// goalsMet reports whether all the goals are met, and when that work was done.
func (p *planner) goalsMet(goals ...Goal) (doneAt time.Time, done bool) {
	for _, goal := range goals {
		wanted, met := 0, 0
		for _, m := range p.members {
			if m.Type != goal.Type || goal.Quorum == First && m.Index > 0 {
				continue
			}
			if goal.Quorum != Settled || m.Index == 0 || m.phase == running || m.phase == succeeded {
				wanted++
			}
			if m.phase == succeeded {
				met++
				if m.endedAt().After(doneAt) {
					doneAt = m.endedAt()
				}
			}
		}
		if met == 0 || goal.Quorum != Any && met < wanted {
			return time.Time{}, false
		}
	}
	return doneAt, len(goals) > 0
}

// culprit returns the replica whose failure is the job's: of several, the first
// to fail, as the others usually only lost their peer.
func (p *planner) culprit() *member {
	var first *member
	for i, m := range p.members {
		if m.phase != failed || p.retriable(m) || m.role.Expendable && !p.needed(m) {
			continue
		}
		if first == nil || m.endedAt().Before(first.endedAt()) {
			first = &p.members[i]
		}
	}
	// In a group, one that fails after a replica which may be retried has only lost its peer.
	if first != nil && p.job.Policy.RestartGroup && slices.ContainsFunc(p.members, func(m member) bool {
		return m.phase == failed && p.retriable(m) && !m.endedAt().After(first.endedAt())
	}) {
		return nil
	}
	return first
}

// needed reports whether the job can never succeed without this replica.
func (p *planner) needed(m member) bool {
	return slices.ContainsFunc(p.job.Goals, func(goal Goal) bool {
		return goal.Type == m.Type && (goal.Quorum == All || goal.Quorum == First && m.Index == 0)
	})
}

// retriable reports whether a failed replica's restart policy wants a new pod.
func (p *planner) retriable(m member) bool {
	switch m.role.Restart {
	case kubeflowv1.RestartNever:
		return false
	case kubeflowv1.RestartExitCode:
		// A reason on the pod, such as Evicted, means that the node ended it.
		return m.exit == nil || m.pod.Status.Reason != "" || p.job.Policy.RetryCodes.contains(m.exit.ExitCode)
	default:
		return true
	}
}

func (p *planner) fail(cause string) {
	p.end(kubeflowv1.JobFailed, "Failed", fmt.Sprintf("%s failed: %s.", p.job.title(), cause))
}

func (p *planner) end(outcome kubeflowv1.JobConditionType, reason, message string) {
	halt(&p.Status, p.facts.Now)
	p.enterFor(outcome, reason, message)
	p.Status.CompletionTime = new(stamp(p.facts.Now))
}
