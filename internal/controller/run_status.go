package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ml/trainyard/api/trainyard/v1alpha1"
	"github.com/trainyard-ml/trainyard/internal/pipeline"
	"github.com/trainyard-ml/trainyard/internal/store"
	"github.com/trainyard-ml/trainyard/internal/wording"
)

const (
	// statusPace spaces the writes that only change counts. Each one carries the whole pipeline.
	statusPace   = time.Second
	longestCause = 4000
)

func (p *pass) status() v1alpha1.PipelineRunStatus {
	status := pipeline.Status(p.pipeline, p.journal.Steps, p.run.Spec.Suspend)
	if old := p.run.Status; old.State == v1alpha1.RunRunning && status.State == v1alpha1.RunStarting {
		status.State = old.State // between two steps
	}
	return status
}

// reportObstacle says in the status why a run does not move, or fails it if it never will.
func (p *pass) reportObstacle(ctx context.Context, obstacle error) error {
	status := *p.run.Status.DeepCopy()
	status.State, status.Reason, status.Message = cmp.Or(status.State, v1alpha1.RunStarting), "Blocked", wording.Shorten(obstacle.Error(), longestCause)
	if _, invalid := errors.AsType[invalidError](obstacle); invalid || errors.Is(obstacle, store.ErrInvalid) || errors.Is(obstacle, store.ErrNotFound) {
		status.State, status.Reason, status.FinishedAt, status.Resumes = v1alpha1.RunFailed, "Invalid", new(metav1.Now()), p.run.Spec.Resumes
		obstacle = nil
	}
	return cmp.Or(p.writeStatus(ctx, status), obstacle)
}

func (p *pass) writeStatus(ctx context.Context, status v1alpha1.PipelineRunStatus) error {
	old := p.run.Status
	outcome := map[v1alpha1.RunState]metav1.ConditionStatus{v1alpha1.RunSucceeded: metav1.ConditionTrue, v1alpha1.RunFailed: metav1.ConditionFalse}[status.State]
	status.Conditions = old.DeepCopy().Conditions
	meta.SetStatusCondition(&status.Conditions, metav1.Condition{
		Type: "Succeeded", Status: cmp.Or(outcome, metav1.ConditionUnknown), Reason: cmp.Or(status.Reason, string(status.State)), Message: status.Message,
	})
	if equality.Semantic.DeepEqual(old, status) {
		return nil
	}
	if p.liveRun != nil {
		if due := p.statusAt.Add(statusPace); status.State == old.State && status.Resumes == old.Resumes && time.Now().Before(due) {
			p.wakeBy(due)
			return nil
		}
		p.statusAt = time.Now()
	}
	p.run.Status = status
	if err := p.client.Status().Update(ctx, p.run); err != nil {
		return staleIfChanged(err)
	}
	switch status.State {
	case v1alpha1.RunFailed:
		p.events.Event(p.run, corev1.EventTypeWarning, "RunFailed", status.Message)
	case v1alpha1.RunSucceeded:
		p.events.Event(p.run, corev1.EventTypeNormal, "RunSucceeded", fmt.Sprintf("%d steps succeeded, %d of them from the cache.", status.Steps.Succeeded, status.Steps.Cached))
	}
	return nil
}

// expire deletes a run whose time to live is over. Its logs and outputs stay.
func (p *pass) expire(ctx context.Context) error {
	at := p.run.Status.ExpiresAt
	if at == nil {
		return nil
	} else if time.Now().Before(at.Time) {
		p.wakeBy(at.Time)
		return nil
	}
	unchanged := client.Preconditions{UID: &p.run.UID, ResourceVersion: &p.run.ResourceVersion}
	return staleIfChanged(p.client.Delete(ctx, p.run, unchanged, client.PropagationPolicy(metav1.DeletePropagationBackground)))
}
