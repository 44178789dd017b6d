// Package admission runs the queue. Reconcilers hand in a ticket for each job and
// collect its turn. Nothing here has to survive a restart: a job's ledger holds its
// admission before it has a pod, and all else is decided again.
package admission

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/trainyard-ml/trainyard/internal/census"
	"github.com/trainyard-ml/trainyard/internal/job"
	"github.com/trainyard-ml/trainyard/internal/queue"
)

const (
	// rollCallPatience is how long a new desk waits for one more of the existing jobs to report.
	rollCallPatience = 30 * time.Second
	// longestPause is how late the desk notices a change that no event tells of, as a pod that is slow to go.
	longestPause = 30 * time.Second
	newPodsPause = 200 * time.Millisecond
)

// Key names a job.
type Key struct {
	Kind string
	types.NamespacedName
}

// Ticket is what a job asks for.
type Ticket struct {
	UID                     types.UID
	CreatedAt               time.Time
	Standing                job.Admission
	Priority                int32
	MayPreempt, Preemptible bool
	// Divisible says that the pods can take turns, if no other job's end would make room for them all.
	Divisible bool
	Avoid     []string
	Roles     []Role
}

// Role is some pods of one shape that have yet to succeed.
type Role struct {
	Shape *queue.Shape
	// Seats are in order, and the last Spare can be done without.
	Seats []Seat
	Spare int
}

// Seat is one pod. It has no name in a plain Job, whose pods are all alike.
type Seat struct {
	Replica job.Replica
	Pod     string
}

// record is a ticket, and what has been decided about it.
type record struct {
	Ticket
	key  Key
	wake func()
	// serial tells apart the ages of jobs that were made in the same second.
	serial int
	// grantedAt stands in for the ledger until that shows the admission, and evicted until it shows the preemption.
	grantedAt time.Time
	evicted   bool
	// divided says that a Divisible job has been found too large.
	divided bool
	// nodes holds where each pod is, or is meant to go.
	nodes map[job.Replica]string
	// unplaced is what the last pass asked room for, role by role.
	unplaced [][]Seat
	reason   queue.Reason
	turn     job.Turn
	// withheld is what the job was last told of that, and leftAt is when its ticket was withdrawn.
	withheld map[job.Replica]bool
	leftAt   time.Time
}

// Desk holds the tickets. Jobs and Quotas must be set before it starts.
type Desk struct {
	Census *census.Census
	// Jobs lists those that exist, all of which are going to Enter or Leave.
	Jobs func(context.Context) ([]Key, error)
	// Quotas reads a namespace's quotas from the API server itself.
	Quotas func(ctx context.Context, namespace string) ([]*corev1.ResourceQuota, error)

	changed chan struct{}
	stirDue atomic.Bool

	mu      sync.Mutex
	records map[Key]*record
	// departed holds the withdrawn tickets, while the pods of their jobs are likely on their way out.
	departed map[types.UID]*record
	serial   int
	// reported holds the jobs that have been heard of. It is nil once the roll call is over.
	reported map[Key]bool
	last     *round
}

// NewDesk returns a desk that admits nothing until it is started.
func NewDesk(view *census.Census) *Desk {
	d := &Desk{Census: view, changed: make(chan struct{}, 1), records: map[Key]*record{}, departed: map[types.UID]*record{}, reported: map[Key]bool{}}
	view.Listen(func(before, after any) {
		switch pod, isPod := after.(*census.Pod); {
		case isPod && pod.Placeholder:
		case isPod && before == nil && pod.Node == "":
			d.stirSoon()
		default:
			d.stir()
		}
	})
	return d
}

func (d *Desk) stir() {
	select {
	case d.changed <- struct{}{}:
	default:
	}
}

// stirSoon is for a new pod without a node. Those come by the thousand, and each takes no room and frees none.
func (d *Desk) stirSoon() {
	if d.stirDue.CompareAndSwap(false, true) {
		time.AfterFunc(newPodsPause, func() {
			d.stirDue.Store(false)
			d.stir()
		})
	}
}

// Enter hands in a job's current ticket and returns its turn. The function is called whenever that changes.
func (d *Desk) Enter(key Key, ticket Ticket, wake func()) job.Turn {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.hear(key)
	r := d.records[key]
	if r == nil || r.UID != ticket.UID {
		d.withdraw(key)
		delete(d.departed, ticket.UID)
		d.serial++
		r = &record{key: key, serial: d.serial, nodes: map[job.Replica]string{}}
		d.records[key] = r
	}
	if r.wake = wake; !reflect.DeepEqual(r.Ticket, ticket) {
		r.update(ticket)
		d.stir()
	}
	turn := r.turn
	for _, role := range r.Roles {
		turn.Holds = turn.Holds || !role.Shape.Idle()
	}
	r.withheld = r.roomless()
	turn.Nodes, turn.Withheld = d.pins(r), r.withheld
	return turn
}

func (r *record) update(ticket Ticket) {
	switch {
	case !ticket.Standing.Admitted():
		r.grantedAt, r.evicted, r.reason, r.turn = time.Time{}, false, "", job.Turn{}
		r.divided = false
		clear(r.nodes)
	case !r.Standing.AdmittedAt.Equal(ticket.Standing.AdmittedAt):
		r.grantedAt, r.turn = time.Time{}, job.Turn{Admitted: true, Preempted: r.evicted}
	}
	r.Ticket = ticket
}

// pins says where a job's pods have to go. Left to spread, pods with devices or of several sizes could split the
// nodes so that an admitted gang no longer fits, and any pod could take what is kept for a waiting one.
func (d *Desk) pins(r *record) map[job.Replica]string {
	if d.last == nil || len(d.last.cluster.Nodes) < 2 || !r.turn.Admitted {
		return nil
	}
	pins := maps.Clone(r.nodes)
	delicate := d.last.Contested || r.Standing.Strandings > 0 ||
		slices.ContainsFunc(r.Roles, func(role Role) bool { return !slices.Equal(role.Shape.Requests, r.Roles[0].Shape.Requests) })
	for _, role := range r.Roles {
		if role.Shape.Loose || role.Shape.Idle() || !role.Shape.Requests.HasDevices() && !delicate {
			for _, seat := range role.Seats {
				delete(pins, seat.Replica)
			}
		}
	}
	return pins
}

// roomless names the replicas of an admitted job that have no room. Their pods would take whatever
// comes free, though it be kept for another job, or have the scheduler preempt single pods for them.
func (r *record) roomless() map[job.Replica]bool {
	roomless := map[job.Replica]bool{}
	for _, role := range r.Roles {
		for _, seat := range role.Seats {
			if r.turn.Admitted && !role.Shape.Idle() && r.nodes[seat.Replica] == "" {
				roomless[seat.Replica] = true
			}
		}
	}
	return roomless
}

// Hold keeps the ticket of a job that cannot be read for now, and so cannot act on a preemption either.
func (d *Desk) Hold(key Key) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.hear(key)
	if r := d.records[key]; r != nil && r.Standing.Admitted() {
		r.Preemptible, r.evicted, r.turn.Preempted = false, false, false
		d.stir()
	} else {
		d.withdraw(key)
	}
}

// Leave withdraws a job's ticket, if it has one.
func (d *Desk) Leave(key Key) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.hear(key)
	d.withdraw(key)
}

func (d *Desk) withdraw(key Key) {
	if r := d.records[key]; r != nil {
		r.evicted, r.leftAt, r.wake = true, time.Now(), func() {}
		d.departed[r.UID] = r
		delete(d.records, key)
		d.stir()
	}
}

func (d *Desk) hear(key Key) {
	if d.reported != nil {
		d.reported[key] = true
	}
}

// Start implements manager.Runnable.
func (d *Desk) Start(ctx context.Context) error {
	if err := d.callRoll(ctx); err != nil && ctx.Err() == nil {
		return err
	}
	for ctx.Err() == nil {
		began := time.Now()
		wakeAt := d.pass(ctx)
		// However busy the cluster, reconcilers get the lock and the cores for most of the time.
		pause(ctx, 5*time.Since(began), nil)
		pause(ctx, time.Until(wakeAt), d.changed)
	}
	return nil
}

func pause(ctx context.Context, duration time.Duration, cut <-chan struct{}) {
	select {
	case <-ctx.Done():
	case <-cut:
	case <-time.After(duration):
	}
}

// callRoll waits for the jobs that exist. Without them the order would be wrong, and room that is kept for one could be given away.
func (d *Desk) callRoll(ctx context.Context) error {
	keys, err := d.Jobs(ctx)
	if err != nil {
		return err
	}
	lastHeard := time.Now()
	return wait.PollUntilContextCancel(ctx, 10*time.Millisecond, true, func(context.Context) (bool, error) {
		d.mu.Lock()
		defer d.mu.Unlock()
		for len(keys) > 0 && d.reported[keys[0]] {
			keys, lastHeard = keys[1:], time.Now()
		}
		done := d.Census.Synced() && (len(keys) == 0 || time.Since(lastHeard) > rollCallPatience)
		if done {
			d.reported = nil
		}
		return done, nil
	})
}
