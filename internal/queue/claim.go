package queue

import (
	"math"
	"slices"
	"time"

	"github.com/trainyard-ml/trainyard/internal/amount"
)

// Patience is how long a job lets later ones use room that it could not use anyway. After that it
// keeps all that comes free, as a job that it is waiting for might run for weeks.
const Patience = time.Hour

// allowance bounds work that costs as much as the cluster is large. The jobs beyond it come to the front in time.
type allowance struct {
	used   int
	byPool map[string]int
}

const (
	mostPerPass = 64
	mostPerPool = 4
)

// pool is equal for jobs that compete for the same devices on the same nodes.
func (j *entry) pool() (key string) {
	for _, w := range j.needed[:min(len(j.needed), 1)] {
		key = w.whereKey
		for _, request := range w.Requests {
			if amount.IsDevice(request.Name) {
				key += string(request.Name)
			}
		}
	}
	return key
}

func (a *allowance) permits(j *entry) bool {
	return a.used < mostPerPass && a.byPool[j.pool()] < mostPerPool
}

func (a *allowance) spend(j *entry) {
	if a.byPool == nil {
		a.byPool = map[string]int{}
	}
	a.used++
	a.byPool[j.pool()]++
}

// keepWaiting sees to it that a job which cannot start now will: it makes room, or else keeps later jobs out of its way.
func (p *pass) keepWaiting(j *entry) {
	if p.makeRoom(j) {
		j.Wait = MakingRoom
		return
	}
	j.Wait = NoRoom
	if !j.affords(func(b *budget) int64 { return min(b.free, b.spare) }) {
		j.Wait = OverQuota
	}
	p.claimBudgets(j)
	// A job that its own quota stops must not keep nodes from other namespaces.
	if j.Wait == NoRoom && len(j.needed) > 0 && p.claims.permits(j) {
		p.claims.spend(j)
		p.claimNodes(j)
	}
}

func (p *pass) overtook(k, j *entry) bool {
	return !precedes(k, j) || p.now.Sub(j.QueuedAt) >= Patience
}

// claimNodes limits those that overtake a job to what it will not need once the others have ended.
func (p *pass) claimNodes(j *entry) {
	later := slices.Clone(p.drained)
	for _, k := range p.admitted {
		if !k.Preempted && p.overtook(k, j) {
			p.add(later, k.shares, -1)
		}
	}
	shares, fits := p.place(j.needed, search{in: []room{later}, rank: p.emptiest(j)})
	if !fits { // some must end too, and none may follow them
		shares, _ = p.place(j.needed, search{in: []room{p.drained}, rank: p.emptiest(j)})
	} else if p.now.Sub(j.QueuedAt) < Patience {
		shares = p.busiestOf(j, shares, later)
	}
	p.add(later, shares, -1)
	p.limit()
	for _, s := range shares {
		spare, left := p.at(p.spare, s.node), p.at(later, s.node)
		for _, n := range s.needs {
			spare[n.column] = min(spare[n.column], left[n.column])
		}
	}
}

// busiestOf moves a claim to the busiest of its nodes, which the job has to wait for anyway. What it will not need is then free for backfill.
func (p *pass) busiestOf(j *entry, shares []share, r room) []share {
	chosen := map[int32]bool{}
	for _, s := range shares {
		chosen[s.node] = true
	}
	moved, fits := p.place(j.needed, search{in: []room{r}, rank: func(node int32) int64 {
		if chosen[node] {
			return p.fullness(p.free, node)
		}
		return math.MaxInt64
	}})
	if !fits {
		return shares
	}
	return moved
}

// limit notes that some job waits.
func (p *pass) limit() {
	if p.spare == nil {
		p.spare = slices.Clone(p.empty)
	}
}

// claimBudgets does the same for quotas.
func (p *pass) claimBudgets(j *entry) {
	for _, c := range j.charges {
		if c.claims++; c.claims > mostPerPool {
			continue
		}
		later := c.drained - c.needed
		for _, k := range p.admitted {
			if k.Namespace == j.Namespace && !k.Preempted && p.overtook(k, j) {
				later -= k.chargeTo(c.budget).needed
			}
		}
		c.spare = min(c.spare, later)
	}
}

// strays reports whether the scheduler could put some pods in room that is kept for a waiting job.
func (p *pass) strays(w want) bool {
	return p.spare != nil && w.Loose && slices.ContainsFunc(w.eligible, func(node int32) bool {
		allowed := min(p.holds(p.free, node, w.needs), p.holds(p.spare, node, w.needs))
		return allowed < min(p.holds(p.left, node, w.needs), w.pods)
	})
}
