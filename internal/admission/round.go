package admission

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/trainyard-ml/trainyard/internal/census"
	"github.com/trainyard-ml/trainyard/internal/job"
	"github.com/trainyard-ml/trainyard/internal/queue"
)

const (
	// lingering is how long a pod counts as about to go, after its job's end or its own grace period.
	lingering = 2 * time.Minute
	// quotaPatience bounds the reading of quotas, during which no ticket is taken.
	quotaPatience = 5 * time.Second
)

// round is one pass: its facts, and its decision. The records are in the order of the jobs.
type round struct {
	cluster queue.Cluster
	records []*record
	jobs    []queue.Job
	*queue.Decision
	at time.Time
	// reporting guards the decision's scratch space, once the round is the desk's last.
	reporting sync.Mutex
}

// pass decides once, and returns when the next pass is due if nothing happens.
func (d *Desk) pass(ctx context.Context) (wakeAt time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	now := time.Now()
	maps.DeleteFunc(d.departed, func(uid types.UID, r *record) bool {
		return now.Sub(r.leftAt) > lingering || len(d.Census.PodsOf(uid)) == 0
	})
	if len(d.records) == 0 {
		d.last = &round{Decision: &queue.Decision{}}
		return now.Add(longestPause)
	}
	current := d.gather(now)
	current.Decision = queue.Decide(current.cluster, current.jobs, now)
	if err := d.confirmQuotas(ctx, current, now); err != nil {
		klog.ErrorS(err, "Admitting no job until its quota can be read")
		return now.Add(time.Second)
	}
	d.last = current
	for i, r := range current.records {
		before := r.turn
		if r.apply(current, i, now) {
			d.stir()
		}
		if before.Admitted != r.turn.Admitted || before.Wait != r.turn.Wait || before.Preempted != r.turn.Preempted || before.Stranded != r.turn.Stranded ||
			len(r.withheld) > 0 && !maps.Equal(r.withheld, r.roomless()) {
			r.wake()
		}
	}
	if wakeAt = now.Add(longestPause); !current.WakeAt.IsZero() && current.WakeAt.Before(wakeAt) {
		return current.WakeAt
	}
	return wakeAt
}

// confirmQuotas decides again with fresh quotas wherever a job is about to be admitted. News of a
// pod can arrive before that of what it took from its quota, which would then be given out twice.
func (d *Desk) confirmQuotas(ctx context.Context, current *round, now time.Time) error {
	ctx, cancel := context.WithTimeout(ctx, quotaPatience)
	defer cancel()
	unconfirmed := map[string]bool{}
	for _, quota := range current.cluster.Quotas {
		unconfirmed[quota.Namespace] = true
	}
	for {
		before := len(unconfirmed)
		for i, j := range current.jobs {
			if j.State != queue.Waiting || current.Verdicts[i].Wait != "" || !unconfirmed[j.Namespace] {
				continue
			}
			fresh, err := d.Quotas(ctx, j.Namespace)
			if err != nil {
				return err
			}
			others := slices.DeleteFunc(current.cluster.Quotas, func(quota *corev1.ResourceQuota) bool { return quota.Namespace == j.Namespace })
			current.cluster.Quotas = slices.Concat(others, fresh)
			delete(unconfirmed, j.Namespace)
		}
		if len(unconfirmed) == before {
			return nil
		}
		current.Decision = queue.Decide(current.cluster, current.jobs, now)
	}
}

// gather takes each pod from one listing, so that none is counted twice or not at all.
func (d *Desk) gather(now time.Time) *round {
	current := &round{at: now, records: slices.SortedFunc(maps.Values(d.records), func(a, b *record) int { return cmp.Compare(a.serial, b.serial) })}
	current.records = slices.AppendSeq(current.records, maps.Values(d.departed))
	owned := make(map[types.UID][]*census.Pod, len(current.records))
	for _, r := range current.records {
		owned[r.UID] = nil
	}
	nodes := d.Census.Nodes()
	slices.SortFunc(nodes, func(a, b *corev1.Node) int { return cmp.Compare(a.Name, b.Name) })
	current.cluster = queue.Cluster{Nodes: make([]queue.Node, len(nodes)), Quotas: d.Census.Quotas()}
	byName := make(map[string]*queue.Node, len(nodes))
	for i, node := range nodes {
		current.cluster.Nodes[i].Node = node
		byName[node.Name] = &current.cluster.Nodes[i]
	}
	for _, pod := range d.Census.Pods() {
		pods, isOurs := owned[pod.Owner.UID]
		goes := !pod.GoneBy.IsZero() && now.Before(pod.GoneBy.Add(lingering))
		switch node := byName[pod.Node]; {
		case isOurs && node != nil && !pod.GoneBy.IsZero() && !goes: // its job waits for it, but nobody may count on its room
			owned[pod.Owner.UID] = append(pods, &census.Pod{Name: pod.Name, GoneBy: pod.GoneBy})
			node.Others = node.Others.Add(pod.Requests, 1)
		case isOurs:
			owned[pod.Owner.UID] = append(pods, pod)
		case node == nil, pod.Placeholder:
		case goes:
			node.Leaving = node.Leaving.Add(pod.Requests, 1)
		default:
			node.Others = node.Others.Add(pod.Requests, 1)
		}
	}
	current.jobs = make([]queue.Job, len(current.records))
	for i, r := range current.records {
		// A pod on a node that is gone has to be replaced, and so needs room.
		pods := slices.DeleteFunc(owned[r.UID], func(pod *census.Pod) bool {
			node := byName[pod.Node]
			return node != nil && census.Lost(node.Node) != nil && !pod.GoneBy.IsZero()
		})
		current.jobs[i] = r.job(pods)
	}
	return current
}

func (r *record) job(pods []*census.Pod) queue.Job {
	j := queue.Job{
		Namespace: r.key.Namespace, Priority: r.Priority, MayPreempt: r.MayPreempt, Preemptible: r.Preemptible, Avoid: r.Avoid,
		CreatedAt: r.CreatedAt, QueuedAt: cmp.Or(r.Standing.QueuedAt, r.CreatedAt), AdmittedAt: cmp.Or(r.Standing.AdmittedAt, r.grantedAt),
		NotBefore: r.Standing.NotBefore, Groups: make([]queue.Group, len(r.Roles)),
	}
	switch admitted := !j.AdmittedAt.IsZero(); {
	case r.evicted, !admitted && len(pods) > 0:
		j.State = queue.Leaving
	case admitted:
		j.State = queue.Admitted
	}
	named := make(map[string]*census.Pod, len(pods))
	for _, pod := range pods {
		named[pod.Name] = pod
	}
	r.unplaced = make([][]Seat, len(r.Roles))
	for i, role := range r.Roles {
		j.Groups[i] = queue.Group{Shape: role.Shape, Pods: len(role.Seats), Unplaced: len(role.Seats), Spare: role.Spare}
		if r.unplaced[i] = role.Seats; j.State != queue.Waiting {
			r.seat(&j, i, named)
		}
		if group := &j.Groups[i]; r.Divisible && (r.divided || r.Standing.Admitted()) {
			group.Spare = min(group.Unplaced, max(group.Pods-1, 0))
		}
	}
	for _, pod := range named {
		if pod.Node == "" {
			continue
		}
		holding := queue.Holding{Node: pod.Node, Requests: pod.Requests}
		if j.State == queue.Admitted && pod.GoneBy.IsZero() {
			j.Borrowed = append(j.Borrowed, holding)
		} else {
			j.Held = append(j.Held, holding)
		}
	}
	return j
}

// seat moves a role's pods from a map to the job, and finds which seats are left without a node.
func (r *record) seat(j *queue.Job, index int, pods map[string]*census.Pod) {
	role, group := r.Roles[index], &j.Groups[index]
	r.unplaced[index], group.Spare = nil, 0
	for at, seat := range role.Seats {
		pod := pods[seat.Pod]
		if seat.Pod == "" {
			for _, pod = range pods {
				break
			}
		}
		if pod != nil {
			delete(pods, pod.Name)
			group.Made++
		}
		if pod != nil && pod.Node != "" {
			j.Held, r.nodes[seat.Replica] = append(j.Held, queue.Holding{Node: pod.Node, Requests: pod.Requests}), pod.Node
			continue
		}
		r.unplaced[index], group.Planned = append(r.unplaced[index], seat), append(group.Planned, r.nodes[seat.Replica])
		if at >= len(role.Seats)-role.Spare {
			group.Spare++
		}
	}
	group.Unplaced = len(group.Planned)
}

// apply turns a verdict into the job's turn, and reports whether that calls for another pass.
func (r *record) apply(current *round, index int, now time.Time) (again bool) {
	verdict := &current.Verdicts[index]
	for i, seats := range r.unplaced {
		for at := 0; at < len(seats) && verdict.Wait == ""; at++ {
			if r.nodes[seats[at].Replica] = ""; verdict.Nodes != nil {
				r.nodes[seats[at].Replica] = verdict.Nodes[i][at]
			}
		}
	}
	switch state := current.jobs[index].State; {
	case state == queue.Leaving:
	case r.Divisible && !r.divided && verdict.Aside && verdict.Wait != queue.BackingOff:
		r.divided = true
		return true
	case verdict.Wait != "":
		if verdict.Wait != r.reason {
			r.reason, r.turn = verdict.Wait, job.Turn{Wait: current.explain(index)}
		}
	case state == queue.Waiting:
		r.grantedAt, r.reason, r.turn = now, "", job.Turn{Admitted: true}
	case !r.Standing.Admitted() && (verdict.Preempted || verdict.Stranded): // it has not begun, so there is nothing to undo
		r.grantedAt, r.turn = time.Time{}, job.Turn{}
		return true
	default:
		r.evicted, r.turn = verdict.Preempted, job.Turn{Admitted: true, Preempted: verdict.Preempted, Stranded: verdict.Stranded}
	}
	return false
}
