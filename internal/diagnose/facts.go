package diagnose

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/trainyard-ml/trainyard/internal/observe"
)

// Facts is all that has been gathered about a job.
type Facts struct {
	Now time.Time
	Job Job
	// Replicas are those of one attempt: the latest that has run. Pods that have yet to be made have none.
	Replicas []Replica
}

// Job is what a job's object says.
type Job struct {
	Kind, Name, Namespace string
	// Ended says that it has succeeded or failed.
	Ended bool
	// Script says that run made it from flags, so that a fix names those and not a manifest's fields.
	Script bool
}

// Replica is one place in a job.
type Replica struct {
	// Name is such as "worker-0", or the index in a plain Job.
	Name string
	// Role is such as "worker", "ps", "evaluator" or "launcher". It is empty in a plain Job.
	Role    string
	Attempt int
	// Pod is nil once it is gone.
	Pod *corev1.Pod
	// Report is nil if the replica was not observed.
	Report *observe.Report
}

// rank is a Python process that may train.
type rank struct {
	*observe.Process
	replica *Replica
}

// String names the process in messages.
func (r rank) String() string {
	if r.Rank == nil {
		return r.replica.Name
	}
	return fmt.Sprintf("%s (rank %d)", r.replica.Name, *r.Rank)
}

// ranks lists the observed processes, but for launchers.
func (f *Facts) ranks() (ranks []rank) {
	for i := range f.Replicas {
		replica := &f.Replicas[i]
		if replica.Report == nil {
			continue
		}
		for j := range replica.Report.Processes {
			if process := &replica.Report.Processes[j]; !process.Launcher {
				ranks = append(ranks, rank{process, replica})
			}
		}
	}
	return ranks
}
