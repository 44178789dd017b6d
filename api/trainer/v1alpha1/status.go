package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
)

// The condition types.
const (
	TrainJobSuspended = "Suspended"
	TrainJobComplete  = "Complete"
	TrainJobFailed    = "Failed"
)

// TrainJobStatus is what has been observed of a TrainJob.
type TrainJobStatus struct {
	// Suspended, Complete or Failed. There is none while the job runs, as Kubeflow's SDK requires.
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=8
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// The state of each of the runtime's replicated jobs.
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=100
	JobsStatus []ReplicatedJobStatus `json:"jobsStatus,omitempty"`

	// What the training code has reported. Trainyard keeps it, and never writes it.
	TrainerStatus *TrainerStatus `json:"trainerStatus,omitempty"`

	// Trainyard's own account of the job, in the form that the other kinds of job have.
	Progress *Progress `json:"progress,omitempty"`
}

// Progress tells waiting from running, and says what a job is waiting for.
type Progress struct {
	// Created, Running, Restarting, Suspended, Complete or Failed.
	State string `json:"state,omitempty"`

	kubeflowv1.JobStatus `json:",inline"`
}

// ReplicatedJobStatus counts a replicated job as a whole, so each number is 0 or 1.
type ReplicatedJobStatus struct {
	// The name of the replicated job.
	Name string `json:"name"`

	// All its pods are ready or have succeeded, and some still run.
	Ready int32 `json:"ready"`

	// All its pods have succeeded.
	Succeeded int32 `json:"succeeded"`

	// It has failed for good.
	Failed int32 `json:"failed"`

	// It has a pod that has not ended.
	Active int32 `json:"active"`

	// It is suspended.
	Suspended int32 `json:"suspended"`
}

// TrainerStatus is the training code's own report.
type TrainerStatus struct {
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100
	ProgressPercentage *int32 `json:"progressPercentage,omitempty"`

	// +kubebuilder:validation:Minimum=0
	EstimatedRemainingSeconds *int32 `json:"estimatedRemainingSeconds,omitempty"`

	// +listType=atomic
	// +kubebuilder:validation:MaxItems=256
	Metrics []Metric `json:"metrics,omitempty"`

	LastUpdatedTime metav1.Time `json:"lastUpdatedTime"`
}

// Metric is one reported value.
type Metric struct {
	// +kubebuilder:validation:MaxLength=64
	Name string `json:"name"`

	// +kubebuilder:validation:MaxLength=64
	Value string `json:"value"`
}
