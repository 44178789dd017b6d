// Package trainyard names the annotations that Trainyard adds to Kubeflow's
// kinds. They are annotations so that a manifest stays valid upstream.
package trainyard

// Prefix starts the name of every annotation and label of Trainyard's.
const Prefix = "trainyard.dev/"

// Annotations that users put on a job.
const (
	// RetryExitCodes lists the exit codes after which a replica whose restart
	// policy is ExitCode gets a new pod, such as "1,128-255". The default is
	// "128-255".
	RetryExitCodes = Prefix + "retry-exit-codes"

	// SidecarGrace is how long a replica's other containers may run on after its
	// main container has succeeded, before the replica counts as succeeded.
	SidecarGrace = Prefix + "sidecar-grace"

	// SurvivorGrace is how long pods may run on after their job has ended, before
	// they are stopped with their logs kept. An explicit cleanPodPolicy overrules it.
	SurvivorGrace = Prefix + "survivor-grace"

	// WaitForEvaluator, when "true", keeps a TFJob from succeeding until its
	// evaluators have.
	WaitForEvaluator = Prefix + "wait-for-evaluator"
)

// Annotations that Trainyard writes.
const (
	// Attempt, on a pod, is the job's attempt number when the pod was made. It
	// starts at 0 and rises whenever failed pods are replaced or the job resumes.
	Attempt = Prefix + "attempt"

	// Replicas, on a pod, is the number of pods in its job.
	Replicas = Prefix + "replicas"

	// Ledger, on a job, holds the controller's durable counts. Its format is private.
	Ledger = Prefix + "ledger"

	// Submission, on a job and its pods in local mode, names the private record of
	// the folder and environment that the job was submitted from.
	Submission = Prefix + "submission"
)
