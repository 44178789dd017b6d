package job

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/wording"
)

// retry counts each failed pod once, keeps it for its logs during the delay,
// and then deletes it so that it is made anew.
func (p *planner) retry() {
	ledger := &p.Ledger
	ledger.Counted = slices.DeleteFunc(ledger.Counted, func(uid types.UID) bool {
		return !slices.ContainsFunc(p.facts.Pods, func(pod *corev1.Pod) bool { return pod.UID == uid })
	})
	broken, restarts := p.setbacks()
	newRound := len(ledger.Counted) == 0
	var counted []*corev1.Pod
	for _, m := range broken {
		pod := m.pod
		if !slices.Contains(ledger.Counted, pod.UID) {
			if len(ledger.Counted) >= maxCounted {
				continue
			}
			if p.exhausted(restarts, pod) {
				return
			}
			ledger.count(pod)
		}
		counted = append(counted, pod)
	}
	if len(counted) == 0 {
		return
	}
	if newRound {
		ledger.blame(firstToEnd(broken).Spec.NodeName)
		ledger.advance(p.facts.Now)
	}
	p.announceRestart(Failure(counted[0]))
	if p.due(ledger.RetryAt) {
		p.deletePods(counted...)
	}
}

// retryGroup gives up the whole attempt once a replica has failed. Its peers
// then fail too, for want of it, and that costs no further retry.
func (p *planner) retryGroup() {
	broken, restarts := p.setbacks()
	if len(broken) == 0 {
		return
	}
	first := firstToEnd(broken)
	if p.exhausted(restarts, first) {
		return
	}
	p.Ledger.Retries += 1 + restarts
	p.Ledger.blame(first.Spec.NodeName)
	p.Ledger.advance(p.facts.Now)
	p.gather()
	p.announceRestart(Failure(first))
}

// firstToEnd tells the cause from its effects. Times are in whole seconds, so
// within one a replica that was killed comes before one that gave up.
func firstToEnd(broken []member) *corev1.Pod {
	code := func(m member) int32 {
		if m.exit == nil {
			return 0
		}
		return m.exit.ExitCode
	}
	return slices.MinFunc(broken, func(a, b member) int { return cmp.Or(a.endedAt().Compare(b.endedAt()), cmp.Compare(code(b), code(a))) }).pod
}

// regroup gives up a group's attempt once one of its pods has been deleted, as by
// a drain. That is nobody's failure, so it costs no retry.
func (p *planner) regroup() {
	// Unless all have been there, a pod may be yet to come. The stored counts tell that of a job from an earlier release.
	started := 0
	for _, counts := range p.job.Status.ReplicaStatuses {
		if counts != nil {
			started += int(counts.Active + counts.Succeeded + counts.Failed)
		}
	}
	i := slices.IndexFunc(p.members, func(m member) bool { return m.phase == missing || m.phase == leaving })
	if !p.job.Policy.RestartGroup || slices.ContainsFunc(p.facts.Pods, p.supersedes) {
		return
	}
	whole := Roll{Attempt: p.Ledger.Attempt, Replicas: len(p.members)}
	if i < 0 {
		p.Ledger.Seen = whole
	}
	if i < 0 || started != len(p.members) && p.Ledger.Seen != whole {
		return
	}
	cause := p.members[i].String() + " has lost its pod"
	p.Ledger.advance(p.facts.Now)
	p.gather()
	p.announceRestart(cause)
}

// awaitsGroup removes the pods of an attempt that was given up, and reports
// whether the next must still wait. No new pod may meet an old one.
func (p *planner) awaitsGroup() bool {
	old := slices.DeleteFunc(slices.Clone(p.facts.Pods), func(pod *corev1.Pod) bool { return !p.supersedes(pod) })
	backsOff := (p.job.Policy.RestartGroup || p.Ledger.Floor == p.Ledger.Attempt) && !p.due(p.Ledger.RetryAt)
	for _, pod := range old {
		if !backsOff || !Ended(pod) { // one that has ended takes no room, and shows why
			p.deletePods(pod)
		}
	}
	return len(old) > 0 || backsOff
}

// followLead removes the other pods of an elastic group that has lost its lead, and reports
// whether some are left. They met in that pod, and even one that has ended well will not come again.
func (p *planner) followLead() bool {
	if !slices.Contains(p.job.Goals, Goal{Type: p.job.Lead.Type, Quorum: Settled}) || p.members[0].phase != missing {
		return false
	}
	var left []*corev1.Pod
	for _, m := range p.members {
		if m.pod != nil {
			left = append(left, m.pod)
		}
	}
	if slices.ContainsFunc(left, func(pod *corev1.Pod) bool { return AttemptOf(pod) == p.Ledger.Attempt }) {
		p.Ledger.advance(p.facts.Now)
	}
	// One that has failed is already on its way.
	p.deletePods(slices.DeleteFunc(slices.Clone(left), func(pod *corev1.Pod) bool { return slices.Contains(p.DeletePods, pod) })...)
	return len(left) > 0
}

func (p *planner) supersedes(pod *corev1.Pod) bool {
	return p.job.Policy.RestartGroup && AttemptOf(pod) < p.Ledger.Attempt || AttemptOf(pod) < p.Ledger.Floor
}

// AttemptOf is the attempt that a pod was made for.
func AttemptOf(pod *corev1.Pod) int {
	attempt, _ := strconv.Atoi(pod.Annotations[trainyard.Attempt])
	return max(attempt, 0)
}

// setbacks returns the replicas that want a new pod, and the restarts within the
// live ones. If those alone exhaust the retries, it fails the job and returns none.
func (p *planner) setbacks() (broken []member, restarts int) {
	var restarted *corev1.Pod
	for _, m := range p.members {
		if m.phase == failed && p.retriable(m) {
			broken = append(broken, m)
		} else if (m.phase == running || m.phase == pending) && m.pod.Spec.RestartPolicy != corev1.RestartPolicyNever && Restarts(m.pod) > 0 {
			restarts, restarted = restarts+Restarts(m.pod), m.pod
		}
	}
	if restarted != nil && p.exhausted(restarts, restarted) {
		return nil, restarts
	}
	return broken, restarts
}

// exhausted fails the job if it has no retry left for the pod.
func (p *planner) exhausted(restarts int, pod *corev1.Pod) bool {
	limit := p.job.Policy.BackoffLimit
	if limit == nil || p.Ledger.Retries+restarts < int(*limit) {
		return false
	}
	p.fail(fmt.Sprintf("it reached its backoffLimit of %d; %s", *limit, Failure(pod)))
	return true
}

func (p *planner) announceRestart(cause string) {
	p.Ledger.Setback = wording.Shorten(cause, longestSetback)
	remove(&p.Status, kubeflowv1.JobRunning)
	p.enter(kubeflowv1.JobRestarting, fmt.Sprintf("%s is restarting (attempt %d): %s.", p.job.title(), p.Ledger.Attempt, cause))
}
