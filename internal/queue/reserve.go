package queue

import "slices"

// reserve keeps room for the pods that admitted jobs lack: those not yet scheduled, those
// between two attempts, and those that are made late, as an MPI launcher is.
func (p *pass) reserve() {
	slices.SortStableFunc(p.admitted, func(a, b *entry) int { return a.AdmittedAt.Compare(b.AdmittedAt) })
	// All keep what they had before any looks further, or one could take where another's pod is already bound for.
	for _, j := range p.admitted {
		p.keepPlan(j, j.needed, false)
	}
	for _, j := range p.admitted {
		if len(j.needed) > 0 {
			j.Stranded = !p.replan(j, j.needed)
		}
	}
	for _, j := range p.admitted {
		if len(j.extra) > 0 && !j.Stranded {
			p.keepPlan(j, j.extra, true)
		}
	}
	for _, j := range p.admitted {
		borrowed := p.sharesOf(j.Borrowed)
		p.add(p.left, borrowed, -1)
		j.shares = append(j.shares, borrowed...)
	}
	p.free = slices.Clone(p.left)
}

// keepPlan gives pods the nodes that they had, where those still have room, and takes them off the wants.
func (p *pass) keepPlan(j *entry, wants []want, spare bool) {
	for i := range wants {
		w, group := &wants[i], j.Groups[wants[i].group]
		for at, name := range group.Planned {
			node, exists := p.rows[name]
			if _, eligible := slices.BinarySearch(w.eligible, node); !exists || !eligible || spare != (at >= group.Unplaced-group.Spare) ||
				w.pods == 0 || j.nodesOf(w.group)[at] != "" || j.aversion(node) > 0 || p.holds(p.left, node, w.needs) == 0 {
				continue
			}
			j.shares = append(j.shares, share{node: node, needs: w.needs, pods: 1})
			p.add(p.left, j.shares[len(j.shares)-1:], -1)
			j.Nodes[w.group][at] = name
			w.pods--
		}
	}
}

// replan finds room for as many of the pods as it can, and reports whether that is all.
func (p *pass) replan(j *entry, wants []want) bool {
	wants = slices.DeleteFunc(slices.Clone(wants), func(w want) bool { return w.pods == 0 })
	s := search{in: []room{p.left}, taken: j.nodesTaken(), rank: func(node int32) int64 { return p.fullness(p.left, node) + j.aversion(node) }}
	shares, fits := p.place(wants, s)
	if s.partly = true; !fits {
		shares, _ = p.place(wants, s)
	}
	p.take(j, shares)
	return fits
}
