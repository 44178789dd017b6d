package tune

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// The tree-structured Parzen estimator (Bergstra and others, 2011), with kernels over all dimensions together. It is
// our own because the one in goptuna draws from the process's random numbers, so that no seed could repeat it.

const (
	// mostGood bounds the trials that the next are drawn around.
	mostGood = 25
	// narrowest is the least width of a kernel.
	narrowest = 0.01
)

func readTPE(s *Search, own settings) {
	startup := own.count(10, 1, MaxTrials, "n_startup_trials")
	draws := own.count(24, 1, 1000, "n_ei_candidates", "n_EI_candidates")
	share := own.number(0.1, 0.001, 0.999, "gamma")
	s.propose = func(history []trial, _ int, chance *rand.Rand) [][]string {
		ranked, valued := modelled(history)
		if len(history) < startup || valued == 0 {
			return nil
		}
		split := min(int(math.Ceil(share*float64(valued))), mostGood)
		good, bad := s.space.parzen(ranked[:split], true), s.space.parzen(ranked[split:], false)
		points := make([]scored, draws)
		for i := range points {
			units := s.space.snap(good.draw(chance))
			points[i] = scored{units, good.logDensity(units) - bad.logDensity(units)}
		}
		return s.space.bestFirst(points)
	}
}

// kernel is a bell in each ordered dimension, cut to the space. In an unordered one its width is the chance of any value.
type kernel struct {
	weight        float64
	centre, width []float64
	// logScale makes it integrate to its weight.
	logScale float64
}

type parzen struct {
	space
	kernels []kernel
}

// parzen puts a kernel on each trial, as wide as the gap to its neighbours, and a flat one over everything.
func (s space) parzen(trials []trial, byRank bool) parzen {
	count := float64(len(trials))
	p, total := parzen{space: s}, 0.0
	for i, t := range trials {
		weight := 1.0
		if byRank {
			weight = 2 * (count - float64(i)) / (count + 1)
		}
		p.kernels = append(p.kernels, kernel{weight: weight, centre: t.units, width: make([]float64, len(s))})
	}
	p.kernels = append(p.kernels, kernel{weight: 1, centre: slices.Repeat([]float64{0.5}, len(s)), width: slices.Repeat([]float64{1}, len(s))})
	for axis, d := range s {
		sorted := slices.SortedFunc(slices.Values(p.kernels[:len(trials)]), func(a, b kernel) int { return cmp.Compare(a.centre[axis], b.centre[axis]) })
		least := max(0.5/(count+2), narrowest, 0.4/d.size())
		for i, k := range sorted {
			gap := max(k.centre[axis]-sorted[max(i-1, 0)].centre[axis], sorted[min(i+1, len(sorted)-1)].centre[axis]-k.centre[axis])
			if k.width[axis] = max(gap, least); d.unordered {
				k.width[axis] = 1 / (count + 2)
			}
		}
	}
	for _, k := range p.kernels {
		total += k.weight
	}
	for i := range p.kernels {
		k := &p.kernels[i]
		k.weight /= total
		k.logScale = math.Log(k.weight)
		for axis, d := range s {
			if !d.unordered {
				k.logScale -= math.Log(k.width[axis] * (belowBell((1-k.centre[axis])/k.width[axis]) - belowBell(-k.centre[axis]/k.width[axis])))
			}
		}
	}
	return p
}

// belowBell is the standard normal distribution function.
func belowBell(z float64) float64 { return math.Erfc(-z/math.Sqrt2) / 2 }

func (p parzen) draw(chance *rand.Rand) []float64 {
	chosen := 0
	for left := chance.Float64(); chosen < len(p.kernels)-1; chosen++ {
		if left -= p.kernels[chosen].weight; left < 0 {
			break
		}
	}
	k := p.kernels[chosen]
	units := slices.Clone(k.centre)
	for axis, d := range p.space {
		if !d.unordered {
			for units[axis] = -1; units[axis] < 0 || units[axis] > 1; {
				units[axis] = k.centre[axis] + k.width[axis]*chance.NormFloat64()
			}
		} else if chance.Float64() < k.width[axis] {
			units[axis] = chance.Float64()
		}
	}
	return units
}

// logDensity leaves out a constant that all have.
func (p parzen) logDensity(units []float64) float64 {
	terms := make([]float64, len(p.kernels))
	for i, k := range p.kernels {
		terms[i] = k.logScale
		for axis, d := range p.space {
			switch z := (units[axis] - k.centre[axis]) / k.width[axis]; {
			case !d.unordered:
				terms[i] -= z * z / 2
			case z == 0:
				terms[i] += math.Log(1 - k.width[axis] + k.width[axis]/d.size())
			default:
				terms[i] += math.Log(k.width[axis] / d.size())
			}
		}
	}
	return floats.LogSumExp(terms)
}
