package tune

import (
	"math"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	katibv1 "github.com/trainyard-ml/trainyard/api/katib/v1beta1"
	"github.com/trainyard-ml/trainyard/internal/metrics"
)

type failer interface {
	Helper()
	Fatalf(string, ...any)
}

func algorithm(words string) katibv1.Algorithm {
	name, rest, _ := strings.Cut(words, " ")
	a := katibv1.Algorithm{AlgorithmName: name}
	for setting := range strings.FieldsSeq(rest) {
		name, value, _ := strings.Cut(setting, "=")
		a.AlgorithmSettings = append(a.AlgorithmSettings, katibv1.Setting{Name: name, Value: value})
	}
	return a
}

// experiment minimises loss, one trial at a time. The parameters are written as --param takes them.
func experiment(t failer, algorithmWords string, trials int32, parameters ...string) *katibv1.Experiment {
	t.Helper()
	e := &katibv1.Experiment{ObjectMeta: metav1.ObjectMeta{Name: "e", UID: "uid"}, Spec: katibv1.ExperimentSpec{
		Objective: katibv1.Objective{Type: "minimize", ObjectiveMetricName: "loss"}, Algorithm: algorithm(algorithmWords), ParallelTrialCount: new(int32(1)),
	}}
	if trials > 0 {
		e.Spec.MaxTrialCount = &trials
	}
	args := ""
	for _, text := range parameters {
		p, err := ParseParameter(text)
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		e.Spec.Parameters, args = append(e.Spec.Parameters, p), args+Placeholder(p.Name)
		e.Spec.TrialTemplate.TrialParameters = append(e.Spec.TrialTemplate.TrialParameters, katibv1.TrialParameter{Name: p.Name, Reference: p.Name})
	}
	e.Spec.TrialTemplate.TrialSpec = &runtime.RawExtension{Raw: []byte(`{"apiVersion": "batch/v1", "kind": "Job", "spec": {"args": "` + args + `"}}`)}
	return e
}

// curve gives a trial's values. With none it fails.
type curve func(values []float64) []float64

func final(f func(values []float64) float64) curve {
	return func(values []float64) []float64 { return []float64{f(values)} }
}

type outcome struct {
	trials []*katibv1.Trial
	end    Ending
	widest int
}

func (o outcome) values() (all []string) {
	for _, trial := range o.trials {
		var words []string
		for _, assignment := range trial.Spec.ParameterAssignments {
			words = append(words, assignment.Value)
		}
		all = append(all, strings.Join(words, ","))
	}
	return all
}

func (o outcome) count(stage katibv1.ConditionType) (count int) {
	for _, trial := range o.trials {
		if trial.Status.Present().Type == stage {
			count++
		}
	}
	return count
}

// simulate reads the Experiment anew for every decision, as after a restart. In each round one trial, which pick chooses, reports some more values.
func simulate(t failer, e *katibv1.Experiment, train curve, reportsAtOnce int, pick func(among int) int) (o outcome) {
	t.Helper()
	reported := map[string]int{}
	for {
		search := Read(e)
		if len(search.Errors) > 0 {
			t.Fatalf("%v", search.Errors)
		}
		plan := search.Decide(o.trials, false)
		for _, candidate := range plan.Add {
			trial := &katibv1.Trial{ObjectMeta: metav1.ObjectMeta{Name: TrialName(e.Name, candidate.Number), Annotations: candidate.Annotations}}
			object, err := search.Render("", "n", trial.Name, candidate.Values)
			if err != nil {
				t.Fatalf("%v", err)
			}
			trial.Spec, _ = search.TrialSpec(object, candidate.Values)
			o.trials = append(o.trials, trial)
		}
		var active []*katibv1.Trial
		for _, trial := range o.trials {
			if end, stopped := plan.Stop[trial.Name]; stopped {
				trial.Status.Enter(end.Stage, end.Reason, end.Message, metav1.Time{})
			} else if !trial.Status.Ended() {
				active = append(active, trial)
			}
		}
		switch o.widest = max(o.widest, len(active)); {
		case plan.End != nil:
			o.end = *plan.End
			return o
		case len(active) > 0:
			trial := active[pick(len(active))]
			reported[trial.Name] += reportsAtOnce
			report(trial, train, reported[trial.Name])
		case len(plan.Stop) == 0:
			t.Fatalf("the search has stalled after %q", o.values())
		}
	}
}

func report(trial *katibv1.Trial, train curve, count int) {
	var numbers []float64
	for _, assignment := range trial.Spec.ParameterAssignments {
		number, _ := Number(assignment.Value)
		numbers = append(numbers, number)
	}
	all, series := train(numbers), metrics.Series{Name: "loss"}
	if len(all) == 0 {
		trial.Status.Enter(katibv1.Failed, "", "it crashed", metav1.Time{})
		return
	}
	for _, value := range all[:min(count, len(all))] {
		series.Points = append(series.Points, metrics.Point{Value: value})
	}
	stage := katibv1.Running
	if trial.Status.Observation, trial.Status.Marks = Observe(trial.Spec, []metrics.Series{series}); count >= len(all) && math.IsNaN(Score(trial)) {
		stage = katibv1.MetricsUnavailable
	} else if count >= len(all) {
		stage = katibv1.Succeeded
	}
	trial.Status.Enter(stage, "", "", metav1.Time{})
}

func serially(t failer, e *katibv1.Experiment, train curve) outcome {
	t.Helper()
	return simulate(t, e, train, 1, func(int) int { return 0 })
}
