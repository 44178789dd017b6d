package tune

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/metrics"
)

// hyperband (Li and others, 2018) tries many values with little of a resource, such as epochs, and the best again with more.
type hyperband struct {
	space
	// resource is the place of that parameter, and most the amount of it that a last rung gets.
	resource  int
	most, eta float64
	// widest is the number of halvings in the first bracket. Each later one has one fewer.
	widest int
	// once ends the search after one round of the brackets.
	once bool
}

func readHyperband(s *Search, own settings) {
	name := own.text("resource_name")
	h := &hyperband{space: s.space, resource: slices.IndexFunc(s.space, func(d dimension) bool { return d.name == name }), once: s.spec.MaxTrialCount == nil}
	if h.most, h.eta = own.number(0, 1, 1e9, "r_l"), float64(own.count(3, 2, 100, "eta")); h.resource < 0 || h.most == 0 {
		s.refuse(field.Required(own.path, "give resource_name, the parameter that says how long to train, and r_l, the most of it"))
		return
	}
	h.widest = int(math.Log(h.most/own.number(1, 1, h.most, "r_min"))/math.Log(h.eta) + 1e-9)
	if s.brackets = h; h.widest == 0 {
		s.warn(own.path, fmt.Sprintf("leaves nothing to halve, so this is a random search; make the most of %s at least %v times the least", name, h.eta))
	}
}

// with returns the space in which the resource has the amount of a rung that has some halvings ahead of it.
func (h *hyperband) with(ahead int) space {
	fixed := slices.Clone(h.space)
	fixed[h.resource] = dimension{list: []string{metrics.Format(math.Round(h.most / math.Pow(h.eta, float64(ahead))))}}
	return fixed
}

// suggest takes the first work that any bracket has, so that one which waits for a slow trial leaves no room idle.
func (h *hyperband) suggest(history []trial, known tried, chance *rand.Rand, next *Candidate) bool {
	members, byValues, begun := map[int][]trial{}, map[string]trial{}, 0
	for _, t := range history {
		if bracket, err := strconv.Atoi(t.Annotations[trainyard.Bracket]); err == nil {
			members[bracket], begun = append(members[bracket], t), max(begun, min(bracket, MaxTrials*(h.widest+1))+1)
		}
		byValues[keyOf(t.values)] = t
	}
	last := begun + h.widest
	if h.once {
		last = h.widest
	}
	for bracket := range last + 1 {
		halvings := h.widest - bracket%(h.widest+1)
		rung, size := members[bracket], math.Ceil(float64(h.widest+1)/float64(halvings+1)*math.Pow(h.eta, float64(halvings)))
		if len(rung) < int(size) && bracket >= begun-1 {
			if next.Values = h.with(halvings).untried(known, chance); next.Values != nil {
				next.Annotations = map[string]string{trainyard.Bracket: strconv.Itoa(bracket)}
				return true
			}
		}
		for ahead := halvings - 1; ahead >= 0 && !slices.ContainsFunc(rung, func(t trial) bool { return !t.ended }); ahead-- {
			ranked := slices.SortedStableFunc(slices.Values(rung), byLoss)
			rung = nil
			for _, t := range ranked[:min(max(len(ranked)/int(h.eta), 1), len(ranked))] {
				values := slices.Clone(t.values)
				if values[h.resource] = h.with(ahead)[h.resource].list[0]; !metrics.IsFinite(t.loss) {
					break
				} else if !known.has(values) {
					next.Values = values
					return true
				}
				rung = append(rung, byValues[keyOf(values)])
			}
		}
	}
	return false
}
