package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	katibv1 "github.com/trainyard-ml/trainyard/api/katib/v1beta1"
	"github.com/trainyard-ml/trainyard/internal/diagnose"
	"github.com/trainyard-ml/trainyard/internal/tune"
	"github.com/trainyard-ml/trainyard/internal/workload"
)

// trialDetails is one trial in what get prints of a search. Its JSON form is a promise.
type trialDetails struct {
	tune.Result
	State   katibv1.ConditionType `json:"state"`
	Message string                `json:"message"`
}

func (a *app) getSearch(s *search, output format) error {
	summary, spec := s.Summarize(nil, time.Now()), s.Experiment().Spec
	if output.json {
		details := struct {
			workload.Summary
			Trials []trialDetails `json:"trials"`
		}{summary, []trialDetails{}}
		for _, t := range s.trials {
			details.Trials = append(details.Trials, trialDetails{tune.ResultOf(spec, t.Name, t.Spec.ParameterAssignments, t.Status.Observation), workload.TrialState(t), t.Status.Present().Message})
		}
		return a.printJSON(details)
	}
	rows := slices.DeleteFunc(describeSummary(summary), func(row []string) bool { return row[0] == "Attempt:" })
	rows = append(rows, []string{"Search:", fmt.Sprintf("%s %s with %s", spec.Objective.Type, spec.Objective.ObjectiveMetricName, spec.Algorithm.AlgorithmName)})
	for _, setting := range spec.Algorithm.AlgorithmSettings {
		if setting.Name == tune.SeedSetting {
			rows = append(rows, []string{"Seed:", setting.Value})
		}
	}
	if best := tune.Best(s.trials); best != nil {
		rows = append(rows, []string{"Best:", describeTrial(best)}, []string{"Repeat:", a.repeatCommand(s, best)})
	}
	if err := a.printTable(rows); err != nil || len(s.trials) == 0 {
		return err
	}
	a.printf("\n")
	return a.printTable(boardOf(tune.Rank(s.trials), true))
}

// searchExplanation is that of the trial that tells most. Its JSON form is a promise.
type searchExplanation struct {
	explanation
	Trial string `json:"trial,omitempty"`
}

// explainSearch explains the latest trial that went wrong, or else one under way, or the best: all run the same code.
func (a *app) explainSearch(ctx context.Context, s *search) (_ searchExplanation, headline string, _ error) {
	summary := s.Summarize(nil, time.Now())
	result := searchExplanation{explanation: explanation{Name: s.GetName(), Namespace: s.GetNamespace(), Kind: summary.Kind, State: summary.State, Diagnosis: diagnose.Diagnosis{Findings: []diagnose.Finding{}, Unknown: []diagnose.Unknown{}}}}
	headline, chosen := describeState(s.String(), string(summary.State), summary.Message), tune.Best(s.trials)
	for _, stages := range [][]katibv1.ConditionType{{katibv1.Created, katibv1.Running}, {katibv1.Failed, katibv1.MetricsUnavailable}} {
		for _, t := range s.trials {
			if slices.Contains(stages, t.Status.Present().Type) {
				chosen = t
			}
		}
	}
	if chosen != nil {
		result.Trial, headline = chosen.Name, headline+"\n\n"+describeState("Trial "+chosen.Name, string(workload.TrialState(chosen)), chosen.Status.Present().Message)
		if found, err := a.jobOfTrial(ctx, chosen); err == nil && workload.OfTrial(chosen).IsRun() {
			headline += "\nSee its steps with: " + a.suggest("why", workload.OfTrial(chosen))
		} else if err == nil {
			own, _, err := a.explain(ctx, found, true)
			result.Diagnosis = own.Diagnosis
			return result, headline, err
		}
	}
	return result, headline, nil
}

func (a *app) whySearch(ctx context.Context, s *search, output format) error {
	result, headline, err := a.explainSearch(ctx, s)
	if err != nil {
		return err
	} else if output.json {
		return a.printJSON(result)
	}
	a.printf("%s\n", headline)
	a.printDiagnosis(result.Diagnosis)
	return nil
}
