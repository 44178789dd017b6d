package job

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	"github.com/trainyard-ml/trainyard/api/trainyard"
)

// planner holds one decision in the making.
type planner struct {
	Plan
	job     *Job
	facts   Facts
	members []member
	// surplus pods fill no place in the job, as after scaling down.
	surplus []*corev1.Pod
}

// Decide says what should happen next to a job. It changes neither argument.
func Decide(job *Job, facts Facts) Plan {
	if job.Policy.Foreign || job.DeletionTimestamp != nil {
		return Plan{Idle: true}
	}
	facts.Pods = slices.SortedFunc(slices.Values(facts.Pods), func(a, b *corev1.Pod) int { return strings.Compare(a.Name, b.Name) })
	p := &planner{job: job, facts: facts, Plan: Plan{Ledger: ReadLedger(job), Status: *job.Status.DeepCopy()}}
	p.gather()
	p.abandon()
	if !Finished(&p.Status) {
		p.advance()
	}
	if Finished(&p.Status) {
		p.cleanUp()
	}
	p.release()
	return p.Plan
}

// gather pairs each replica with its pod.
func (p *planner) gather() {
	if len(p.job.Errors) > 0 {
		return
	}
	p.members, p.surplus = nil, nil
	unclaimed := make(map[string]*corev1.Pod, len(p.facts.Pods))
	for _, pod := range p.facts.Pods {
		unclaimed[pod.Name] = pod
	}
	for _, replica := range p.job.Replicas() {
		name := p.job.PodName(replica)
		p.members = append(p.members, p.observe(replica, unclaimed[name]))
		delete(unclaimed, name)
	}
	for _, pod := range p.facts.Pods {
		if unclaimed[pod.Name] != nil {
			p.surplus = append(p.surplus, pod)
		}
	}
	p.recallCompleted()
}

// advance moves an unfinished job on, perhaps to its end.
func (p *planner) advance() {
	if !is(&p.Status, kubeflowv1.JobCreated) {
		p.enter(kubeflowv1.JobCreated, p.job.title()+" is created.")
		for _, warning := range p.job.Warnings {
			p.Events = append(p.Events, Event{Warning: true, Reason: "FieldWarning", Message: warning.Field + " " + warning.Detail})
		}
	}
	if len(p.job.Errors) > 0 {
		message := p.job.Errors.ToAggregate().Error()
		if p.Status.StartTime == nil && len(p.facts.Pods) == 0 {
			p.end(kubeflowv1.JobFailed, "FailedValidation", p.job.title()+" is invalid: "+message)
			return
		}
		// A slip in an edit must not cost a run that is under way.
		p.obstacle = &Obstacle{"InvalidSpec", "the job is left as it is until this is corrected: " + message}
	}
	p.Ledger.Variant = p.job.Variant
	p.count()
	if p.job.Policy.Suspended {
		p.suspend()
		return
	}
	p.resume()
	if p.waits() {
		return
	}
	p.start()
	p.regroup()
	if p.judge(); Finished(&p.Status) || len(p.job.Errors) > 0 {
		return
	}
	if p.restartStalled(); Finished(&p.Status) || p.yields() {
		return
	}
	p.report()
	p.fill()
}

func (p *planner) count() {
	if len(p.job.Errors) > 0 {
		return
	}
	p.Status.ReplicaStatuses = map[kubeflowv1.ReplicaType]*kubeflowv1.ReplicaStatus{}
	for _, role := range p.job.Roles {
		p.Status.ReplicaStatuses[role.Type] = &kubeflowv1.ReplicaStatus{Selector: labels.Set(p.job.roleLabels(role.Type)).String()}
	}
	for _, m := range p.members {
		switch counts := p.Status.ReplicaStatuses[m.Type]; m.phase {
		case running:
			counts.Active++
		case succeeded:
			counts.Succeeded++
		case failed:
			counts.Failed++
		default:
		}
	}
	p.announceExits()
}

// announceExits reports as many of each role's latest exits as its counts have risen by.
func (p *planner) announceExits() {
	ended := func(counts *kubeflowv1.ReplicaStatus) int32 {
		if counts == nil {
			return 0
		}
		return counts.Succeeded + counts.Failed
	}
	exited := slices.DeleteFunc(slices.Clone(p.members), func(m member) bool { return m.exit == nil || m.phase != succeeded && m.phase != failed })
	slices.SortStableFunc(exited, func(a, b member) int { return b.endedAt().Compare(a.endedAt()) })
	announced := map[kubeflowv1.ReplicaType]int32{}
	for _, m := range exited {
		if announced[m.Type]++; announced[m.Type] <= ended(p.Status.ReplicaStatuses[m.Type])-ended(p.job.Status.ReplicaStatuses[m.Type]) {
			p.Events = append(p.Events, Event{Reason: "ExitedWithCode", Message: fmt.Sprintf("Pod: %s.%s exited with code %d", m.pod.Namespace, m.pod.Name, m.exit.ExitCode)})
		}
	}
}

func (p *planner) suspend() {
	p.vacate()
	p.Ledger.Admission = Admission{}
	p.DeleteServices = p.facts.Services
	halt(&p.Status, p.facts.Now)
	p.enter(kubeflowv1.JobSuspended, p.job.title()+" is suspended.")
}

func (p *planner) resume() {
	if is(&p.Status, kubeflowv1.JobSuspended) {
		resumed := kubeflowv1.JobCondition{
			Type: kubeflowv1.JobSuspended, Status: corev1.ConditionFalse,
			Reason: p.job.Kind + "Resumed", Message: p.job.title() + " is resumed.",
		}
		put(&p.Status, resumed, p.facts.Now)
		p.Events = append(p.Events, Event{Reason: resumed.Reason, Message: resumed.Message})
		p.Status.StartTime = nil
		if p.facts.Turn != nil {
			p.Ledger.Requeue(p.facts.Now)
		}
	}
}

func (p *planner) start() {
	if p.Ledger.Interrupted {
		p.Ledger.Interrupted, p.Ledger.Setback = false, ""
		p.Ledger.Attempt++
	}
	if p.Status.StartTime == nil && p.facts.Held == nil {
		p.Status.StartTime = new(stamp(p.facts.Now))
	}
}

// report sets Running, and finds what the pods are waiting for.
func (p *planner) report() {
	leadRuns, whole := false, true
	for _, m := range p.members {
		leadRuns = leadRuns || m.Type == p.job.Lead.Type && (m.phase == running || m.phase == succeeded)
		whole = whole && (m.phase == running || m.phase == succeeded || m.phase == failed && !p.retriable(m))
		if p.obstacle == nil {
			p.obstacle = cmp.Or(p.obstacleOf(m), p.unready(m))
		}
	}
	if leadRuns && (whole || !is(&p.Status, kubeflowv1.JobRestarting)) {
		remove(&p.Status, kubeflowv1.JobRestarting)
		p.enter(kubeflowv1.JobRunning, p.job.title()+" is running.")
	}
}

// fill brings the pods and Services to what the job asks for.
func (p *planner) fill() {
	p.deletePods(p.surplus...)
	if p.facts.Held != nil {
		p.obstacle = p.facts.Held
		return
	}
	if p.UnderWay = true; p.awaitsGroup() || p.followLead() {
		return
	}
	p.replaceAdopted()
	p.unpin()
	p.Pins = map[Replica]string{}
	waiting := p.waitingRoles()
	size, resized := fmt.Sprint(p.job.Size()), false
	for _, m := range p.members {
		switch {
		case m.phase == missing && p.facts.Turn != nil && p.facts.Turn.Withheld[m.Replica]:
			p.obstacle = cmp.Or(p.obstacle, &Obstacle{noRoomReason, m.String() + " gets its pod once there is room for it"})
		case m.phase == missing && !waiting[m.Type]:
			p.CreatePods, p.Pins[m.Replica] = append(p.CreatePods, m.Replica), p.pinOf(m.Replica)
		case m.phase == running:
			p.Running = append(p.Running, m.Replica)
			was := m.pod.Annotations[trainyard.Replicas]
			resized = resized || was != "" && was != size
		}
	}
	if resized && !p.job.Elastic && len(p.CreatePods)+len(p.DeletePods) > 0 {
		p.Events = append(p.Events, Event{Warning: true, Reason: "MixedWorldSize", Message: fmt.Sprintf(
			"the job now has %s replicas, but its running pods were told another number; suspend and resume it so that all agree", size)})
	}
	p.planServices()
}

// enter makes a condition true.
func (p *planner) enter(conditionType kubeflowv1.JobConditionType, message string) {
	p.enterFor(conditionType, string(conditionType), message)
}

func (p *planner) enterFor(conditionType kubeflowv1.JobConditionType, reason, message string) {
	condition := kubeflowv1.JobCondition{Type: conditionType, Status: corev1.ConditionTrue, Reason: p.job.Kind + reason, Message: message}
	if put(&p.Status, condition, p.facts.Now) {
		p.Events = append(p.Events, Event{
			Entered: conditionType, Reason: condition.Reason, Message: Condition(&p.Status, conditionType).Message,
			Warning: conditionType == kubeflowv1.JobFailed || conditionType == kubeflowv1.JobRestarting,
		})
	}
}

func (p *planner) deletePods(pods ...*corev1.Pod) {
	p.DeletePods = append(p.DeletePods, slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool {
		return pod.DeletionTimestamp != nil || slices.Contains(p.Abandon, pod)
	})...)
}

// due reports whether a moment has come, and if not, asks to be woken for it.
// All timers derive from stored times, so they survive a restart.
func (p *planner) due(moment time.Time) bool {
	if !p.facts.Now.Before(moment) {
		return true
	}
	p.WakeBy(moment)
	return false
}
