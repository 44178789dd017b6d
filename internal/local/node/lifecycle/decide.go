package lifecycle

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

const (
	// MinimumGrace is the least time between SIGTERM and SIGKILL.
	MinimumGrace = 2 * time.Second

	firstRestartDelay = time.Second
	firstPullDelay    = 5 * time.Second
	maxBackOff        = 5 * time.Minute
	// healthyRun is how long a run must last to reset the restart delay.
	healthyRun = 10 * time.Minute
	// What is wrong with a configuration is cheap to check, and someone is fixing it.
	firstRetryDelay = 100 * time.Millisecond
	maxRetryDelay   = 2 * time.Second
	// pullErrorShown is how long a failed pull shows as such, before the back-off does.
	pullErrorShown = 2 * time.Second
	// maxSeconds keeps a manifest's seconds from overflowing a duration.
	maxSeconds = 100 * 365 * 24 * 3600
)

// Plan is what to do now.
type Plan struct {
	Start []Start
	// Stop is repeated until the runs are gone.
	Stop []Stop
	// Ending means that nothing more will start, and attempts to are to be given up.
	Ending bool
	// Expired means that the pod is ending because of activeDeadlineSeconds.
	Expired bool
	// Phase is terminal only once no process is left.
	Phase corev1.PodPhase
	// WakeAt is when the passing of time alone changes the plan or the status, or zero.
	WakeAt time.Time
}

// Start asks for a new run of a container.
type Start struct {
	Container string
	Number    int32
	Streak    int
}

// Stop asks for the end of a container's current run.
type Stop struct {
	Container string
	// Since and Grace add up to the time for SIGKILL.
	Since time.Time
	Grace time.Duration
	// Cause is set if the run is to count as failed whatever its exit code.
	Cause string
}

// Terminal reports whether a phase is final.
func Terminal(phase corev1.PodPhase) bool {
	return phase == corev1.PodSucceeded || phase == corev1.PodFailed
}

// Grace returns the time that a pod's containers get to end.
func Grace(pod *corev1.Pod) time.Duration {
	return seconds(*cmp.Or(pod.DeletionGracePeriodSeconds, pod.Spec.TerminationGracePeriodSeconds,
		new(int64(corev1.DefaultTerminationGracePeriodSeconds))))
}

// Decide returns what to do for a pod.
func Decide(facts Facts, now time.Time) Plan {
	pod, members := facts.Pod, facts.members()
	over, succeeded := outcome(members)
	plan := Plan{Expired: facts.Expired, Phase: activePhase(members)}
	plan.Ending = over || facts.Expired || pod.DeletionTimestamp != nil || Terminal(pod.Status.Phase)
	if limit := pod.Spec.ActiveDeadlineSeconds; limit != nil && !plan.Ending {
		plan.Expired = plan.due(facts.StartTime.Add(seconds(*limit)), now)
		plan.Ending = plan.Expired
	}
	switch {
	case !plan.Ending:
		plan.advance(facts, members, now)
	case slices.ContainsFunc(members, member.live):
		for _, m := range nextToStop(members) {
			plan.Stop = append(plan.Stop, Stop{Container: m.spec.Name, Since: cmp.Or(facts.EndingSince, now), Grace: Grace(pod)})
		}
	case succeeded && !plan.Expired:
		plan.Phase = corev1.PodSucceeded
	default:
		plan.Phase = corev1.PodFailed
	}
	return plan
}

func (p *Plan) advance(facts Facts, members []member, now time.Time) {
	for _, m := range members[:reached(members)] {
		if m.running() && m.Health.Fatal != "" {
			grace := Grace(facts.Pod)
			if m.Health.FatalGrace != nil {
				grace = seconds(*m.Health.FatalGrace)
			}
			p.Stop = append(p.Stop, Stop{Container: m.spec.Name, Since: now, Grace: grace, Cause: m.Health.Fatal})
		}
		if m.live() || m.finished() || facts.Held {
			continue
		}
		start := Start{Container: m.spec.Name}
		var at time.Time
		if run := m.Current; run != nil {
			start.Number, start.Streak = run.Number+1, run.streakAfter()
			at = run.Exit.At.Add(run.restartDelay())
		}
		if blocked := m.Blocked; blocked != nil && blocked.Reason == ReasonPullError {
			p.due(blocked.At.Add(pullErrorShown), now)
			at = blocked.At.Add(backOff(firstPullDelay, maxBackOff, blocked.Count))
		} else if blocked != nil {
			at = blocked.At.Add(backOff(firstRetryDelay, maxRetryDelay, blocked.Count))
		}
		if p.due(at, now) {
			p.Start = append(p.Start, start)
		}
	}
}

// due reports whether a time has come, and otherwise plans to wake by then.
func (p *Plan) due(at, now time.Time) bool {
	if at.After(now) && (p.WakeAt.IsZero() || at.Before(p.WakeAt)) {
		p.WakeAt = at
	}
	return !at.After(now)
}

// nextToStop returns all but the sidecars; once those are gone, the last sidecar.
func nextToStop(members []member) []member {
	var next []member
	for _, m := range members {
		if m.role != roleSidecar && m.live() {
			next = append(next, m)
		}
	}
	for _, m := range slices.Backward(members) {
		if len(next) == 0 && m.live() {
			next = append(next, m)
		}
	}
	return slices.DeleteFunc(next, func(m member) bool { return !m.running() })
}

func activePhase(members []member) corev1.PodPhase {
	for _, m := range members {
		if m.role == roleMain && (m.Current == nil || m.running() && m.Current.Number == 0 && m.Current.StartedAt.IsZero()) {
			return corev1.PodPending
		}
	}
	return corev1.PodRunning
}

func (r *Run) streakAfter() int {
	if !r.StartedAt.IsZero() && r.Exit.At.Sub(r.StartedAt) >= healthyRun {
		return 1
	}
	return r.Streak + 1
}

func (r *Run) restartDelay() time.Duration {
	return backOff(firstRestartDelay, maxBackOff, r.streakAfter())
}

// backOff returns the delay after the given number of failures, from 1.
func backOff(first, limit time.Duration, failures int) time.Duration {
	return min(first<<min(max(failures-1, 0), 16), limit)
}

func seconds(count int64) time.Duration { return time.Duration(min(count, maxSeconds)) * time.Second }
