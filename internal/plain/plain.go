// Package plain decides about a batch/v1 Job that carries the queue's label. Kubernetes'
// own controller runs its pods, so all that can be done to it is to suspend and resume it.
package plain

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/job"
)

// Ledger is what must be remembered of a plain Job. It has the annotation of the other kinds' ledger.
type Ledger struct {
	Job types.UID `json:"job"`
	job.Admission
	// Restarting says that the job is admitted, and suspended only until its pods are gone.
	Restarting bool `json:"restarting,omitempty"`
	// Failed is how many failed pods have been dealt with, and Stalls counts the stall timeouts.
	Failed int32 `json:"failed,omitempty"`
	Stalls int32 `json:"stalls,omitempty"`
	// Asked is the author's parallelism while the Job has the lower one that it was Granted.
	Asked   int32 `json:"asked,omitempty"`
	Granted int32 `json:"granted,omitempty"`
	// Why is what a Job has no field for: why it waits or restarts.
	Why string `json:"why,omitempty"`
}

// ReadLedger returns a Job's ledger, or an empty one.
func ReadLedger(plain *batchv1.Job) Ledger {
	var ledger Ledger
	if json.Unmarshal([]byte(plain.Annotations[trainyard.Ledger]), &ledger) != nil || ledger.Job != plain.UID {
		return Ledger{Job: plain.UID}
	}
	return ledger
}

// String gives the value of the annotation.
func (l Ledger) String() string {
	data, _ := json.Marshal(l) // it has no field that can fail
	return string(data)
}

// Managed reports whether the queue starts and stops a Job.
func Managed(plain *batchv1.Job) bool {
	return plain.Labels[trainyard.Queue] == "true" && plain.Labels[job.KueueLabel] == "" && ptr.Deref(plain.Spec.ManagedBy, batchv1.JobControllerName) == batchv1.JobControllerName
}

// Finished reports whether a Job has ended, or is only waiting for its pods to go.
func Finished(plain *batchv1.Job) bool {
	return slices.ContainsFunc([]batchv1.JobConditionType{batchv1.JobComplete, batchv1.JobFailed, batchv1.JobFailureTarget, batchv1.JobSuccessCriteriaMet},
		func(condition batchv1.JobConditionType) bool { return is(plain, condition) })
}

func is(plain *batchv1.Job, conditionType batchv1.JobConditionType) bool {
	return slices.ContainsFunc(plain.Status.Conditions, func(c batchv1.JobCondition) bool { return c.Type == conditionType && c.Status == corev1.ConditionTrue })
}

// Parallelism is the one that a Job's author asked for, or has set since.
func Parallelism(plain *batchv1.Job) int32 {
	current := ptr.Deref(plain.Spec.Parallelism, 1)
	if ledger := ReadLedger(plain); ledger.Asked > 0 && ledger.Granted == current {
		return ledger.Asked
	}
	return current
}

// Size is how many pods a Job would have now.
func Size(plain *batchv1.Job) int {
	size := Parallelism(plain)
	if completions := plain.Spec.Completions; completions != nil {
		size = min(size, *completions-plain.Status.Succeeded)
	} else if plain.Status.Succeeded > 0 {
		size = plain.Status.Active
	}
	return int(max(size, 0))
}

// Standing is a Job's ledger once people's doings are taken into account, and whether one of them has stopped it.
// Whoever resumes a Job by hand takes it past the queue.
func Standing(plain *batchv1.Job, now time.Time) (ledger Ledger, stopped bool) {
	ledger = ReadLedger(plain)
	switch wish := plain.Annotations[trainyard.Stopped]; {
	case !ptr.Deref(plain.Spec.Suspend, false):
		if !ledger.Admitted() {
			ledger.AdmittedAt = now.UTC()
		}
		ledger.Restarting, ledger.Why = false, ""
	case wish == "false":
		ledger.Admission, ledger.Restarting, ledger.Why = job.Admission{QueuedAt: now.UTC()}, false, ""
	case wish != "true" && ledger.Admitted() && !ledger.Restarting && plain.Annotations[trainyard.MadeBy] == "":
		// Its own manifest says suspend, and has likely only been applied again.
		ledger.Restarting, ledger.Why = true, fmt.Sprintf("Job %s is restarting: it was suspended without the annotation %s.", plain.Name, trainyard.Stopped)
	case wish == "true", ledger.Admitted() && !ledger.Restarting:
		ledger.Admission, ledger.Restarting, ledger.Why = job.Admission{}, false, ""
		return ledger, true
	}
	return ledger, false
}

// Pod is what matters about one of a Job's pods that have not ended.
type Pod struct {
	Name string
	UID  types.UID
	// GoneBy is set once it is being deleted, StartingSince while it cannot start, and RunningSince while it runs.
	GoneBy, StartingSince, RunningSince time.Time
	// Lost is its node's taint, if that has been given up.
	Lost *corev1.Taint
	// MaroonedAt is job.MaroonedAt.
	MaroonedAt time.Time
}

// Facts are what has been observed around a Job.
type Facts struct {
	Now  time.Time
	Pods []Pod
	Turn job.Turn
	// HeardAt is when a pod last printed anything.
	HeardAt time.Time
}

// Plan is what should happen next. Its first fields are written together.
type Plan struct {
	Ledger           Ledger
	Suspend, Stopped bool
	Parallelism      int32
	// Fail ends the Job by the only means there is: a deadline that has passed.
	Fail bool

	Events         []job.Event
	Hurry, Abandon []Pod
	WakeAt         time.Time
}

type planner struct {
	Plan
	Facts
	job    *batchv1.Job
	policy job.Policy
}

// Decide says what should happen next to a Job that is Managed.
func Decide(plain *batchv1.Job, facts Facts) Plan {
	p := &planner{Facts: facts, job: plain, policy: Policy(plain).Policy}
	p.Suspend = ptr.Deref(plain.Spec.Suspend, false)
	if p.Ledger, p.Stopped = Standing(plain, facts.Now); !p.Stopped && !Finished(plain) {
		if p.Suspend {
			p.resume()
		} else {
			p.watch()
		}
	}
	p.ration()
	p.abandon()
	return p.Plan
}

// ration keeps a Job whose pods take turns to those that have room. It never takes a pod away.
func (p *planner) ration() {
	asked := Parallelism(p.job)
	p.Parallelism, p.Ledger.Asked, p.Ledger.Granted = asked, 0, 0
	if !p.Ledger.Admitted() || len(p.Turn.Withheld) == 0 || !Divisible(p.job) {
		return
	}
	granted := int32(max(Size(p.job)-len(p.Turn.Withheld), len(p.Pods), 1))
	if !ptr.Deref(p.job.Spec.Suspend, false) {
		granted = max(granted, ptr.Deref(p.job.Spec.Parallelism, 1))
	}
	if granted < asked {
		p.Parallelism, p.Ledger.Asked, p.Ledger.Granted = granted, asked, granted
	}
}

func (p *planner) resume() {
	switch {
	case p.Ledger.Restarting && (p.Turn.Preempted || p.Turn.Stranded):
		p.Ledger.Requeue(p.Now)
		p.Ledger.Restarting = false
	case !p.Turn.Admitted && !p.Ledger.Restarting:
		if p.Turn.Wait != "" {
			p.Ledger.Why = p.Turn.Wait
		}
	case len(p.Pods) > 0 || p.job.Status.Active > 0: // no new pod may meet an old one
	default:
		if !p.Ledger.Admitted() {
			p.Ledger.AdmittedAt = p.Now.UTC()
		}
		p.Suspend, p.Ledger.Restarting, p.Ledger.Why, p.Ledger.Failed = false, false, "", p.failures()
	}
}

func (p *planner) failures() int32 {
	if uncounted := p.job.Status.UncountedTerminatedPods; uncounted != nil {
		return p.job.Status.Failed + int32(len(uncounted.Failed))
	}
	return p.job.Status.Failed
}

// watch suspends a Job that runs if it has to make way, or to start again as a whole. Pods that go that way count as no failures.
func (p *planner) watch() {
	runs := slices.ContainsFunc(p.Pods, func(pod Pod) bool { return pod.StartingSince.IsZero() })
	lost := slices.IndexFunc(p.Pods, p.isLost)
	switch stuck := p.falseStart(); {
	case p.Turn.Preempted:
		p.Ledger.Requeue(p.Now)
		p.suspend("Preempted", "it was preempted by a job of higher priority")
	case p.Turn.Stranded && !runs && p.job.Status.Succeeded == 0:
		p.Ledger.Strand(p.Now)
		p.suspend("Requeued", "there is no longer room for all its pods")
	case stuck != "" && (!runs || !Divisible(p.job)):
		p.Ledger.FalseStart(p.Now, p.policy.StartTimeout)
		p.suspend("StartTimeout", fmt.Sprintf("it gave its room back after %s, as pod %s had not started", p.policy.StartTimeout, stuck))
	case lost >= 0 && (p.policy.RestartGroup || Size(p.job) == 1):
		p.restart("NodeLost", fmt.Sprintf("the node of pod %s is unreachable, or restarted while that was starting", p.Pods[lost].Name))
	case p.policy.RestartGroup && p.failures() > p.Ledger.Failed && p.failures() <= ptr.Deref(p.job.Spec.BackoffLimit, 0):
		p.restart("PodFailed", "one of its pods has failed")
	case !p.stalled():
	case p.Ledger.Stalls+p.failures() >= ptr.Deref(p.job.Spec.BackoffLimit, 0):
		p.Fail, p.Ledger.Why = true, job.StallCause(p.policy.StallTimeout)
	default:
		p.Ledger.Stalls++
		p.restart("Stalled", job.StallCause(p.policy.StallTimeout))
	}
}

func (p *planner) suspend(reason, cause string) {
	p.Suspend, p.Ledger.Why = true, cause
	p.Events = append(p.Events, job.Event{Warning: true, Reason: reason, Message: cause})
}

func (p *planner) restart(reason, cause string) {
	p.Ledger.Restarting = true
	p.suspend(reason, fmt.Sprintf("Job %s is restarting: %s.", p.job.Name, cause))
}

func (p *planner) falseStart() (stuck string) {
	for _, pod := range p.Pods {
		if timeout := p.policy.StartTimeout; timeout > 0 && p.Turn.Holds && !pod.StartingSince.IsZero() && p.due(pod.StartingSince.Add(timeout)) {
			return pod.Name
		}
	}
	return ""
}

func (p *planner) stalled() bool {
	allRun := len(p.Pods) > 0 && len(p.Pods) >= Size(p.job)-len(p.Turn.Withheld) && !slices.ContainsFunc(p.Pods, func(pod Pod) bool { return pod.RunningSince.IsZero() })
	return p.policy.StallTimeout > 0 && allRun && p.due(p.HeardAt.Add(p.policy.StallTimeout))
}

func (p *planner) isLost(pod Pod) bool {
	if !pod.MaroonedAt.IsZero() && p.due(pod.MaroonedAt) {
		return true
	}
	return pod.Lost != nil && (!pod.GoneBy.IsZero() || !job.Tolerates(&p.job.Spec.Template.Spec, pod.Lost))
}

// abandon removes the pods of lost nodes. Those of a suspended Job are left for its controller to delete first, or it would count them as failed.
func (p *planner) abandon() {
	for _, pod := range p.Pods {
		if p.isLost(pod) && (!p.Suspend || !pod.GoneBy.IsZero()) {
			p.Abandon = append(p.Abandon, pod)
		}
	}
	if !p.Ledger.Restarting || len(p.Abandon) == 0 {
		return
	}
	if slices.ContainsFunc(p.Pods, func(pod Pod) bool { return pod.GoneBy.IsZero() }) {
		p.Abandon = nil // until the survivors can be hurried
		return
	}
	p.Hurry = slices.DeleteFunc(slices.Clone(p.Pods), p.isLost)
}

func (p *planner) due(moment time.Time) bool {
	if p.Now.Before(moment) && (p.WakeAt.IsZero() || moment.Before(p.WakeAt)) {
		p.WakeAt = moment
	}
	return !p.Now.Before(moment)
}
