package queue

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/trainyard-ml/trainyard/internal/amount"
)

// Shortage is something that a job needs more of than it can have.
type Shortage struct {
	// Resource is "nodes" when none matches its selectors and tolerations, or too few for pods that must be alone.
	Resource corev1.ResourceName
	// Quota names the ResourceQuota that is short. It is empty when the nodes are.
	Quota string
	// Available leaves out what is scattered in pieces too small for a pod.
	Needed, Available int64
}

// Nodes is the resource of a Shortage of nodes.
const Nodes corev1.ResourceName = "nodes"

// Shortages says what a waiting job lacks: now, or if it is too large, in an empty cluster. One
// that lacks nothing is waiting because the room is kept for a job ahead of it.
func (d *Decision) Shortages(index int) (shortages []Shortage) {
	p := d.pass
	j, r := &p.entries[index], p.left
	for _, c := range j.charges {
		available := max(c.left, 0)
		if j.Wait == QuotaTooSmall {
			available = c.hard
		}
		if c.needed > available {
			shortages = append(shortages, Shortage{c.name, c.quota.Name, c.needed, available})
		}
	}
	if j.Wait == TooLarge {
		r = p.empty
	}
	if _, fits := p.place(j.needed, search{in: []room{r}}); fits {
		return shortages
	}
	// Each shape is measured against what the harder ones have left.
	r = slices.Clone(r)
	for _, w := range merged(j.needed) {
		shares, fits := p.place([]want{w}, search{in: []room{r}, partly: true})
		if !fits {
			shortages = append(shortages, p.lacks(w, r, shares)...)
		}
		p.add(r, shares, -1)
	}
	return shortages
}

func merged(wants []want) (shapes []want) {
	for _, w := range wants {
		if i := slices.IndexFunc(shapes, w.like); i >= 0 {
			shapes[i].pods += w.pods
		} else {
			shapes = append(shapes, w)
		}
	}
	return shapes
}

// lacks names the resources of which there is too little for some pods, of which only a few were placed.
func (p *pass) lacks(w want, r room, placed []share) (shortages []Shortage) {
	if len(w.eligible) == 0 || w.Alone && len(w.eligible) < w.pods {
		needed := int64(1)
		if w.Alone {
			needed = int64(w.pods)
		}
		return []Shortage{{Resource: Nodes, Needed: needed, Available: int64(len(w.eligible))}}
	}
	shortage := func(request amount.Amount, pods int) Shortage {
		return Shortage{Resource: request.Name, Needed: request.Value * int64(w.pods), Available: request.Value * int64(pods)}
	}
	for i, request := range w.Requests {
		pods := 0
		for _, node := range w.eligible {
			pods += p.holdsInAll(search{in: []room{r}}, node, &fitting{Shape: w.Shape, needs: w.needs[i : i+1]})
		}
		if pods < w.pods {
			shortages = append(shortages, shortage(request, pods))
		}
	}
	if len(shortages) > 0 {
		return shortages
	}
	// There is enough of each, but not on the same nodes.
	pods := 0
	for _, s := range placed {
		pods += s.pods
	}
	return []Shortage{shortage(amount.Amount{Name: corev1.ResourcePods, Value: 1}, pods)}
}
