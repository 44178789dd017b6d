package v1

import corev1 "k8s.io/api/core/v1"

// CleanPodPolicy says which pods are deleted when their job ends.
// +kubebuilder:validation:Enum=None;Running;All;""
type CleanPodPolicy string

// The clean-up policies.
const (
	CleanNone    CleanPodPolicy = "None"
	CleanRunning CleanPodPolicy = "Running"
	CleanAll     CleanPodPolicy = "All"
)

// The values of RunPolicy.ManagedBy.
const (
	ManagedByOperator   = "kubeflow.org/training-operator"
	ManagedByMultiKueue = "kueue.x-k8s.io/multikueue"
	// ManagedByMPIOperator is for MPIJobs only.
	ManagedByMPIOperator = "kubeflow.org/mpi-operator"
)

// RunPolicy holds the limits and clean-up rules of a job.
// +kubebuilder:validation:XValidation:rule="has(self.managedBy) == has(oldSelf.managedBy) && (!has(self.managedBy) || self.managedBy == oldSelf.managedBy)",message="managedBy cannot be changed"
type RunPolicy struct {
	// Which pods to delete when the job ends: None, Running (and pending) or All.
	// When unset, all are kept, and those that still run are stopped a little later.
	CleanPodPolicy *CleanPodPolicy `json:"cleanPodPolicy,omitempty"`

	// Deletes the job this many seconds after it has ended.
	// +kubebuilder:validation:Minimum=0
	TTLSecondsAfterFinished *int32 `json:"ttlSecondsAfterFinished,omitempty"`

	// Fails the job this many seconds after its startTime.
	// +kubebuilder:validation:Minimum=0
	ActiveDeadlineSeconds *int64 `json:"activeDeadlineSeconds,omitempty"`

	// Limits container restarts and replaced pods together. When unset there is no limit.
	// +kubebuilder:validation:Minimum=0
	BackoffLimit *int32 `json:"backoffLimit,omitempty"`

	// Settings for a gang scheduler. The built-in queue reads only minAvailable.
	SchedulingPolicy *SchedulingPolicy `json:"schedulingPolicy,omitempty"`

	// While true, the job has no pods. Resuming resets its startTime.
	// +kubebuilder:default=false
	Suspend *bool `json:"suspend,omitempty"`

	// The controller that runs the job. One managed by MultiKueue is left alone.
	// +kubebuilder:validation:Enum="kubeflow.org/training-operator";"kueue.x-k8s.io/multikueue"
	ManagedBy *string `json:"managedBy,omitempty"`
}

// SchedulingPolicy holds settings for a gang scheduler.
type SchedulingPolicy struct {
	// How many pods must be able to start before any does.
	MinAvailable *int32 `json:"minAvailable,omitempty"`

	// The scheduler's queue.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="queue cannot be changed"
	Queue string `json:"queue,omitempty"`

	// What must be free before any pod starts.
	MinResources *corev1.ResourceList `json:"minResources,omitempty"`

	// The PriorityClass of the gang.
	PriorityClass string `json:"priorityClass,omitempty"`

	// How long the scheduler waits for the whole gang.
	ScheduleTimeoutSeconds *int32 `json:"scheduleTimeoutSeconds,omitempty"`
}
