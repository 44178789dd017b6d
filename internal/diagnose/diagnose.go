// Package diagnose says what is wrong with a job. Each rule is a pure function
// of gathered facts, in a file of its own; docs/troubleshooting.md lists them.
package diagnose

import "slices"

// Severity says how bad a finding is.
type Severity string

// The severities.
const (
	// Error has failed the job, or keeps it from going on.
	Error Severity = "error"
	// Warning lets it run, but wrongly or wastefully.
	Warning Severity = "warning"
	// Info is no fault, as when a job waits its turn.
	Info Severity = "info"
)

// Finding is something wrong with a job. Its JSON form is a promise.
type Finding struct {
	ID       string   `json:"id"`
	Severity Severity `json:"severity"`
	// Message says what happened, in a sentence or two. Evidence may have several lines.
	Message  string `json:"message"`
	Evidence string `json:"evidence"`
	Fix      string `json:"fix"`
}

// Unknown is a question that the facts leave open.
type Unknown struct {
	// IDs are those of the findings that could be neither made nor ruled out.
	IDs    []string `json:"ids"`
	Reason string   `json:"reason"`
}

// Diagnosis is all that can be said of a job.
type Diagnosis struct {
	Findings []Finding `json:"findings"`
	Unknown  []Unknown `json:"unknown"`
}

func found(finding Finding) Diagnosis { return Diagnosis{Findings: []Finding{finding}} }

func unknown(id, reason string) Diagnosis {
	return Diagnosis{Unknown: []Unknown{{IDs: []string{id}, Reason: reason}}}
}

// rules are in the order in which findings are shown.
var rules = []func(*Facts) Diagnosis{
	unschedulable,
	imagePull,
	failed,
	stuck,
	setback,
	workersNotSynchronised,
	dataNotSharded,
	lossNotFinite,
	lossInLog,
	gpuIdle,
	cpuThrottled,
	slowerWithMoreWorkers,
	unobserved,
}

// Diagnose applies every rule.
func Diagnose(facts *Facts) Diagnosis {
	all := Diagnosis{Findings: []Finding{}, Unknown: []Unknown{}}
	for _, rule := range rules {
		result := rule(facts)
		for _, finding := range result.Findings {
			// Two rules may come to one finding by different ways.
			if !slices.ContainsFunc(all.Findings, func(have Finding) bool { return have.ID == finding.ID }) {
				all.Findings = append(all.Findings, finding)
			}
		}
		all.Unknown = append(all.Unknown, result.Unknown...)
	}
	if len(all.Findings) == 0 {
		all.Findings = append(all.Findings, cannotStart(facts).Findings...)
	}
	all.Unknown = append(all.Unknown, facts.Unread...)
	return all
}
