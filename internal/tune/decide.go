package tune

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"k8s.io/utils/ptr"

	katibv1 "github.com/trainyard-ml/trainyard/api/katib/v1beta1"
	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/metrics"
)

// The reasons for which an Experiment ends. They are Katib's.
const (
	GoalReached      = "ExperimentGoalReached"
	MaxTrialsReached = "ExperimentMaxTrialsReached"
	Exhausted        = "ExperimentSuggestionEndReached"
	Failure          = "ExperimentFailed"
)

const (
	// patience is how many trials may fail before any succeeds, if no count ends the search.
	patience = 20
	// mostSilent is how many of the first trials may succeed without the objective, before its name is taken to be wrong.
	mostSilent = 5
	// lastNumber leaves room for trials that were deleted. One beyond it is no work of ours, and could ask for any amount of it.
	lastNumber = 2 * MaxTrials
	// mostAtOnce makes a wide search take turns with the others.
	mostAtOnce = 32
)

// trial is what the algorithms know of one.
type trial struct {
	*katibv1.Trial
	number int
	stage  katibv1.ConditionType
	values []string
	// units is nil if its values lie outside the space.
	units []float64
	// loss is infinite for one that has given none, or has not ended.
	loss  float64
	ended bool
	// cut, if set, says why it should not have gone on.
	cut string
}

// Candidate is a trial to make.
type Candidate struct {
	Number int
	Values []string
	// Annotations are for its Trial.
	Annotations map[string]string
}

// Ending is the last condition of a Trial or an Experiment.
type Ending struct {
	Stage           katibv1.ConditionType
	Reason, Message string
}

// Plan is what to do next, in this order.
type Plan struct {
	// Stop ends trials that are under way.
	Stop map[string]Ending
	Add  []Candidate
	End  *Ending
}

// TrialName is that of an Experiment's trial, and of its job. They count from 1.
func TrialName(experiment string, number int) string { return experiment + "-" + strconv.Itoa(number) }

// NumberOf is the reverse of TrialName.
func NumberOf(name string) int {
	number, _ := strconv.Atoi(name[strings.LastIndexByte(name, '-')+1:])
	return number
}

// Sort puts trials in the order in which they were made.
func Sort(trials []*katibv1.Trial) {
	slices.SortFunc(trials, func(a, b *katibv1.Trial) int {
		return cmp.Or(NumberOf(a.Name)-NumberOf(b.Name), cmp.Compare(a.Name, b.Name))
	})
}

func (s *Search) history(trials []*katibv1.Trial) []trial {
	trials = slices.DeleteFunc(slices.Clone(trials), func(t *katibv1.Trial) bool { return NumberOf(t.Name) > lastNumber })
	history := make([]trial, len(trials))
	for i, own := range trials {
		t := trial{Trial: own, number: NumberOf(own.Name), stage: own.Status.Present().Type, ended: own.Status.Ended(), loss: math.Inf(1), values: make([]string, len(s.space))}
		for i := range min(len(t.values), len(own.Spec.ParameterAssignments)) {
			t.values[i] = own.Spec.ParameterAssignments[i].Value
		}
		if score := Score(own); counts(t.stage) && !math.IsNaN(score) {
			t.loss = sign(s.spec.Objective) * score
		}
		t.units = s.space.units(t.values)
		history[i] = t
	}
	s.stopper.judge(history, sign(s.spec.Objective))
	return history
}

// counts reports whether a trial's value may be the best.
func counts(stage katibv1.ConditionType) bool {
	return stage == katibv1.Succeeded || stage == katibv1.EarlyStopped
}

func hasFailed(stage katibv1.ConditionType) bool {
	return stage == katibv1.Failed || stage == katibv1.MetricsUnavailable
}

// Decide takes the trials as Sort leaves them. A paused search adds none.
func (s *Search) Decide(trials []*katibv1.Trial, paused bool) Plan {
	history, plan, active := s.history(trials), Plan{Stop: map[string]Ending{}}, 0
	plan.End = s.endEarly(history)
	for _, t := range history {
		switch {
		case t.ended:
			continue
		case plan.End != nil:
			plan.Stop[t.Name] = killed
		case t.cut != "":
			plan.Stop[t.Name] = Ending{katibv1.EarlyStopped, "TrialEarlyStopped", t.cut}
		}
		active++ // one that is being stopped makes room once that is written
	}
	most, exhausted := int(ptr.Deref(s.spec.MaxTrialCount, MaxTrials)), false
	room := min(int(ptr.Deref(s.spec.ParallelTrialCount, defaultParallel))-active, most-len(history), mostAtOnce)
	for ; plan.End == nil && !paused && room > 0 && !exhausted; room-- {
		next := Candidate{Number: 1}
		if len(history) > 0 {
			next.Number = history[len(history)-1].number + 1
		}
		if exhausted = next.Number > lastNumber || !s.suggest(history, &next); !exhausted {
			planned := &katibv1.Trial{}
			planned.Annotations = next.Annotations
			plan.Add, history = append(plan.Add, next), append(history, trial{Trial: planned, number: next.Number, values: next.Values, units: s.space.units(next.Values), loss: math.Inf(1)})
		}
	}
	if plan.End == nil && active+len(plan.Add) == 0 && (exhausted || len(history) >= most) {
		plan.End = endOfSearch(history, exhausted && (s.brackets == nil || !s.brackets.once))
	}
	return plan
}

// endEarly finds a goal that is met, or too many failures.
func (s *Search) endEarly(history []trial) *Ending {
	failed, silent, valued, objective := 0, 0, 0, s.spec.Objective
	for _, t := range history {
		if hasFailed(t.stage) {
			if failed++; t.stage == katibv1.MetricsUnavailable && !hasReported(t) {
				silent++
			}
		} else if score := Score(t.Trial); counts(t.stage) && !math.IsNaN(score) {
			if valued++; objective.Goal != nil && sign(objective)*score <= sign(objective)**objective.Goal {
				return &Ending{katibv1.Succeeded, GoalReached, fmt.Sprintf("%s has reached the goal of %s", t.Name, metrics.Format(*objective.Goal))}
			}
		}
	}
	if allowed := s.spec.MaxFailedTrialCount; allowed != nil && failed > 0 && failed >= int(*allowed) {
		return &Ending{katibv1.Failed, Failure, fmt.Sprintf("%d of its trials failed, which is its limit%s", failed, lastFailure(history))}
	} else if allowed == nil && valued == 0 && (s.spec.MaxTrialCount == nil && failed >= patience || silent >= mostSilent && !slices.ContainsFunc(history, hasReported)) {
		return endOfSearch(history, false)
	}
	return nil
}

func hasReported(t trial) bool {
	seen := t.Status.Observation
	return seen != nil && len(seen.Metrics) > 0 && seen.Metrics[0].Latest != unavailable
}

func endOfSearch(history []trial, exhausted bool) *Ending {
	switch {
	case !slices.ContainsFunc(history, func(t trial) bool { return counts(t.stage) && !math.IsNaN(Score(t.Trial)) }):
		return &Ending{katibv1.Failed, Failure, "no trial gave a value" + lastFailure(history)}
	case exhausted:
		return &Ending{katibv1.Succeeded, Exhausted, fmt.Sprintf("there is nothing left to try after trial %d", history[len(history)-1].number)}
	case len(history) == 1:
		return &Ending{katibv1.Succeeded, MaxTrialsReached, "its one trial has ended"}
	}
	return &Ending{katibv1.Succeeded, MaxTrialsReached, fmt.Sprintf("all %d trials have ended", len(history))}
}

func lastFailure(history []trial) string {
	for _, t := range slices.Backward(history) {
		if hasFailed(t.stage) {
			return ". " + t.Name + ": " + strings.TrimSuffix(t.Status.Present().Message, ".")
		}
	}
	return ""
}

// Reopens reports whether an Experiment that has ended has been given more trials.
func Reopens(experiment *katibv1.Experiment) bool {
	spec, status := experiment.Spec, experiment.Status
	return status.Present().Reason == MaxTrialsReached && cmp.Or(spec.ResumePolicy, "Never") != "Never" && ptr.Deref(spec.MaxTrialCount, 0) > status.Trials
}

// Paused reports whether a person has stopped an Experiment, or a Trial through it.
func Paused(annotations map[string]string) bool { return annotations[trainyard.Stopped] == "true" }

// Abandon is the plan for an Experiment that cannot go on.
func Abandon(trials []*katibv1.Trial, cause string) Plan {
	plan := Plan{Stop: map[string]Ending{}, End: &Ending{katibv1.Failed, "Invalid", cause}}
	for _, t := range trials {
		if !t.Status.Ended() {
			plan.Stop[t.Name] = killed
		}
	}
	return plan
}

var killed = Ending{katibv1.Killed, "TrialKilled", "the search has ended"}
