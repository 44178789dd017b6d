package job

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
)

// Facts are what has been observed around a job.
type Facts struct {
	Now time.Time
	// Pods and Services are those that the job owns.
	Pods     []*corev1.Pod
	Services []*corev1.Service
	// Network is how the job's replicas reach each other.
	Network Network
	// Held, if set, is what the job lacks, such as its runtime. It gets no new pods meanwhile.
	Held *Obstacle
	// Turn is nil unless the job is one for the queue.
	Turn *Turn
	// Lost holds the taint of each node that matters to the job and has been given up.
	Lost map[string]*corev1.Taint
	// HeardAt is when a replica last printed anything. Only a job with a stall timeout needs it.
	HeardAt time.Time
}

// Plan is what should happen next. Its parts are safe to repeat, and are to be
// carried out in the order of its fields.
type Plan struct {
	// Idle says that the job is another controller's or is being deleted, and
	// is not to be touched at all.
	Idle bool

	// Ledger is stored first, so that no retry goes uncounted.
	Ledger Ledger

	// UnderWay says that the job needs its attachments, and Running which replicas they are to list.
	UnderWay bool
	Running  []Replica

	CreatePods []Replica
	// Pins holds the nodes that some of those have to go to.
	Pins           map[Replica]string
	CreateServices []*corev1.Service
	// Release holds pods whose wait for the lead is over.
	Release []*corev1.Pod

	// Status is stored before anything is removed, so that an ending is never lost.
	Status kubeflowv1.JobStatus
	Events []Event

	// Stop holds pods to end without deleting them, which keeps their logs.
	Stop []*corev1.Pod
	// Hurry holds pods to delete within HurriedGrace, and Abandon those to delete at once.
	Hurry, Abandon []*corev1.Pod
	DeletePods     []*corev1.Pod
	DeleteServices []*corev1.Service
	DeleteJob      bool

	// WakeAt is when time alone will change the plan, or zero.
	WakeAt time.Time

	obstacle *Obstacle
}

// Event reports a change, once the status that holds it is stored.
type Event struct {
	// Entered is the condition that became true, if any.
	Entered         kubeflowv1.JobConditionType
	Warning         bool
	Reason, Message string
}

// WakeBy asks for another pass no later than the given moment.
func (p *Plan) WakeBy(moment time.Time) {
	if p.WakeAt.IsZero() || moment.Before(p.WakeAt) {
		p.WakeAt = moment
	}
}

// Conclude sets or clears the Blocked condition. An obstacle met while carrying
// the plan out, if any, comes before those that pods report.
func (p *Plan) Conclude(met *Obstacle, now time.Time) {
	if met == nil {
		met = p.obstacle
	}
	if met == nil || Finished(&p.Status) {
		remove(&p.Status, kubeflowv1.JobBlocked)
		return
	}
	blocked := kubeflowv1.JobCondition{Type: kubeflowv1.JobBlocked, Status: corev1.ConditionTrue, Reason: met.Reason, Message: met.Message}
	if put(&p.Status, blocked, now) {
		p.Events = append(p.Events, Event{Warning: met.Reason != QueuedReason, Reason: met.Reason, Message: p.Status.Conditions[0].Message})
	}
}
