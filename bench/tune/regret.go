package main

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"os/exec"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	katibv1 "github.com/trainyard-ml/trainyard/api/katib/v1beta1"
	"github.com/trainyard-ml/trainyard/bench/internal/rig"
	"github.com/trainyard-ml/trainyard/internal/metrics"
	"github.com/trainyard-ml/trainyard/internal/tune"
)

//go:embed peer.py
var peer string

// problem is a standard function, lowered so that its least value is 0.
type problem struct {
	name   string
	ranges []string
	regret func(x []float64) float64
}

var problems = []problem{
	{"branin", []string{"-5:10", "0:15"}, func(x []float64) float64 {
		valley := x[1] - 5.1*x[0]*x[0]/(4*math.Pi*math.Pi) + 5*x[0]/math.Pi - 6
		return valley*valley + 10*(1-1/(8*math.Pi))*math.Cos(x[0]) + 10 - 0.397887
	}},
	{"hartmann", slices.Repeat([]string{"0:1"}, 6), func(x []float64) float64 {
		a := [4][6]float64{{10, 3, 17, 3.5, 1.7, 8}, {0.05, 10, 17, 0.1, 8, 14}, {3, 3.5, 1.7, 10, 17, 8}, {17, 8, 0.05, 10, 0.1, 14}}
		p := [4][6]float64{{1312, 1696, 5569, 124, 8283, 5886}, {2329, 4135, 8307, 3736, 1004, 9991}, {2348, 1451, 3522, 2883, 3047, 6650}, {4047, 8828, 8732, 5743, 1091, 381}}
		regret := 3.32237
		for i, weight := range []float64{1, 1.2, 3, 3.2} {
			distance := 0.0
			for j := range x {
				distance += a[i][j] * square(x[j]-p[i][j]/1e4)
			}
			regret -= weight * math.Exp(-distance)
		}
		return regret
	}},
	{"rosenbrock", slices.Repeat([]string{"-5:10"}, 4), func(x []float64) (sum float64) {
		for i := range len(x) - 1 {
			sum += 100*square(x[i+1]-x[i]*x[i]) + square(1-x[i])
		}
		return sum
	}},
}

func square(x float64) float64 { return x * x }

// search asks the controller's own decision for each trial.
func (p problem) search(algorithm string, seed int) float64 {
	experiment := &katibv1.Experiment{ObjectMeta: metav1.ObjectMeta{Name: "e"}, Spec: katibv1.ExperimentSpec{
		Objective: katibv1.Objective{Type: "minimize", ObjectiveMetricName: "regret"}, ParallelTrialCount: new(int32(1)),
		Algorithm:     katibv1.Algorithm{AlgorithmName: algorithm, AlgorithmSettings: []katibv1.Setting{{Name: tune.SeedSetting, Value: strconv.Itoa(seed)}}},
		TrialTemplate: katibv1.TrialTemplate{ConfigMap: &katibv1.ConfigMapSource{ConfigMapName: "none", TemplatePath: "none"}},
	}}
	for i, ends := range p.ranges {
		name, spec := fmt.Sprint("x", i), &experiment.Spec
		spec.Parameters = append(spec.Parameters, rig.Must(tune.ParseParameter(name+"="+ends)))
		spec.TrialTemplate.TrialParameters = append(spec.TrialTemplate.TrialParameters, katibv1.TrialParameter{Name: name, Reference: name})
	}
	search := tune.Read(experiment)
	rig.Check(search.Errors.ToAggregate())
	var done []*katibv1.Trial
	for range *trials {
		next := search.Decide(done, false).Add[0]
		trial, x := &katibv1.Trial{ObjectMeta: metav1.ObjectMeta{Name: tune.TrialName("e", next.Number)}, Spec: katibv1.TrialSpec{Objective: experiment.Spec.Objective}}, []float64{}
		for _, value := range next.Values {
			trial.Spec.ParameterAssignments, x = append(trial.Spec.ParameterAssignments, katibv1.Setting{Value: value}), append(x, rig.Must(strconv.ParseFloat(value, 64)))
		}
		trial.Status.Observation, _ = tune.Observe(trial.Spec, []metrics.Series{{Name: "regret", Points: []metrics.Point{{Value: p.regret(x)}}}})
		trial.Status.Enter(katibv1.Succeeded, "", "", metav1.Time{})
		done = append(done, trial)
	}
	return tune.Score(tune.Best(done))
}

func compareRegrets(algorithms []string) {
	var optuna struct {
		Version string
		Regrets map[string][]float64
	}
	python := exec.Command("python3", "-c", peer, strconv.Itoa(*seeds), strconv.Itoa(*trials), strconv.Itoa(*firstSeed))
	python.Stderr = os.Stderr
	rig.Check(json.Unmarshal(rig.Must(python.Output()), &optuna))
	fmt.Printf("Median regret after %d trials, over %d seeds, and its ratio to that of Optuna %s's TPE\n", *trials, *seeds, optuna.Version)
	for _, p := range problems {
		floor := rig.Median(optuna.Regrets[p.name])
		fmt.Printf("%-11s %-21s %10.4g\n", p.name, "Optuna", floor)
		for _, algorithm := range algorithms {
			var regrets []float64
			for seed := range *seeds {
				regrets = append(regrets, p.search(algorithm, *firstSeed+seed))
			}
			fmt.Printf("%-11s %-21s %10.4g %8.2f×\n", "", algorithm, rig.Median(regrets), rig.Median(regrets)/floor)
		}
	}
}
