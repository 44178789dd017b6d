package queue

import (
	"cmp"
	"container/heap"
	"slices"

	"github.com/trainyard-ml/trainyard/internal/amount"
)

// want is some pods of a job's group that need nodes.
type want struct {
	group int
	pods  int
	*fitting
}

// fitting is a shape in terms of the grid.
type fitting struct {
	*Shape
	needs    []need
	eligible []int32
}

// search is one way of looking for room.
type search struct {
	// in lists the rooms that all have to hold the pods.
	in []room
	// rank orders the nodes, the lowest first. Without it any will do.
	rank func(node int32) int64
	// taken lists the nodes that already have a pod of the job which must be alone.
	taken []int32
	// partly is content with as many pods as fit.
	partly bool
}

// hardestFirst orders a job's wants so that the easy ones do not use up the few nodes of the others.
func hardestFirst(a, b want) int {
	size := func(w want) (devices, cpu int64) {
		for _, request := range w.Requests {
			if amount.IsDevice(request.Name) {
				devices += request.Value
			}
		}
		return devices, w.Requests.Get("cpu")
	}
	aDevices, aCPU := size(a)
	bDevices, bCPU := size(b)
	return cmp.Or(cmp.Compare(len(a.eligible), len(b.eligible)), cmp.Compare(bDevices, aDevices), cmp.Compare(bCPU, aCPU),
		cmp.Compare(b.Requests.Get("memory"), a.Requests.Get("memory")))
}

// place finds nodes for all the pods or for none, and leaves the rooms as they were. It is exact
// for pods of one shape. For several, which is bin packing, it tries two orders.
func (p *pass) place(wants []want, s search) (shares []share, ok bool) {
	shares, ok = p.placeInOrder(wants, s)
	if !ok && !s.partly && slices.ContainsFunc(wants, func(w want) bool { return !w.like(wants[0]) }) {
		reversed := slices.Clone(wants)
		slices.Reverse(reversed)
		return p.placeInOrder(reversed, s)
	}
	return shares, ok
}

func (w want) like(other want) bool {
	return w.whereKey == other.whereKey && w.Alone == other.Alone && slices.Equal(w.needs, other.needs)
}

func (p *pass) placeInOrder(wants []want, s search) (shares []share, ok bool) {
	ok, s.taken = true, slices.Clip(s.taken)
	for _, w := range wants {
		found, complete := p.placeAlike(w, s)
		if ok = ok && complete; !ok && !s.partly {
			break
		}
		for _, r := range s.in {
			p.add(r, found, -1)
		}
		for _, one := range found {
			if w.Alone {
				s.taken = append(s.taken, one.node)
			}
		}
		shares = append(shares, found...)
	}
	for _, r := range s.in {
		p.add(r, shares, +1)
	}
	return shares, ok
}

func (p *pass) placeAlike(w want, s search) (shares []share, complete bool) {
	found, total := p.candidates[:0], 0
	for _, node := range w.eligible {
		if total >= w.pods && s.rank == nil {
			break
		}
		if count := p.holdsInAll(s, node, w.fitting); count > 0 {
			found, total = append(found, candidate{node: node, holds: count}), total+count
		}
	}
	p.candidates = found
	if total < w.pods && !s.partly {
		return nil, false
	}
	if s.rank != nil {
		for i := range found {
			found[i].rank = s.rank(found[i].node)
		}
		heap.Init(&found)
	}
	for left := w.pods; left > 0 && len(found) > 0; {
		next := found[0]
		if s.rank != nil {
			heap.Pop(&found)
		} else {
			found = found[1:]
		}
		shares = append(shares, share{node: next.node, needs: w.needs, pods: min(next.holds, left), group: w.group})
		left -= next.holds
	}
	return shares, total >= w.pods
}

func (p *pass) holdsInAll(s search, node int32, f *fitting) int {
	count := p.holds(s.in[0], node, f.needs)
	for _, r := range s.in[1:] {
		if count > 0 {
			count = min(count, p.holds(r, node, f.needs))
		}
	}
	if !f.Alone || count == 0 {
		return count
	} else if slices.Contains(s.taken, node) {
		return 0
	}
	return 1
}

// tightest fills the fullest nodes first, which keeps whole nodes free for large pods and lets an autoscaler remove them.
func (p *pass) tightest(j *entry) func(int32) int64 {
	return func(node int32) int64 { return p.fullness(p.free, node) + j.aversion(node) }
}

// emptiest prefers the nodes that will soonest be free.
func (p *pass) emptiest(j *entry) func(int32) int64 {
	return func(node int32) int64 { return j.aversion(node) - p.fullness(p.free, node) }
}

func (j *entry) aversion(node int32) int64 {
	if slices.Contains(j.avoid, node) {
		return 1 << 50
	}
	return 0
}

type candidate struct {
	node  int32
	holds int
	rank  int64
}

// candidates is a heap.
type candidates []candidate

func (c *candidates) Len() int      { return len(*c) }
func (c *candidates) Swap(i, k int) { (*c)[i], (*c)[k] = (*c)[k], (*c)[i] }
func (c *candidates) Push(x any)    { *c = append(*c, x.(candidate)) }

func (c *candidates) Less(i, k int) bool {
	a, b := &(*c)[i], &(*c)[k]
	return a.rank < b.rank || a.rank == b.rank && a.node < b.node
}

func (c *candidates) Pop() any {
	*c = (*c)[:len(*c)-1]
	return nil
}
