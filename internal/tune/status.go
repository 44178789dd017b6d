package tune

import (
	"cmp"
	"encoding/json"
	"math"
	"slices"

	katibv1 "github.com/trainyard-ml/trainyard/api/katib/v1beta1"
	"github.com/trainyard-ml/trainyard/internal/metrics"
)

// Rank orders trials from the best. Those that succeeded come first, as only they have finished their outputs, and those without a value last.
func Rank(trials []*katibv1.Trial) []*katibv1.Trial {
	type entry struct {
		*katibv1.Trial
		class int
		loss  float64
	}
	entries := make([]entry, len(trials))
	for i, t := range trials {
		e := entry{t, -slices.Index([]katibv1.ConditionType{katibv1.Running, katibv1.EarlyStopped, katibv1.Succeeded}, t.Status.Present().Type), sign(t.Spec.Objective) * Score(t)}
		if math.IsNaN(e.loss) {
			e.class = 2
		}
		entries[i] = e
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return cmp.Or(a.class-b.class, cmp.Compare(a.loss, b.loss)) })
	ranked := make([]*katibv1.Trial, len(trials))
	for i, e := range entries {
		ranked[i] = e.Trial
	}
	return ranked
}

// Best returns nil while no trial has ended with a value.
func Best(trials []*katibv1.Trial) *katibv1.Trial {
	if ranked := Rank(trials); len(ranked) > 0 && counts(ranked[0].Status.Present().Type) && !math.IsNaN(Score(ranked[0])) {
		return ranked[0]
	}
	return nil
}

// Status sums the trials up.
func Status(course katibv1.Course, trials []*katibv1.Trial) katibv1.ExperimentStatus {
	s := katibv1.ExperimentStatus{Course: course, Trials: int32(len(trials))}
	for _, t := range trials {
		list, count := &s.PendingTrialList, &s.TrialsPending
		switch t.Status.Present().Type {
		case katibv1.Running:
			list, count = &s.RunningTrialList, &s.TrialsRunning
		case katibv1.Succeeded:
			list, count = &s.SucceededTrialList, &s.TrialsSucceeded
		case katibv1.Failed:
			list, count = &s.FailedTrialList, &s.TrialsFailed
		case katibv1.Killed:
			list, count = &s.KilledTrialList, &s.TrialsKilled
		case katibv1.EarlyStopped:
			list, count = &s.EarlyStoppedTrialList, &s.TrialsEarlyStopped
		case katibv1.MetricsUnavailable:
			list, count = &s.MetricsUnavailableTrialList, &s.TrialMetricsUnavailable
		}
		*list, *count = append(*list, t.Name), *count+1
	}
	if best := Best(trials); best != nil {
		s.CurrentOptimalTrial = katibv1.OptimalTrial{BestTrialName: best.Name, ParameterAssignments: best.Spec.ParameterAssignments, Observation: *best.Status.Observation}
	}
	return s
}

// Result is a trial as the commands show it. Its JSON form is a promise.
type Result struct {
	Trial string `json:"trial"`
	// Parameters holds numbers, but for the categorical ones.
	Parameters map[string]any `json:"parameters"`
	// Value is the objective's, and Metrics has all that the Experiment names. One that is missing or not finite is null.
	Value   json.RawMessage            `json:"value"`
	Metrics map[string]json.RawMessage `json:"metrics"`
}

// ResultOf describes one of an Experiment's trials.
func ResultOf(spec katibv1.ExperimentSpec, name string, assignments []katibv1.Setting, observation *katibv1.Observation) Result {
	result := Result{Trial: name, Parameters: map[string]any{}, Metrics: map[string]json.RawMessage{}}
	for _, own := range assignments {
		isText := slices.ContainsFunc(spec.Parameters, func(p katibv1.Parameter) bool { return p.Name == own.Name && p.ParameterType == "categorical" })
		if value, numeric := Number(own.Value); numeric && !isText {
			result.Parameters[own.Name] = metrics.JSONNumber(value)
		} else {
			result.Parameters[own.Name] = own.Value
		}
	}
	for _, metric := range MetricNames(spec.Objective) {
		result.Metrics[metric] = metrics.JSONNumber(Value(spec.Objective, observation, metric))
	}
	result.Value = result.Metrics[spec.Objective.ObjectiveMetricName]
	return result
}

// Waiting returns the reason and the message of an Experiment under way. Unless a trial is at work, they say what one waits for.
func Waiting(trials []*katibv1.Trial) (reason, message string) {
	reason = "ExperimentRunning"
	for _, t := range slices.Backward(trials) {
		switch present := t.Status.Present(); {
		case t.Status.Ended():
		case present.Message == "":
			return "ExperimentRunning", ""
		default:
			reason, message = present.Reason, t.Name+": "+present.Message
		}
	}
	return reason, message
}
