package web

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	katibv1 "github.com/trainyard-ml/trainyard/api/katib/v1beta1"
	"github.com/trainyard-ml/trainyard/internal/framework"
	"github.com/trainyard-ml/trainyard/internal/tune"
	"github.com/trainyard-ml/trainyard/internal/wording"
	"github.com/trainyard-ml/trainyard/internal/workload"
)

func tuningRoutes(s *server) {
	s.api("GET /searches", func(x *request) (any, error) {
		return listRows(x, framework.ListOf(katibv1.ExperimentKind), nil, x.searchRow)
	})
	s.api("GET /searches/{namespace}/{name}", (*request).showSearch)
}

type searchRow struct {
	workload.Summary
	Objective  katibv1.Objective   `json:"objective"`
	Algorithm  string              `json:"algorithm"`
	Parameters []katibv1.Parameter `json:"parameters"`
	MaxTrials  *int32              `json:"maxTrials"`
}

func (x *request) searchRow(object *unstructured.Unstructured) searchRow {
	w := workload.Workload{Unstructured: object}
	spec := w.Experiment().Spec
	return searchRow{maskedSummary(w, nil, x.now()), spec.Objective, spec.Algorithm.AlgorithmName, spec.Parameters, spec.MaxTrialCount}
}

type trialRow struct {
	tune.Result
	// Number and Rank count from 1, in the order of their making and from the best.
	Number  int                   `json:"number"`
	Rank    int                   `json:"rank"`
	State   katibv1.ConditionType `json:"state"`
	Message string                `json:"message"`
	// Counts says that it has ended with a value, and so could be the best.
	Counts bool `json:"counts"`
	// Kind is that of its job, once it has had one.
	Kind       string       `json:"kind,omitempty"`
	StartedAt  metav1.Time  `json:"startedAt"`
	FinishedAt *metav1.Time `json:"finishedAt"`
}

func (x *request) showSearch() (any, error) {
	const longestMessage = 300
	w := workload.Workload{Unstructured: objectOfKind(katibv1.ExperimentKind)}
	if err := x.readObject("search", x.PathValue("name"), w.Unstructured); err != nil {
		return nil, err
	}
	trials, err := w.Trials(x.ctx, x.Target.Client)
	if err != nil {
		return nil, err
	}
	spec, ranked, rows := w.Experiment().Spec, tune.Rank(trials), []trialRow{}
	for i, t := range trials {
		row := trialRow{
			Result: tune.ResultOf(spec, t.Name, t.Spec.ParameterAssignments, t.Status.Observation), Number: i + 1, Rank: slices.Index(ranked, t) + 1,
			State: workload.TrialState(t), Message: wording.Shorten(t.Status.Present().Message, longestMessage), Counts: tune.Best(trials[i:i+1]) != nil,
			StartedAt: t.CreationTimestamp, FinishedAt: t.Status.CompletionTime,
		}
		if t.Status.JobUID != "" {
			row.Kind = workload.OfTrial(t).GetKind()
		}
		rows = append(rows, row)
	}
	answer := map[string]any{"summary": x.searchRow(w.Unstructured), "metrics": tune.MetricNames(spec.Objective), "trials": rows}
	if best := tune.Best(trials); best != nil {
		if own, whole := workload.OfTrial(best).Origin(), w.Origin(); own != nil && whole != nil && !slices.Equal(own.Command, whole.Command) {
			answer["repeat"] = workload.Masked(own.Command)
		}
	}
	return answer, nil
}
