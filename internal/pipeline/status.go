package pipeline

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trainyard-ml/trainyard/api/trainyard/v1alpha1"
)

// Status sums up a run's steps, but for its conditions.
func Status(p *Pipeline, steps Steps, suspended bool) v1alpha1.PipelineRunStatus {
	run := steps[""]
	status := v1alpha1.PipelineRunStatus{Resumes: int32(run.Resumes), Steps: steps.Count(), StartedAt: stamp(run.StartedAt), FinishedAt: stamp(run.FinishedAt)}
	if run.State.Final() {
		keep := p.KeepSucceeded
		if status.State = v1alpha1.RunSucceeded; run.State != Succeeded {
			status.State, status.Reason, status.Message, keep = v1alpha1.RunFailed, "StepFailed", run.Message, p.KeepFailed
		}
		if run.State != Succeeded && run.Halt == Terminated {
			status.Reason = "Terminated"
		} else if run.State != Succeeded && run.Halt != "" {
			status.Reason = "Halted"
		}
		if keep != nil {
			status.ExpiresAt = stamp(run.FinishedAt.Add(*keep))
		}
		return status
	}
	count := map[State]int32{}
	var waiting Step
	for _, step := range steps {
		if !step.Active() {
			continue
		}
		if count[step.State]++; step.Message != "" && (waiting.Name == "" || step.Order < waiting.Order) {
			waiting = step
		}
	}
	switch {
	case suspended:
		status.State = v1alpha1.RunSuspended
	case count[Queued] == status.Steps.Active && waiting.Name != "":
		status.State = v1alpha1.RunQueued
	case count[Running] > 0 || status.Steps.Succeeded+status.Steps.Failed > 0:
		status.State = v1alpha1.RunRunning
	default:
		status.State = v1alpha1.RunStarting
	}
	if waiting.Name != "" && !suspended {
		status.Reason, status.Message = "Step"+string(waiting.State), fmt.Sprintf("step %s: %s", ShortName(waiting.Name), waiting.Message)
	}
	return status
}

// stamp has the precision that the API keeps.
func stamp(at time.Time) *metav1.Time {
	if at.IsZero() {
		return nil
	}
	return new(metav1.NewTime(at.Truncate(time.Second)))
}
