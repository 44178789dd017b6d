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

	// WaitForAll, when "true", keeps a job from succeeding until all its workers
	// have, and not only the one that leads.
	WaitForAll = Prefix + "wait-for-all"

	// WaitForRunning, when "true", keeps an elastic PyTorchJob without a Master from succeeding
	// until worker 0 has and no other runs. If worker 0's pod is lost, all are replaced.
	WaitForRunning = Prefix + "wait-for-running"

	// RestartGroup, when "true", replaces all of a job's pods once one has failed,
	// and counts that as one retry.
	RestartGroup = Prefix + "restart-group"

	// Preemptible, when "true", lets the queue stop a job for one of higher priority.
	Preemptible = Prefix + "preemptible"

	// StartTimeout is how long a pod may fail to start before its job gives its
	// room back and waits again. "0" means for ever.
	StartTimeout = Prefix + "start-timeout"

	// StallTimeout is how long all of a job's replicas may be silent before it is restarted.
	StallTimeout = Prefix + "stall-timeout"

	// Checkpoints, when "true", gives a manifest's replicas a checkpoint folder
	// that comes back after a restart. Scripts always have one.
	Checkpoints = Prefix + "checkpoints"

	// Observe, when "true", has a manifest's replicas observed on a cluster whose installation
	// does not do so for all. "false" switches observation off anywhere. Pods have it too.
	Observe = Prefix + "observe"
)

// Annotations of a Notebook.
const (
	// IdleTimeout is how long it may go unused before it is stopped, such as "2h".
	IdleTimeout = Prefix + "idle-timeout"

	// Culled is written beside Kubeflow's annotation for a stop, with the same value, when that was for idleness.
	Culled = Prefix + "culled"

	// GPUs and NodePool record the flags of those names. They have no effect.
	GPUs     = Prefix + "gpus"
	NodePool = Prefix + "node-pool"

	// RetriedAt, on its StatefulSet, has that try a pod again which was refused.
	RetriedAt = Prefix + "retried-at"

	// NotebookDigest, on its StatefulSet and pod, says which spec they were made from. Its format is private.
	NotebookDigest = Prefix + "notebook-digest"
)

// Queue, a label with the value "true" on a plain Job that is created suspended,
// has the queue start it. Kubeflow's kinds need no label.
const Queue = Prefix + "queue"

// Fit, when "true" on an Experiment, has its trials drop what the machine of local mode cannot meet.
const Fit = Prefix + "fit"

// Stopped, when "true" on an Experiment or a plain Job of the queue, says that a person suspended it. "false" puts it back in the queue.
const Stopped = Prefix + "stopped"

// Placeholder labels a pod that shows an autoscaler what a waiting job needs. Its value is that job's UID.
const Placeholder = Prefix + "placeholder"

// Run labels what a pipeline's run has made. Its value is that run's UID.
const Run = Prefix + "run"

// These label a pipeline's run or schedule with the name of what it belongs to. Pipeline also labels a PipelineVersion.
const (
	Schedule   = Prefix + "schedule"
	Experiment = Prefix + "experiment"
	Pipeline   = Prefix + "pipeline"
	Version    = Prefix + "pipeline-version"
)

// KeepLogs, a label with the value "true" on a pod of a plain Job, has its logs
// copied to the file store. Those of Kubeflow's kinds always are.
const KeepLogs = Prefix + "keep-logs"

// Variables that the controller gives to every replica.
const (
	// AttemptVariable holds the pod's Attempt.
	AttemptVariable = "TRAINYARD_ATTEMPT"
	// JobVariable holds the job's NAMESPACE/NAME/UID.
	JobVariable = "TRAINYARD_JOB"
	// ReplicaVariable holds the replica's name, such as "worker-0".
	ReplicaVariable = "TRAINYARD_REPLICA"
)

// Annotations that Trainyard writes.
const (
	// Attempt, on a pod, is the job's attempt number when the pod was made. It
	// starts at 0 and rises whenever failed pods are replaced or the job resumes.
	Attempt = Prefix + "attempt"

	// Replicas, on a pod, is the number of pods in its job.
	Replicas = Prefix + "replicas"

	// Replica, on a pod, is its name within its job, such as "worker-0".
	Replica = Prefix + "replica"

	// MainContainer, on a pod, names the container whose exit decides the replica's.
	MainContainer = Prefix + "main-container"

	// Serves, when "true" on a pod, says that it never ends by itself.
	Serves = Prefix + "serves"

	// Ledger, on a job, holds the controller's durable counts. Its format is private.
	Ledger = Prefix + "ledger"

	// Submission, on a job and its pods in local mode, names the private record of
	// the folder and environment that the job was submitted from.
	Submission = Prefix + "submission"

	// Archives, on a script's job and its pods, lists the digests of the code and
	// data that it takes from the file store, separated by commas.
	Archives = Prefix + "archives"

	// Added, on an Indexed Job, lists what "trainyard run" added to it. Its format is private.
	Added = Prefix + "added"

	// MadeBy, on a job from "trainyard run", holds an Origin as JSON.
	MadeBy = Prefix + "made-by"

	// Step, on a job that is a pipeline's step, says what its pods get and keep. Its format is private.
	Step = Prefix + "step"

	// Trial, on a job that is an Experiment's trial, says what its pods get. Its format is private.
	Trial = Prefix + "trial"

	// PutAway, on a job, says that it has been stopped because its Trial has ended.
	PutAway = Prefix + "put-away"

	// Bracket, on a Trial of Hyperband's, is the number of the bracket that it began.
	Bracket = Prefix + "bracket"

	// Archived, with the value "true" on a run or an experiment, has Kubeflow's client show it so.
	Archived = Prefix + "archived"

	// Description and CreatedAt are what Kubeflow's client shows of an object that it made. The time has nanoseconds, which order its lists.
	Description = Prefix + "description"
	CreatedAt   = Prefix + "created-at"

	// StepName, on a pod or another object that a pipeline's run has made, names the step.
	StepName = Prefix + "step-name"

	// StepOf, on a step's pod, is RUN/UID/REPLICA: where in the file store it keeps its outputs.
	StepOf = Prefix + "step-of"

	// Devices, on a pod in local mode, lists the UUIDs of its GPUs and MIG slices, separated by commas.
	Devices = Prefix + "devices"
)
