package queue

import (
	"cmp"
	"slices"
)

// makeRoom reports whether a job will fit once some pods have gone: those that are leaving anyway, and those of
// as few preemptible jobs as it takes, which it marks. That room is then promised to it.
func (p *pass) makeRoom(j *entry) bool {
	if !p.attempts.permits(j) {
		return false
	}
	victims := p.victimsFor(j)
	if len(victims) == 0 && !p.anyLeaving(j) {
		return false
	}
	soon := slices.Clone(p.free)
	for i := range soon {
		soon[i] += p.leaving[i]
	}
	refunds := map[*budget]int64{}
	release := func(k *entry, sign int64) {
		p.add(soon, k.shares, sign)
		for _, c := range k.charges {
			refunds[c.budget] += max(c.needed, c.made) * sign
		}
	}
	affordable := func() bool {
		return j.affords(func(b *budget) int64 { return min(b.free+b.leaving+refunds[b], b.spare) })
	}
	for _, k := range victims {
		release(k, +1)
	}
	s := search{in: p.open(soon), rank: p.emptiest(j)}
	shares, fits := p.place(j.needed, s)
	if !fits || !affordable() {
		p.attempts.spend(j)
		return false
	}
	p.attempts.used++
	for _, k := range victims {
		release(k, -1)
		moved, fits := shares, affordable()
		if fits && !p.stillFits(shares, soon) {
			moved, fits = p.place(j.needed, s)
		}
		if fits {
			shares = moved
			continue
		}
		release(k, +1)
		p.evict(k)
	}
	p.limit()
	p.add(p.free, shares, -1)
	p.add(p.spare, shares, -1)
	for _, c := range j.charges {
		c.free, c.spare = c.free-c.needed, c.spare-c.needed
	}
	return true
}

// victimsFor lists whom a job may preempt, those most worth sparing first: the higher priority, and then the longer run.
func (p *pass) victimsFor(j *entry) (victims []*entry) {
	for _, k := range p.admitted {
		if j.MayPreempt && k.Preemptible && k.Priority < j.Priority && !k.Preempted {
			victims = append(victims, k)
		}
	}
	slices.SortStableFunc(victims, func(a, b *entry) int { return cmp.Compare(b.Priority, a.Priority) })
	return victims
}

func (p *pass) anyLeaving(j *entry) bool {
	return slices.ContainsFunc(p.leaving, func(value int64) bool { return value > 0 }) || slices.ContainsFunc(j.charges, func(c charge) bool { return c.leaving > 0 })
}

func (p *pass) stillFits(shares []share, r room) bool {
	p.add(r, shares, -1)
	defer p.add(r, shares, +1)
	return !slices.ContainsFunc(shares, func(s share) bool {
		return slices.ContainsFunc(s.needs, func(n need) bool { return p.at(r, s.node)[n.column] < 0 })
	})
}

func (p *pass) evict(k *entry) {
	k.Preempted = true
	p.add(p.leaving, k.shares, +1)
	for _, c := range k.charges {
		c.leaving += max(c.needed, c.made)
	}
}
