package queue

import (
	"slices"
	"time"

	"github.com/trainyard-ml/trainyard/internal/amount"
)

// entry is a job during a pass.
type entry struct {
	*Job
	*Verdict
	index int
	// age is its place among all jobs, the oldest first.
	age   int
	share float64
	total amount.Set
	// needed and extra are its unplaced pods: those that it cannot do without, and the others.
	needed, extra []want
	// shares are its pods on nodes, and the room that is kept for the rest.
	shares  []share
	charges []charge
	avoid   []int32
	// fresh says that this pass has admitted it.
	fresh bool
}

// pass holds one decision in the making.
type pass struct {
	*grid
	now      time.Time
	entries  []entry
	admitted []*entry
	whole    amount.Set

	// empty is all that the nodes have, and drained what would be free without the queue's jobs.
	empty, drained room
	// left is what is unused. free is that, less what is promised to jobs for which room is being made.
	left, free room
	// leaving is about to be added to free.
	leaving room
	// spare is how much later jobs may take without starving one that waits. It is nil until one does.
	spare room

	claims, attempts allowance
	eligibility      map[string][]int32
	candidates       candidates
}

// Decide makes one pass over the queue. It changes none of its arguments.
func Decide(cluster Cluster, jobs []Job, now time.Time) *Decision {
	p := &pass{grid: newGrid(cluster.Nodes, jobs), now: now, eligibility: map[string][]int32{}}
	d := &Decision{Verdicts: make([]Verdict, len(jobs)), pass: p}
	p.survey()
	byAge := p.enter(jobs, d.Verdicts, newBudgets(cluster.Quotas))
	p.reserve()
	for _, j := range byAge {
		if j.State == Waiting {
			j.Wait = p.hopeless(j)
		}
	}
	var aside []int
	for _, j := range p.rank(byAge) {
		if j.Wait == BackingOff && (d.WakeAt.IsZero() || j.NotBefore.Before(d.WakeAt)) {
			d.WakeAt = j.NotBefore
		}
		if j.Wait != "" {
			aside, j.Aside = append(aside, j.index), true
		} else if !p.admit(j) {
			p.keepWaiting(j)
			d.Order = append(d.Order, j.index)
		}
	}
	for _, j := range p.admitted {
		p.grow(j)
	}
	d.Order, d.Contested = append(d.Order, aside...), p.spare != nil
	return d
}

// survey measures the nodes.
func (p *pass) survey() {
	p.empty, p.drained, p.leaving = p.newRoom(), p.newRoom(), p.newRoom()
	for i, node := range p.nodes {
		allocatable := amount.Of(node.Status.Allocatable)
		p.whole = p.whole.Add(allocatable, 1)
		p.credit(p.empty, int32(i), allocatable, 1)
		p.credit(p.drained, int32(i), allocatable, 1)
		p.credit(p.drained, int32(i), node.Others, -1)
		p.credit(p.leaving, int32(i), node.Leaving, 1)
	}
	p.left = slices.Clone(p.drained)
	for i := range p.left {
		p.left[i] -= p.leaving[i]
	}
}

// enter takes what the jobs hold from the nodes and budgets, and returns the jobs, the oldest first.
func (p *pass) enter(jobs []Job, verdicts []Verdict, budgets map[string][]*budget) []*entry {
	p.entries = make([]entry, len(jobs))
	byAge := make([]*entry, len(jobs))
	for i := range jobs {
		j := &p.entries[i]
		*j = entry{Job: &jobs[i], Verdict: &verdicts[i], index: i, charges: chargesOf(&jobs[i], budgets[jobs[i].Namespace])}
		byAge[i] = j
		p.describe(j)
		j.shares = p.sharesOf(j.Held)
		p.add(p.left, j.shares, -1)
		switch j.State {
		case Admitted:
			p.admitted = append(p.admitted, j)
			for _, c := range j.charges {
				unmade := max(c.needed-c.made, 0)
				c.drained, c.left, c.free = min(c.drained+c.made, c.hard), c.left-unmade, c.free-unmade
			}
		case Leaving:
			p.add(p.leaving, j.shares, +1)
			for _, c := range j.charges {
				c.drained, c.leaving = min(c.drained+c.made, c.hard), c.leaving+c.made
			}
		default:
		}
	}
	slices.SortStableFunc(byAge, func(a, b *entry) int { return a.CreatedAt.Compare(b.CreatedAt) })
	for age, j := range byAge {
		j.age = age
	}
	return byAge
}

// describe puts what a job asks for in terms of the grid.
func (p *pass) describe(j *entry) {
	for _, name := range j.Avoid {
		if node, ok := p.rows[name]; ok {
			j.avoid = append(j.avoid, node)
		}
	}
	for i, group := range j.Groups {
		j.total = j.total.Add(group.Requests, group.Pods)
		if group.Unplaced == 0 || group.Idle() {
			continue
		}
		eligible, known := p.eligibility[group.whereKey]
		if !known {
			eligible = group.eligible(p.nodes)
			p.eligibility[group.whereKey] = eligible
		}
		f := &fitting{Shape: group.Shape, needs: p.needs(group.Requests), eligible: eligible}
		if group.Unplaced > group.Spare {
			j.needed = append(j.needed, want{i, group.Unplaced - group.Spare, f})
		}
		if group.Spare > 0 {
			j.extra = append(j.extra, want{i, group.Spare, f})
		}
	}
	slices.SortStableFunc(j.needed, hardestFirst)
}

func (p *pass) sharesOf(holdings []Holding) (shares []share) {
	for _, holding := range holdings {
		if node, ok := p.rows[holding.Node]; ok {
			needs := slices.DeleteFunc(p.needs(holding.Requests), func(n need) bool { return n.column == 0 })
			shares = append(shares, share{node: node, needs: needs, pods: 1})
		}
	}
	return shares
}

// hopeless says why a job cannot be admitted whatever the other jobs do, if it cannot. It then holds up nobody.
func (p *pass) hopeless(j *entry) Reason {
	if p.now.Before(j.NotBefore) {
		return BackingOff
	}
	if !j.affords(func(b *budget) int64 { return b.hard }) {
		return QuotaTooSmall
	}
	if _, fits := p.place(j.needed, search{in: []room{p.drained}}); fits {
		if !j.affords(func(b *budget) int64 { return b.drained }) {
			return OverQuota
		}
		return ""
	}
	if _, fits := p.place(j.needed, search{in: []room{p.empty}}); fits {
		return OtherPods
	}
	return TooLarge
}

// open adds to a room the limit that waiting jobs have set.
func (p *pass) open(r room) []room {
	if p.spare == nil {
		return []room{r}
	}
	return []room{r, p.spare}
}

// admit admits a job if all that it needs is free, and not kept for one ahead of it.
func (p *pass) admit(j *entry) bool {
	if !j.affords(func(b *budget) int64 { return min(b.free, b.spare) }) {
		return false
	}
	shares, fits := p.place(j.needed, search{in: p.open(p.free), rank: p.tightest(j)})
	if !fits || slices.ContainsFunc(j.needed, p.strays) {
		return false
	}
	p.take(j, shares)
	for _, c := range j.charges {
		c.spend(c.needed)
	}
	j.fresh, p.admitted = true, append(p.admitted, j)
	return true
}

// grow gives an admitted job's spare pods the room that no waiting job can use.
func (p *pass) grow(j *entry) {
	for i := 0; i < len(j.extra) && !j.Stranded && !j.Preempted; i++ {
		w := j.extra[i]
		for _, c := range j.charges {
			if price := c.price(w.Shape); price > 0 {
				w.pods = int(min(int64(w.pods), min(c.free, c.spare)/price))
			}
		}
		if w.pods <= 0 || p.strays(w) {
			continue
		}
		shares, _ := p.place([]want{w}, search{in: p.open(p.free), rank: p.tightest(j), taken: j.nodesTaken(), partly: true})
		p.take(j, shares)
		for _, s := range shares {
			for _, c := range j.charges {
				c.spend(c.price(w.Shape) * int64(s.pods))
			}
		}
	}
}

// take sets room aside for a job's pods, and notes in its verdict where.
func (p *pass) take(j *entry, shares []share) {
	for _, r := range []room{p.left, p.free, p.spare} {
		if r != nil {
			p.add(r, shares, -1)
		}
	}
	j.shares = append(j.shares, shares...)
	next := make([]int, len(j.Groups))
	for _, s := range shares {
		nodes := j.nodesOf(s.group)
		for range s.pods {
			next[s.group] += slices.Index(nodes[next[s.group]:], "")
			nodes[next[s.group]] = p.nodes[s.node].Name
		}
	}
}

func (j *entry) nodesOf(group int) []string {
	if j.Nodes == nil {
		j.Nodes = make([][]string, len(j.Groups))
		for i := range j.Groups {
			j.Nodes[i] = make([]string, j.Groups[i].Unplaced)
		}
	}
	return j.Nodes[group]
}

// nodesTaken lists the nodes that another pod of the job cannot go to if it must be alone.
func (j *entry) nodesTaken() (nodes []int32) {
	if slices.ContainsFunc(j.Groups, func(group Group) bool { return !group.Alone && !group.Idle() }) && len(j.Groups) > 1 {
		return nil // which of its pods keep to themselves is left to the scheduler
	}
	for _, s := range j.shares {
		nodes = append(nodes, s.node)
	}
	return nodes
}
