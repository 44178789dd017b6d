package tune

import (
	"math"
	"slices"
	"strconv"

	katibv1 "github.com/trainyard-ml/trainyard/api/katib/v1beta1"
	"github.com/trainyard-ml/trainyard/internal/metrics"
)

// unavailable is Katib's word for a metric that has no value.
const unavailable = "unavailable"

// MetricNames lists the objective's, and then the additional ones.
func MetricNames(objective katibv1.Objective) []string {
	return append([]string{objective.ObjectiveMetricName}, slices.DeleteFunc(slices.Clone(objective.AdditionalMetricNames), func(name string) bool {
		return name == objective.ObjectiveMetricName
	})...)
}

// sign turns the objective's values into losses, of which the lowest is best.
func sign(objective katibv1.Objective) float64 {
	if objective.Type == "maximize" {
		return -1
	}
	return 1
}

// Observe sums a trial's series up. Of several that answer to a name, the first counts.
func Observe(spec katibv1.TrialSpec, all []metrics.Series) (observation *katibv1.Observation, marks []katibv1.Mark) {
	observation = &katibv1.Observation{}
	for i, name := range MetricNames(spec.Objective) {
		metric := katibv1.Metric{Name: name, Min: unavailable, Max: unavailable, Latest: unavailable}
		if found := metrics.Find(all, name); len(found) > 0 {
			sum := found[0].Summarize()
			if metric.Min, metric.Max, metric.Latest = metrics.Format(sum.Min), metrics.Format(sum.Max), metrics.Format(sum.Last); i == 0 {
				marks = marksOf(found[0].Points, spec.Milestones, sign(spec.Objective))
			}
		}
		observation.Metrics = append(observation.Metrics, metric)
	}
	return observation, marks
}

func marksOf(points []metrics.Point, milestones []int32, sign float64) (marks []katibv1.Mark) {
	best, sum, finite := math.Inf(1), 0.0, 0.0
	for i, point := range points {
		if len(marks) == len(milestones) {
			break
		} else if metrics.IsFinite(point.Value) {
			best, sum, finite = min(best, sign*point.Value), sum+point.Value, finite+1
		}
		if int32(i+1) != milestones[len(marks)] {
			continue
		}
		if metrics.IsFinite(point.Value) {
			marks = append(marks, katibv1.Mark{Best: metrics.Format(sign * best), Mean: metrics.Format(sum / finite)})
		} else {
			marks = append(marks, katibv1.Mark{Best: "NaN", Mean: "NaN"})
		}
	}
	return marks
}

// Value is the one that counts of a metric. It is NaN if that is not finite, or there is none.
func Value(objective katibv1.Objective, observation *katibv1.Observation, name string) float64 {
	strategy := map[string]string{"maximize": "max", "minimize": "min"}[objective.Type]
	if i := slices.IndexFunc(objective.MetricStrategies, func(own katibv1.Setting) bool { return own.Name == name }); i >= 0 {
		strategy = objective.MetricStrategies[i].Value
	}
	for i := 0; observation != nil && i < len(observation.Metrics); i++ {
		if metric := observation.Metrics[i]; metric.Name == name {
			return finiteOrNaN(map[string]string{"min": metric.Min, "max": metric.Max, "latest": metric.Latest}[strategy])
		}
	}
	return math.NaN()
}

// Score is the Value of a trial's objective.
func Score(trial *katibv1.Trial) float64 {
	return Value(trial.Spec.Objective, trial.Status.Observation, trial.Spec.Objective.ObjectiveMetricName)
}

func finiteOrNaN(text string) float64 {
	if value, err := strconv.ParseFloat(text, 64); err == nil && metrics.IsFinite(value) {
		return value
	}
	return math.NaN()
}
