package diagnose

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/trainyard-ml/trainyard/internal/observe"
	"github.com/trainyard-ml/trainyard/internal/placement"
)

// Facts is all that has been gathered about a job.
type Facts struct {
	Now time.Time
	Job Job
	// Replicas has the latest run of each. Pods that have yet to be made have none.
	Replicas []Replica
	// Earlier has the runs that the job's last restart ended.
	Earlier []Replica
	// Events are the warnings about the job, and about some of its pods that have not started.
	Events []corev1.Event
	// Room is set if the job or one of its pods waits for a node, and the installation has said why.
	Room *placement.Room
	// Took is how long the job ran, if it succeeded at once. Relatives are those that did so with the same code.
	Took      Timing
	Relatives []Timing
	// Unobserved says why replicas have no Report, and Unread what else could not be gathered.
	Unobserved string
	Unread     []Unknown
}

// Job is what a job's object says.
type Job struct {
	Kind, Name, Namespace string
	// Ended says that it has succeeded or failed.
	Ended, Succeeded bool
	// Queued says that it waits for room, and Starting that it does for anything else. Message says why, or why it failed or restarts.
	Queued, Starting bool
	Message          string
	// Interrupted says that it failed by a deadline or a timeout, which then stopped its replicas.
	Interrupted bool
	// Stalled says that it last failed or restarted for its StallTimeout.
	Stalled      bool
	StallTimeout time.Duration
	// Together says that its replicas restart as one, which shows that those of a plain Job are no independent tasks.
	Together bool
	// Local says that it runs on the user's own machine.
	Local bool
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
	// Container names the main one. Exit is how this run of it ended, where that is known.
	Container string
	Exit      *corev1.ContainerStateTerminated
	// Stopped says that it was told to end.
	Stopped bool
	// Log is the end of its log. That of a healthy replica may be left unread.
	Log []Line
	// Report is nil if the replica was not observed.
	Report *observe.Report
}

// Line is one line of a log.
type Line struct {
	At   time.Time
	Text string
}

// Timing is how long a job ran on how many workers.
type Timing struct {
	Name     string
	Workers  int
	Duration time.Duration
}

// running reports whether this run of the replica is under way.
func (r *Replica) running() bool {
	return r.Pod != nil && r.Exit == nil && !r.Stopped && r.Pod.Status.Phase == corev1.PodRunning
}

// main is the container that trains, or the one that kept it from running. It is empty once the pod is gone.
func (r *Replica) main() *corev1.Container {
	if r.Pod != nil {
		for _, container := range slices.Concat(r.Pod.Spec.Containers, r.Pod.Spec.InitContainers) {
			if container.Name == r.Container {
				return &container
			}
		}
	}
	return &corev1.Container{}
}

// either chooses the words of a fix: those for a script's flags, or those for a manifest.
func (f *Facts) either(forScript, forManifest string) string {
	if f.Job.Script {
		return forScript
	}
	return forManifest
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
