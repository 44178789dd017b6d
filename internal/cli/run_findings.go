package cli

import (
	"context"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ml/trainyard/internal/diagnose"
	"github.com/trainyard-ml/trainyard/internal/evidence"
	"github.com/trainyard-ml/trainyard/internal/workload"
)

// diagnosisPatience bounds one look at a job, so that a store that is down cannot hold up run.
const diagnosisPatience = 15 * time.Second

// faultsOf looks at a job as it is now. It is an extra, so an error yields no findings.
func (a *app) faultsOf(ctx context.Context, w workload.Workload) (findings []diagnose.Finding, ended bool) {
	ctx, cancel := context.WithTimeout(ctx, diagnosisPatience)
	defer cancel()
	current := workload.Workload{Unstructured: w.DeepCopy()}
	if err := a.target.Client.Get(ctx, client.ObjectKeyFromObject(w), current.Unstructured); err != nil || current.GetUID() != w.GetUID() {
		return nil, false
	}
	pods, err := current.Pods(ctx, a.target.Client)
	if err != nil {
		return nil, false
	}
	facts := a.sources().Gather(ctx, current, pods)
	return faults(diagnose.Diagnose(facts).Findings), facts.Job.Ended
}

// faults leaves out the ordinary waits.
func faults(findings []diagnose.Finding) []diagnose.Finding {
	return slices.DeleteFunc(findings, func(finding diagnose.Finding) bool { return finding.Severity == diagnose.Info })
}

// tellFindings says each finding once, as it comes up, until the returned function is called.
func (a *app) tellFindings(ctx context.Context, w workload.Workload, scope string) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		for began, told := time.Now(), map[string]bool{}; ; {
			select {
			case <-ctx.Done():
				return
			case <-time.After(evidence.Pace(time.Since(began))):
			}
			findings, ended := a.faultsOf(ctx, w)
			for _, finding := range findings {
				if !ended && !told[finding.ID] && ctx.Err() == nil {
					told[finding.ID] = true
					a.sayf("%s%s: %s: %s\n%s\n  Evidence: %s", scope, finding.Severity, finding.ID, finding.Message, indent("  ", "Fix: "+finding.Fix), a.suggest("why", w))
				}
			}
		}
	}()
	return func() { cancel(); <-done }
}

// concludeFindings says them in full, as what was said on the way has scrolled off.
func (a *app) concludeFindings(ctx context.Context, w workload.Workload) {
	findings, _ := a.faultsOf(ctx, w)
	for _, finding := range findings {
		a.say("\n" + describeFinding(finding))
	}
	if len(findings) > 0 {
		a.say("")
	}
}
