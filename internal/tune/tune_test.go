package tune

import (
	"flag"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	katibv1 "github.com/trainyard-ml/trainyard/api/katib/v1beta1"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	os.Exit(m.Run())
}

var (
	samplers = []string{"random", "sobol", "tpe", "cmaes", "bayesianoptimization"}
	bowl     = final(func(v []float64) float64 { return math.Pow(math.Hypot(v[0]-0.3, math.Log10(v[1])/3+1), 2) })
)

func distinct(values []string) int { return len(slices.Compact(slices.Sorted(slices.Values(values)))) }

func TestNoValuesRepeatAndAnExhaustedSearchEnds(t *testing.T) {
	for _, name := range append(samplers, "grid") {
		o := serially(t, experiment(t, name, 50, "a=x,y", "b=int:1:3", "c=0:1:0.5"), final(func(v []float64) float64 { return v[1] + v[2] }))
		if len(o.trials) != 18 || distinct(o.values()) != 18 || o.end.Reason != Exhausted || o.end.Stage != katibv1.Succeeded {
			t.Errorf("%s: %v after %q", name, o.end, o.values())
		}
	}
}

func TestASeedRepeatsASearch(t *testing.T) {
	for _, name := range samplers {
		with := func(seed string, uid string) []string {
			e := experiment(t, name+seed, 14, "x=0:1", "lr=log:1e-5:1")
			e.UID += types.UID(uid)
			return serially(t, e, bowl).values()
		}
		first := with(" random_state=1", "a")
		if !slices.Equal(first, with(" random_state=1", "b")) || slices.Equal(first, with(" random_state=2", "a")) || slices.Equal(with("", "a"), with("", "b")) {
			t.Errorf("%s: the seed alone does not decide %q", name, first)
		}
	}
}

func TestTheModelsBeatChance(t *testing.T) {
	median := func(name string) float64 {
		var bests []float64
		for seed := range 7 {
			bests = append(bests, Score(Best(serially(t, experiment(t, fmt.Sprint(name, " seed=", seed), map[bool]int32{true: 25, false: 60}[name == "bayesianoptimization"], "x=0:1", "lr=log:1e-5:1"), bowl).trials)))
		}
		return slices.Sorted(slices.Values(bests))[3]
	}
	chance := median("random")
	for _, name := range samplers[2:] {
		if own := median(name); own > chance/2 {
			t.Errorf("%s reaches %v, and random search %v", name, own, chance)
		}
	}
}

func TestSobolPutsOnePointInEachCell(t *testing.T) {
	var cells []string
	serially(t, experiment(t, "sobol", 16, "x=0:4", "y=0:4"), final(func(v []float64) float64 {
		cells = append(cells, fmt.Sprint(int(v[0]), int(v[1])))
		return 0
	}))
	if distinct(cells) != 16 {
		t.Errorf("%q", cells)
	}
}

func TestHyperbandGivesTheBestMore(t *testing.T) {
	o := serially(t, experiment(t, "hyperband resource_name=epochs r_l=9", 0, "x=0:1", "epochs=int:1:9"), final(func(v []float64) float64 { return v[0] + 1/v[1] }))
	var amounts, firsts []string
	for _, values := range o.values() {
		x, amount, _ := strings.Cut(values, ",")
		amounts, firsts = append(amounts, amount), append(firsts, x)
	}
	if got := strings.Join(amounts, ""); got != "111111111"+"333"+"9"+"33333"+"9"+"999" || firsts[12] != slices.Min(firsts[:9]) || o.end.Stage != katibv1.Succeeded {
		t.Errorf("%v after %q", o.end, o.values())
	}
}

func TestHyperbandGoesOnWhileItIsGivenTrials(t *testing.T) {
	for settings, trials := range map[string]int32{"r_l=9": 0, "r_l=9 r_min=5": 12} {
		o := serially(t, experiment(t, "hyperband resource_name=epochs "+settings, trials, "x=0:1", "epochs=int:1:9"), slices.Clone[[]float64])
		if o.end.Reason != MaxTrialsReached || len(o.trials) < int(trials) {
			t.Errorf("%s: %v after %q", settings, o.end, o.values())
		}
	}
}

func TestAStrangersNumberIsNotCountedOn(t *testing.T) {
	stranger := &katibv1.Trial{}
	stranger.Name = "e-20261230012"
	if plan := Read(experiment(t, "grid", 3, "x=1,2")).Decide([]*katibv1.Trial{stranger}, false); len(plan.Add) != 1 || plan.Add[0].Number != 1 {
		t.Errorf("%+v", plan)
	}
}

func TestEarlyStoppingIsTheSameHoweverLateItComes(t *testing.T) {
	falling := func(v []float64) (losses []float64) {
		for epoch := range 12 {
			losses = append(losses, v[0]+1/float64(epoch+1))
		}
		return losses
	}
	for _, rule := range []string{"asha", "medianstop", "medianstop statistic=median start_step=2"} {
		e := experiment(t, "tpe seed=1", 25, "x=0:1")
		e.Spec.EarlyStopping = new(algorithm(rule))
		prompt, late := serially(t, e, falling), simulate(t, e, falling, 100, func(int) int { return 0 })
		if stopped := prompt.count(katibv1.EarlyStopped); stopped == 0 || late.count(katibv1.EarlyStopped) > 0 || !slices.Equal(prompt.values(), late.values()) || Best(prompt.trials).Name != Best(late.trials).Name {
			t.Errorf("%s stopped %d of %q, and late there were %q", rule, stopped, prompt.values(), late.values())
		}
	}
}

func TestKatibsMedianIsAMean(t *testing.T) {
	for rule, want := range map[string]int{"medianstop start_step=1": 0, "medianstop start_step=1 statistic=median": 1} {
		e := experiment(t, "grid", 4, "x=int:0:3")
		e.Spec.EarlyStopping = new(algorithm(rule))
		if o := serially(t, e, func(v []float64) []float64 { return slices.Repeat([]float64{[]float64{1, 2, 90, 10}[int(v[0])]}, 2) }); o.count(katibv1.EarlyStopped) != want {
			t.Errorf("%s stopped %d", rule, o.count(katibv1.EarlyStopped))
		}
	}
}

func TestEndings(t *testing.T) {
	crash := func([]float64) []float64 { return nil }
	for want, c := range map[string]struct {
		change func(*katibv1.ExperimentSpec)
		train  curve
	}{
		"Succeeded 3 e-3 has reached the goal of 3":                            {func(s *katibv1.ExperimentSpec) { s.Objective.Type, s.Objective.Goal = "maximize", new(3.0) }, slices.Clone[[]float64]},
		"Failed 2 2 of its trials failed, which is its limit. e-2: it crashed": {func(s *katibv1.ExperimentSpec) { s.MaxFailedTrialCount = new(int32(2)) }, crash},
		"Succeeded 5 all 5 trials have ended":                                  {func(s *katibv1.ExperimentSpec) { s.MaxFailedTrialCount = new(int32(0)) }, slices.Clone[[]float64]},
		"Failed 5 no trial gave a value. e-5: it crashed":                      {func(*katibv1.ExperimentSpec) {}, crash},
		"Failed 5 no trial gave a value. e-5: ": {func(s *katibv1.ExperimentSpec) {
			s.MaxTrialCount, s.Objective.ObjectiveMetricName = new(int32(50)), "los"
		}, slices.Clone[[]float64]},
		"Failed 20 no trial gave a value. e-20: it crashed": {func(s *katibv1.ExperimentSpec) { s.MaxTrialCount = nil }, crash},
	} {
		e := experiment(t, "grid", 5, "x=int:1:100")
		c.change(&e.Spec)
		if o := serially(t, e, c.train); fmt.Sprint(o.end.Stage, " ", len(o.trials), " ", o.end.Message) != want {
			t.Errorf("%v after %d trials, want %s", o.end, len(o.trials), want)
		}
	}
}

func TestATrialScoresItsBestUnlessTheStrategySaysOtherwise(t *testing.T) {
	for strategy, want := range map[string]float64{"": 1, "max": 3, "latest": 2} {
		e := experiment(t, "grid", 1, "x=1")
		if strategy != "" {
			e.Spec.Objective.MetricStrategies = []katibv1.Setting{{Name: "loss", Value: strategy}}
		}
		if got := Score(serially(t, e, func([]float64) []float64 { return []float64{3, math.Inf(-1), 1, math.NaN(), 2} }).trials[0]); got != want {
			t.Errorf("%q gives %v, want %v", strategy, got, want)
		}
	}
}

func TestNothingStallsASearch(t *testing.T) {
	ranges := rapid.SampledFrom([]string{"1", "a,b", "1,2,3", "0:1", "5:5", "log:1e-300:1e300", "-1e300:1e300", "1:1.0000000000000004", "int:-2:2", "int:log:1:1000000000000", "0:1:0.3", "log:1:9:4"})
	odd := rapid.SampledFrom([]float64{0, 1, 2, math.NaN(), math.Inf(1), math.Inf(-1), math.MaxFloat64, -math.MaxFloat64, 5e-324})
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.SampledFrom(append(samplers, "hyperband resource_name=x r_l=4 eta=2")).Draw(t, "algorithm")
		e := experiment(t, name+" n_startup_trials=2 popsize=4", rapid.Int32Range(1, 14).Draw(t, "trials"), "x="+ranges.Draw(t, "x"), "y="+ranges.Draw(t, "y"))
		e.Spec.ParallelTrialCount = new(rapid.Int32Range(1, 5).Draw(t, "parallel"))
		if rule := rapid.SampledFrom([]string{"", "asha", "medianstop start_step=1 min_trials_required=1"}).Draw(t, "rule"); rule != "" {
			e.Spec.EarlyStopping = new(algorithm(rule))
		}
		curves := map[string][]float64{}
		o := simulate(t, e, func(v []float64) []float64 {
			if _, known := curves[fmt.Sprint(v)]; !known {
				curves[fmt.Sprint(v)] = rapid.SliceOfN(odd, 0, 3).Draw(t, "curve")
			}
			return curves[fmt.Sprint(v)]
		}, 1, func(among int) int { return rapid.IntRange(0, among-1).Draw(t, "pick") })
		if len(o.trials) > int(*e.Spec.MaxTrialCount) || distinct(o.values()) != len(o.trials) || o.widest > int(*e.Spec.ParallelTrialCount) {
			t.Fatalf("%d at once of %q", o.widest, o.values())
		}
		for _, values := range o.values() {
			if search := Read(e); search.brackets == nil && search.space.units(strings.Split(values, ",")) == nil {
				t.Fatalf("%s lies outside", values)
			}
		}
	})
}

func TestValuesAreWrittenAsScriptsReadThem(t *testing.T) {
	for text, want := range map[string]string{
		"x=log:1e-7:1e-5": "0.0000001 0.000001 0.00001", "x=int:-1:1": "-1 0 1", "x=-0.3:0.3:0.1": "-0.3 0 0.3", "x=64,8,32": "8 32 64",
		"x=1000000:1000000.001": "1000000 1000000.0005 1000000.001", `x=b, "a,c",L4:2`: "b a,c L4:2", "x=s3://a:b/c": "s3://a:b/c s3://a:b/c s3://a:b/c",
	} {
		d := Read(experiment(t, "random", 1, text)).space[0]
		if got := d.at(0) + " " + d.at(0.5) + " " + d.at(1); got != want {
			t.Errorf("%s gives %s, want %s", text, got, want)
		}
	}
	for text, want := range map[string]string{
		"x": "write NAME=", "--x=1": "no dashes", "x=2:1": "swap", "x=log:0:1": "above 0", "x=int:0.5:2": "leave out int:", "x=0:1:0": "step",
		"x=lg:1:2": "a range is", "x=log:1": "a range is", "x=1,,2": "an empty one", "x=0:inf": "not a number",
		"x=log:1e-4:1e-1:10": "larger than the range", "x=log:1e-4,1e-1": "write a range", "x=1e-4..1e-1": "write a range", "x=1..8": "write a range", "x=[1,2]": "write a range", "x=uniform(0,1)": "write a range",
	} {
		if _, err := ParseParameter(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %q", text, err, want)
		}
	}
}

func TestAValueIsFilledInOnce(t *testing.T) {
	e := experiment(t, "grid", 1, `a=${trialParameters.b}\"`, "b=7")
	object, err := Read(e).Render("", "n", "e-1", Read(e).Sample())
	if want := `${trialParameters.b}\"7`; err != nil || object.Object["spec"].(map[string]any)["args"] != want {
		t.Errorf("%v: %v, want %s", err, object, want)
	}
	e.Spec.TrialTemplate.TrialSpec, e.Spec.TrialTemplate.ConfigMap = nil, &katibv1.ConfigMapSource{ConfigMapName: "c", TemplatePath: "t"}
	object, err = Read(e).Render("apiVersion: batch/v1\nkind: Job\nspec:\n  count: ${trialParameters.b}\n  text: ${trialParameters.a}", "n", "e-1", []string{"x\nkind: Pod", "7"})
	if err != nil || fmt.Sprintf("%#v", object.Object["spec"]) != `map[string]interface {}{"count":7, "text":"x\nkind: Pod"}` {
		t.Errorf("%v: %#v", err, object)
	}
	if _, err = Read(e).Render("apiVersion: v1\nkind: Secret", "n", "e-1", []string{"x", "7"}); err == nil {
		t.Error("a Secret may be a trial")
	}
}

func TestTheClientsMisplacedListIsMovedOnce(t *testing.T) {
	parameters := []katibv1.Parameter{{FeasibleSpace: katibv1.FeasibleSpace{Distribution: `["adam", 0.5]`}}, {FeasibleSpace: katibv1.FeasibleSpace{Distribution: "normal"}}}
	if !MoveLists(parameters) || MoveLists(parameters) || !slices.Equal(parameters[0].FeasibleSpace.List, []string{"adam", "0.5"}) ||
		parameters[0].FeasibleSpace.Distribution+parameters[1].FeasibleSpace.Distribution != "normal" {
		t.Errorf("%+v", parameters)
	}
}
