// Package queue decides which jobs may have pods, and where. It talks to no API:
// a cluster, its jobs and a time go in, and a verdict for each job comes out.
package queue

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/trainyard-ml/trainyard/internal/amount"
)

// Cluster is what there is to share.
type Cluster struct {
	Nodes  []Node
	Quotas []*corev1.ResourceQuota
}

// Node is a node, and what pods that are not the queue's take of it.
type Node struct {
	*corev1.Node
	// Others is taken for as long as anybody knows, and Leaving by pods that are being deleted.
	Others, Leaving amount.Set
}

// State is where a job stands.
type State int

// The states.
const (
	Waiting State = iota
	Admitted
	// Leaving jobs have lost their admission, and still have pods.
	Leaving
)

// Job is a gang of pods.
type Job struct {
	Namespace string
	State     State
	Priority  int32
	// MayPreempt is its PriorityClass's policy, and Preemptible its author's consent.
	MayPreempt, Preemptible bool
	// CreatedAt is its age. Of two as old, the one that is listed first is the older.
	CreatedAt time.Time
	// QueuedAt is when it last began to wait.
	QueuedAt, AdmittedAt, NotBefore time.Time
	// Avoid names nodes to use last.
	Avoid  []string
	Groups []Group
	// Held is what its pods take of nodes. Borrowed is the same for those which run
	// before the gang does, in the room that is kept for it.
	Held, Borrowed []Holding
}

// Group is those of a job's pods that are alike, and have yet to end.
type Group struct {
	*Shape
	// Pods counts them all, and Made those that exist.
	Pods, Made int
	// Unplaced counts those without a node. The job can do without the last Spare of these.
	Unplaced, Spare int
	// Planned, unless it is nil, has for each of those the node that it had before, or "".
	Planned []string
}

// Holding is one pod's share of a node.
type Holding struct {
	Node     string
	Requests amount.Set
}

// Reason is why a job waits.
type Reason string

// The reasons.
const (
	// NoRoom means that other jobs have the room, and OtherPods that it takes more than all of them hold.
	NoRoom    Reason = "NoRoom"
	OtherPods Reason = "OtherPods"
	OverQuota Reason = "OverQuota"
	// MakingRoom means that enough pods are on their way out.
	MakingRoom Reason = "MakingRoom"
	// TooLarge means that it would not fit the cluster even if that were empty, and QuotaTooSmall its quota.
	TooLarge      Reason = "TooLarge"
	QuotaTooSmall Reason = "QuotaTooSmall"
	BackingOff    Reason = "BackingOff"
	// Stopping is that of a Leaving job in a Report.
	Stopping Reason = "Stopping"
)

// Verdict is what becomes of a job.
type Verdict struct {
	// Wait is empty for a job that is admitted, or was.
	Wait Reason
	// Aside says that no other job's end would let it start, so that it holds up nobody.
	Aside bool
	// Nodes has, for each group, a node for each unplaced pod. It is "" where there is no room.
	Nodes [][]string
	// Stranded says that an admitted job has no room for pods that it needs.
	Stranded bool
	// Preempted says that an admitted job has to go.
	Preempted bool
}

// Decision is the outcome of one pass.
type Decision struct {
	// Verdicts are in the order of the jobs.
	Verdicts []Verdict
	// Order lists the jobs that still wait, by index, the next one first.
	Order []int
	// Contested says that room is being kept for a job that waits.
	Contested bool
	// WakeAt is when time alone will change the decision, or zero.
	WakeAt time.Time

	pass *pass
}
