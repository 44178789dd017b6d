package tune

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
)

const (
	// mostModelled bounds the trials in the model, whose cost is their cube: the best half of that, and the latest of the rest.
	mostModelled = 100
	// The next trial is the best of so many points anywhere, and of those near the best ones.
	pointsAnywhere, pointsNearby = 300, 60
)

// readBayes fits a Gaussian process with a Matérn 5/2 kernel, and tries where it expects the most improvement.
func readBayes(s *Search, own settings) {
	startup := own.count(10, 2, MaxTrials, "n_initial_points", "n_startup_trials")
	s.propose = func(history []trial, _ int, chance *rand.Rand) [][]string {
		ranked, valued := modelled(history)
		if len(history) < startup || valued < 2 || ranked[0].loss == ranked[valued-1].loss {
			return nil
		}
		model := s.space.process(ranked, valued)
		if !model.fit() {
			return nil
		}
		var points []scored
		consider := func(units []float64) {
			units = s.space.snap(units)
			points = append(points, scored{units, model.improvement(units)})
		}
		for range pointsAnywhere {
			consider(s.space.random(chance))
		}
		for _, reach := range []float64{0.1, 0.03, 0.01} {
			sortByScore(points)
			for i := range pointsNearby {
				units := slices.Clone([][]float64{ranked[0].units, points[0].units, points[1].units}[i%3])
				for axis := range units {
					units[axis] += reach * chance.NormFloat64()
				}
				consider(units)
			}
		}
		return s.space.bestFirst(points)
	}
}

type process struct {
	space
	points [][]float64
	losses []float64
	// scales has the length over which each dimension matters, and then the noise.
	scales  []float64
	factor  mat.Cholesky
	weights mat.VecDense
}

// process caps the losses at their upper quartile's distance above it, as one trial that diverged would flatten all others.
func (s space) process(ranked []trial, valued int) *process {
	best, quartile := ranked[0].loss/4, ranked[valued*3/4].loss/4 // quarters, whose sums stay finite
	worst := ranked[valued-1].loss / 4
	if quartile > best {
		worst = min(worst, 2*quartile-best)
	}
	if len(ranked) > mostModelled {
		slices.SortFunc(ranked[mostModelled/2:], func(a, b trial) int { return b.number - a.number })
	}
	p := &process{space: s, scales: append(slices.Repeat([]float64{0.4 * math.Sqrt(float64(len(s)))}, len(s)), 0.01)}
	for _, t := range ranked[:min(len(ranked), mostModelled)] {
		loss := (min(t.loss/4, worst) - best) / (worst - best)
		if !t.ended {
			loss = 0.5
		}
		p.points, p.losses = append(p.points, t.units), append(p.losses, loss)
	}
	mean, deviation := stat.MeanStdDev(p.losses, nil)
	floats.AddConst(-mean, p.losses)
	floats.Scale(1/deviation, p.losses)
	return p
}

func (p *process) covariance(a, b []float64) float64 {
	squares := 0.0
	for axis, d := range p.space {
		gap := a[axis] - b[axis]
		if d.unordered && gap != 0 {
			gap = 1
		}
		squares += gap * gap / (p.scales[axis] * p.scales[axis])
	}
	r := math.Sqrt(5 * squares)
	return (1 + r + r*r/3) * math.Exp(-r)
}

// likelihood factors the model for its scales, and returns the logarithm of how well those explain the losses.
func (p *process) likelihood() float64 {
	matrix, noise := mat.NewSymDense(len(p.points), nil), p.scales[len(p.space)]
	for i, a := range p.points {
		for j, b := range p.points[:i] {
			matrix.SetSym(i, j, p.covariance(a, b))
		}
		matrix.SetSym(i, i, 1+noise*noise+1e-8)
	}
	losses := mat.NewVecDense(len(p.losses), p.losses)
	if !p.factor.Factorize(matrix) || p.factor.SolveVecTo(&p.weights, losses) != nil {
		return math.Inf(-1)
	}
	prior := 0.0 // it keeps a few trials from declaring a dimension idle
	for _, scale := range p.scales[:len(p.space)] {
		prior -= math.Pow(math.Log(scale/0.5), 2) / 4
	}
	return prior - (mat.Dot(losses, &p.weights)+p.factor.LogDet())/2
}

// fit moves one scale at a time, by ever smaller factors.
func (p *process) fit() bool {
	best := p.likelihood()
	for _, factor := range []float64{3, 2, 1.4} {
		for i, scale := range p.scales {
			step := factor
			if i == len(p.space) {
				step *= factor
			}
			for _, trying := range []float64{scale / step, scale * step} {
				p.scales[i] = trying
				if now := p.likelihood(); now > best {
					best = now
					break
				}
				p.scales[i] = scale
			}
		}
	}
	return p.likelihood() > math.Inf(-1)
}

func (p *process) improvement(units []float64) float64 {
	nearness := mat.NewVecDense(len(p.points), nil)
	for i, point := range p.points {
		nearness.SetVec(i, p.covariance(units, point))
	}
	var solved mat.VecDense
	_ = p.factor.SolveVecTo(&solved, nearness) // fit has solved with it
	deviation := math.Sqrt(max(1-mat.Dot(nearness, &solved), 1e-12))
	z := (p.losses[0] - mat.Dot(nearness, &p.weights)) / deviation
	return deviation * (z*belowBell(z) + math.Exp(-z*z/2)/math.Sqrt(2*math.Pi))
}
