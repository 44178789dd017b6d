package diagnose

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/trainyard-ml/trainyard/internal/observe"
)

const (
	// shortestRun, in seconds, outlasts the imports that begin a run.
	shortestRun = 15
	usualPeriod = 0.1
	// A process that just fills its limit is stopped often, but only for moments, and loses nothing.
	throttledShare, heldShare = 0.5, 0.25
	// fullShare of the limit counts as meeting it. The periods in which the pod's equal limit was met first are not counted for a container.
	fullShare = 0.8
)

func throttled(cpu *observe.CPU) bool {
	if cpu.Limit <= 0 || runSeconds(cpu) < shortestRun {
		return false
	}
	atLimit := float64(cpu.Throttled) >= throttledShare*float64(cpu.Periods) || usedShare(cpu) >= fullShare
	// The time held back is a sum over cores, so a wide job gathers much of it in moments.
	return atLimit && cpu.ThrottledSeconds >= heldShare*runSeconds(cpu)*max(cpu.Limit, 1)
}

// runSeconds is the length of the periods in which a container ran.
func runSeconds(cpu *observe.CPU) float64 {
	return float64(cpu.Periods) * cmp.Or(cpu.Period, usualPeriod)
}

func usedShare(cpu *observe.CPU) float64 { return min(cpu.Seconds/(cpu.Limit*runSeconds(cpu)), 1) }

func cpuThrottled(f *Facts) Diagnosis {
	var names []string
	var worst *Replica
	for i := range f.Replicas {
		if r := &f.Replicas[i]; r.Report != nil && r.Report.CPU != nil && throttled(r.Report.CPU) {
			if names = append(names, r.title()); worst == nil || r.Report.CPU.ThrottledSeconds > worst.Report.CPU.ThrottledSeconds {
				worst = r
			}
		}
	}
	// On one machine nothing enforces a CPU limit.
	unmeasured := func(r Replica) bool {
		return r.Report != nil && r.Report.CPU == nil && !r.main().Resources.Limits.Cpu().IsZero()
	}
	if worst == nil && !f.Job.Local && slices.ContainsFunc(f.Replicas, unmeasured) {
		return unknown("cpu-throttled", "The container's runtime does not show how often it meets its CPU limit.")
	} else if worst == nil {
		return Diagnosis{}
	}
	cpu, threads := worst.Report.CPU, 0
	for _, process := range worst.Report.Processes {
		threads += process.Threads
	}
	wanted := max(math.Ceil(2*cpu.Limit), 1)
	finding := Finding{
		ID: "cpu-throttled", Severity: Warning, Message: fmt.Sprintf("%s %s slowed by a CPU limit of %.3g.", list(names), verb(len(names), "is", "are"), cpu.Limit),
		Evidence: fmt.Sprintf("%s got %s of CPU time, which is %.0f%% of its limit, and its threads were held back for %s in total.",
			worst.title(), seconds(cpu.Seconds), 100*usedShare(cpu), seconds(cpu.ThrottledSeconds)),
		Fix: f.either(fmt.Sprintf("That limit is the default of the namespace's LimitRange; have it raised, say to %g", wanted), fmt.Sprintf("Raise resources.limits.cpu, say to %g, or keep only the request", wanted)),
	}
	if cores := int(math.Ceil(cpu.Limit)); threads > cores {
		finding.Evidence += fmt.Sprintf(" It computes with %d threads.", threads)
		finding.Fix += fmt.Sprintf("; or set OMP_NUM_THREADS=%d", cores)
	}
	finding.Fix += "."
	return found(finding)
}
