package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/trainyard-ml/trainyard/internal/diagnose"
	"github.com/trainyard-ml/trainyard/internal/pipeline"
	"github.com/trainyard-ml/trainyard/internal/workload"
)

// maxExplained is how many steps are looked at: first those that failed, then those under way, then the jobs that succeeded.
const maxExplained = 10

// stepExplanation is the diagnosis of one step.
type stepExplanation struct {
	step pipeline.Step
	diagnose.Diagnosis
}

// stepFinding and stepUnknown say which step they are about. Their JSON forms are a promise.
type stepFinding struct {
	diagnose.Finding
	Step string `json:"step"`
}

type stepUnknown struct {
	diagnose.Unknown
	Step string `json:"step"`
}

func (a *app) explainSteps(ctx context.Context, s *selection, thorough bool) (explained []stepExplanation) {
	urgency := func(step pipeline.Step) int {
		return slices.Index([]bool{
			step.Name == s.name, step.State == pipeline.Failed && step.Culprit == "", step.Active() && step.Message != "", step.Active(),
			step.Kind == pipeline.JobStep && step.Object != nil,
		}, true)
	}
	steps := slices.DeleteFunc(s.within(), func(step pipeline.Step) bool { return urgency(step) < 0 || step.IsGroup() && urgency(step) != 1 })
	slices.SortStableFunc(steps, func(a, b pipeline.Step) int { return urgency(a) - urgency(b) })
	var pods []*corev1.Pod
	if s.live != nil && len(steps) > 0 {
		pods, _ = s.live.Pods(ctx, a.target.Client) // the stored logs still tell much
	}
	sources := a.sources()
	sources.Thorough = thorough
	for _, step := range steps[:min(len(steps), maxExplained)] {
		each := stepExplanation{step: step}
		if step.Kind == pipeline.JobStep && step.Object != nil {
			job, _, _ := a.explain(ctx, a.jobOf(ctx, s.latest(), *step.Object), thorough)
			each.Diagnosis = job.Diagnosis
		} else if step.Kind == pipeline.PodStep && (step.Object != nil || step.Active()) {
			each.Diagnosis = diagnose.Diagnose(sources.GatherStep(ctx, s.latest(), step, pods))
		}
		if step.State == pipeline.Failed && !slices.ContainsFunc(each.Findings, func(finding diagnose.Finding) bool { return finding.Severity == diagnose.Error }) {
			each.Findings = append(each.Findings, diagnose.StepFailed(step.Message))
		}
		explained = append(explained, each)
	}
	return explained
}

func (a *app) whyRun(ctx context.Context, s *selection, output format) error {
	result := struct {
		explanation
		Step     string        `json:"step,omitempty"`
		Findings []stepFinding `json:"findings"`
		Unknown  []stepUnknown `json:"unknown"`
	}{explanation{Name: s.latest().Name, Namespace: s.latest().Namespace}, s.name, []stepFinding{}, []stepUnknown{}}
	headline := result.Name + " was deleted; this is what its stored steps show."
	if s.live != nil {
		summary := s.live.Summarize(nil, time.Now())
		result.Kind, result.State, headline = summary.Kind, summary.State, describeState(s.live.String(), string(summary.State), summary.Message)
	}
	if step := s.step(); s.name != "" {
		result.State, headline = workload.State(step.State), describeStep(s, step)
	}
	explained := a.explainSteps(ctx, s, true)
	if err := ctx.Err(); err != nil {
		return err
	}
	for _, each := range explained {
		for _, finding := range each.Findings {
			result.Findings = append(result.Findings, stepFinding{finding, each.step.Name})
		}
		for _, open := range each.Unknown {
			result.Unknown = append(result.Unknown, stepUnknown{open, each.step.Name})
		}
	}
	if output.json {
		return a.printJSON(result)
	}
	a.printf("%s\n", headline)
	for _, each := range explained {
		if each.step.Name != s.name {
			a.printf("\n%s\n", describeStep(s, each.step))
		}
		a.printDiagnosis(each.Diagnosis)
	}
	if len(explained) == 0 {
		a.printDiagnosis(diagnose.Diagnosis{})
	}
	return nil
}

func describeStep(s *selection, step pipeline.Step) string {
	text := describeState("Step "+pipeline.ShortName(s.reference(step)), string(step.State), step.Message)
	if step.CachedFrom != "" {
		return fmt.Sprintf("%s: its result is cached from %s", text, step.CachedFrom)
	} else if step.Uncached != "" && step.Name == s.name {
		return fmt.Sprintf("%s\nIt is not cached, as %s.", text, step.Uncached)
	}
	return text
}
