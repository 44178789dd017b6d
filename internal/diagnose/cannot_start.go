package diagnose

import (
	"fmt"

	"github.com/trainyard-ml/trainyard/internal/job"
)

// cannotStart passes on an obstacle that no rule knows, so that a job which is stuck never has no finding.
func cannotStart(f *Facts) Diagnosis {
	if f.Job.Ended {
		return Diagnosis{}
	}
	const fix = "Create or correct what that names. It is tried again by itself; after a change to the job, submit it again."
	for _, r := range f.Replicas {
		if r.Pod == nil || r.Stopped {
			continue
		}
		if obstacle := job.ObstacleOf(r.Pod); obstacle != nil {
			finding := Finding{ID: "cannot-start", Severity: Error, Message: fmt.Sprintf("%s cannot start (%s).", r.title(), obstacle.Reason), Evidence: quoteEnds(obstacle.Message), Fix: fix}
			if f.Now.Sub(r.Pod.CreationTimestamp.Time) < SettlingTime {
				finding.Severity = Info
			}
			return found(finding)
		}
	}
	if f.Job.Starting && f.Job.Message != "" && len(f.Replicas) == 0 {
		return found(Finding{ID: "cannot-start", Severity: Error, Message: "The job has no pods.", Evidence: quoteEnds(f.Job.Message), Fix: fix})
	}
	return Diagnosis{}
}
