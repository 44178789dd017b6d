package tune

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/c-bata/goptuna/sobol"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/trainyard-ml/trainyard/internal/metrics"
)

// randomTries is how often chance is asked for an untried point before the space is walked through.
const randomTries = 100

// proposer returns values for a trial, the most promising first. If all have been tried, or it has none, chance chooses.
type proposer func(history []trial, number int, chance *rand.Rand) [][]string

// tried holds the values of the trials so far.
type tried map[string]bool

func triedIn(history []trial) tried {
	all := tried{}
	for _, t := range history {
		all[keyOf(t.values)] = true
	}
	return all
}

func (t tried) has(values []string) bool { return t[keyOf(values)] }

func keyOf(values []string) string { return strings.Join(values, "\x00") }

// suggest fills a candidate in, unless there is nothing to try until another trial has ended, or at all.
func (s *Search) suggest(history []trial, next *Candidate) bool {
	chance, known := rand.New(rand.NewPCG(s.seed, uint64(next.Number))), triedIn(history)
	if s.brackets != nil {
		return s.brackets.suggest(history, known, chance, next)
	} else if s.propose != nil {
		proposed := s.propose(history, next.Number, chance)
		if i := slices.IndexFunc(proposed, func(values []string) bool { return !known.has(values) }); i >= 0 {
			next.Values = proposed[i]
			return true
		}
	}
	next.Values = s.space.untried(known, chance)
	return next.Values != nil
}

// untried returns nil if there is none.
func (s space) untried(known tried, chance *rand.Rand) []string {
	for range randomTries {
		if values := s.at(s.random(chance)); !known.has(values) {
			return values
		}
	}
	if size := s.size(); size <= largestInteger {
		start := math.Floor(chance.Float64() * size)
		for i := range len(known) + 1 {
			if values := s.nth(math.Mod(start+float64(i), size)); !known.has(values) {
				return values
			}
		}
	}
	return nil
}

func (s space) random(chance *rand.Rand) []float64 {
	units := make([]float64, len(s))
	for i := range units {
		units[i] = chance.Float64()
	}
	return units
}

func readGrid(s *Search, _ settings) {
	for i, d := range s.space {
		if math.IsInf(d.size(), 1) {
			s.refuse(field.Forbidden(specPath.Child("parameters").Index(i), "("+d.name+") is a range without a step, which has no grid; give it a step or a list, or use another algorithm"))
		}
	}
	if most := ptr.Deref(s.spec.MaxTrialCount, MaxTrials); len(s.Errors) == 0 && s.space.size() > float64(most) {
		s.warn(specPath.Child("maxTrialCount"), fmt.Sprintf("is %d, so only the start of the grid's %s points is tried; raise it, or use sobol, which spreads them", most, metrics.Format(s.space.size())))
	}
	s.propose = func(_ []trial, number int, _ *rand.Rand) [][]string {
		return [][]string{s.space.nth(math.Mod(float64(number-1), s.space.size()))}
	}
}

// readSobol shifts the sequence by the seed, which keeps it even.
func readSobol(s *Search, _ settings) {
	s.propose = func(_ []trial, number int, _ *rand.Rand) [][]string {
		engine, units := sobol.NewEngine(uint32(len(s.space))), make([]float64, len(s.space))
		for range number - 1 { // the engine leaves out the first point, which is 0
			units = engine.Draw()
		}
		shifts := rand.New(rand.NewPCG(s.seed, 0))
		for i := range units {
			units[i] = (float64(uint32(units[i]*(1<<32))^shifts.Uint32()) + 0.5) / (1 << 32)
		}
		return [][]string{s.space.at(units)}
	}
}

// modelled returns the trials that a model can hold, best first, and how many of them have a loss.
// Those that failed or still run come last, which steers the next ones away from both.
func modelled(history []trial) (ranked []trial, valued int) {
	ranked = slices.DeleteFunc(slices.Clone(history), func(t trial) bool { return t.units == nil })
	slices.SortStableFunc(ranked, byLoss)
	for valued < len(ranked) && metrics.IsFinite(ranked[valued].loss) {
		valued++
	}
	return ranked, valued
}

func byLoss(a, b trial) int {
	return cmp.Compare(a.loss, b.loss)
}

// scored is a point and how promising it is.
type scored struct {
	units []float64
	score float64
}

// snap moves a point to where a trial of it would be.
func (s space) snap(units []float64) []float64 {
	if snapped := s.units(s.at(units)); snapped != nil {
		return snapped
	}
	return units
}

func sortByScore(points []scored) {
	slices.SortStableFunc(points, func(a, b scored) int { return cmp.Compare(b.score, a.score) })
}

func (s space) bestFirst(points []scored) (proposed [][]string) {
	sortByScore(points)
	for _, point := range points {
		proposed = append(proposed, s.at(point.units))
	}
	return proposed
}
