package tune

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/c-bata/goptuna/cmaes"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// cmaesDraws is how many points are asked for, in case the first have been tried.
const cmaesDraws = 10

// readCMAES replays the trials that have ended, a generation at a time. It starts again once it has converged.
func readCMAES(s *Search, own settings) {
	sigma := own.number(0.25, 1e-6, 1, "sigma")
	size := own.count(4+int(3*math.Log(float64(len(s.space)))), 4, 1000, "popsize")
	s.propose = func(history []trial, _ int, chance *rand.Rand) (proposed [][]string) {
		seed, bounds := chance.Int64(), mat.NewDense(len(s.space), 2, slices.Repeat([]float64{0, 1}, len(s.space)))
		begin := func(mean []float64) (*cmaes.Optimizer, error) {
			return cmaes.NewOptimizer(mean, sigma, cmaes.OptimizerOptionSeed(seed), cmaes.OptimizerOptionBounds(bounds), cmaes.OptimizerOptionPopulationSize(size))
		}
		optimizer, err := begin(slices.Repeat([]float64{0.5}, len(s.space)))
		ended := slices.DeleteFunc(slices.Clone(history), func(t trial) bool { return !t.ended || t.units == nil })
		for ; err == nil && len(ended) >= size; ended = ended[size:] {
			var generation []*cmaes.Solution
			for _, t := range ended[:size] {
				generation = append(generation, &cmaes.Solution{Params: t.units, Value: min(t.loss, math.MaxFloat64)})
			}
			if !advances(optimizer, generation) {
				optimizer, err = begin(s.space.random(rand.New(rand.NewPCG(s.seed, uint64(MaxTrials+ended[0].number)))))
			}
		}
		for i := 0; i < cmaesDraws && err == nil; i++ {
			var units []float64
			if units, err = optimizer.Ask(); err == nil && !floats.HasNaN(units) {
				proposed = append(proposed, s.space.at(units))
			}
		}
		return proposed
	}
}

// advances is false once the optimizer has converged, or a generation has spoilt its matrix, over which it may panic.
func advances(optimizer *cmaes.Optimizer, generation []*cmaes.Solution) (sound bool) {
	defer func() { sound = recover() == nil && sound }()
	return optimizer.Tell(generation) == nil && !optimizer.ShouldStop()
}
