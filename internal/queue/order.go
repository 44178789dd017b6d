package queue

import (
	"cmp"
	"slices"

	"github.com/trainyard-ml/trainyard/internal/amount"
)

// rank orders the waiting jobs: by priority, then by fair share, then by age.
//
// A job's share is the largest part of any resource that its namespace will hold when its turn comes:
// through older jobs that run, and older ones that wait ahead of it. Younger jobs that have
// slipped past it do not count, so that its share falls to nothing in time and it cannot starve.
func (p *pass) rank(byAge []*entry) (waiting []*entry) {
	type level struct {
		priority int32
		waits    amount.Set
	}
	type account struct {
		runs   amount.Set
		levels []*level
	}
	accounts := map[string]*account{}
	var ahead amount.Set
	for _, j := range byAge {
		a := accounts[j.Namespace]
		if a == nil {
			a = &account{}
			accounts[j.Namespace] = a
		}
		if j.State == Admitted {
			a.runs = a.runs.Add(j.total, 1)
		}
		if j.State != Waiting {
			continue
		}
		waiting, ahead = append(waiting, j), append(ahead[:0], a.runs...)
		var own *level
		for _, l := range a.levels {
			if l.priority >= j.Priority {
				ahead = ahead.Add(l.waits, 1)
			}
			if l.priority == j.Priority {
				own = l
			}
		}
		j.share = p.dominantShare(ahead)
		if own == nil {
			own = &level{priority: j.Priority}
			a.levels = append(a.levels, own)
		}
		if j.Wait == "" { // one that cannot run must not hold up its namespace's others
			own.waits = own.waits.Add(j.total, 1)
		}
	}
	slices.SortFunc(waiting, func(a, b *entry) int {
		return cmp.Or(cmp.Compare(b.Priority, a.Priority), cmp.Compare(a.share, b.share), cmp.Compare(a.age, b.age))
	})
	return waiting
}

func (p *pass) dominantShare(set amount.Set) (largest float64) {
	for _, a := range set {
		if whole := p.whole.Get(a.Name); whole > 0 {
			largest = max(largest, float64(a.Value)/float64(whole))
		}
	}
	return largest
}

// precedes reports whether an admitted job is one that a waiting job has to wait for anyway. There are
// only so many of those. All others have overtaken it.
func precedes(k, j *entry) bool {
	return k.AdmittedAt.Before(j.QueuedAt) && !k.fresh || !k.CreatedAt.After(j.CreatedAt) && k.Priority >= j.Priority && k.Namespace == j.Namespace
}
