package v1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// JobConditionType names a condition of a job.
type JobConditionType string

// The condition types.
const (
	JobCreated    JobConditionType = "Created"
	JobRunning    JobConditionType = "Running"
	JobRestarting JobConditionType = "Restarting"
	JobSuspended  JobConditionType = "Suspended"
	JobSucceeded  JobConditionType = "Succeeded"
	JobFailed     JobConditionType = "Failed"

	// JobBlocked is Trainyard's own. It says why a pod or Service cannot be made
	// or cannot start, and goes away when it can. It is never the last condition,
	// which clients take for the job's state.
	JobBlocked JobConditionType = "Blocked"
)

// JobStatus is what has been observed of a job.
type JobStatus struct {
	// The job's conditions. The last one is its state.
	Conditions []JobCondition `json:"conditions,omitempty"`

	// Counts of pods by replica type.
	ReplicaStatuses map[ReplicaType]*ReplicaStatus `json:"replicaStatuses,omitempty"`

	// When the job started or was last resumed.
	StartTime *metav1.Time `json:"startTime,omitempty"`

	// When the job succeeded or failed.
	CompletionTime *metav1.Time `json:"completionTime,omitempty"`

	// When this status last changed.
	LastReconcileTime *metav1.Time `json:"lastReconcileTime,omitempty"`
}

// JobCondition is one aspect of a job's state.
type JobCondition struct {
	// Created, Running, Restarting, Suspended, Succeeded, Failed or Blocked.
	Type JobConditionType `json:"type"`

	// True or False.
	Status corev1.ConditionStatus `json:"status"`

	// The cause, for programs.
	Reason string `json:"reason,omitempty"`

	// The cause, for people.
	Message string `json:"message,omitempty"`

	// When anything in this condition last changed.
	LastUpdateTime metav1.Time `json:"lastUpdateTime,omitempty"`

	// When its status last changed.
	LastTransitionTime metav1.Time `json:"lastTransitionTime,omitempty"`
}

// ReplicaStatus counts the pods of one replica type. Pending pods are in no count.
type ReplicaStatus struct {
	// Pods that are running.
	Active int32 `json:"active,omitempty"`

	// Pods that have succeeded.
	Succeeded int32 `json:"succeeded,omitempty"`

	// Pods that have failed.
	Failed int32 `json:"failed,omitempty"`

	// Never set; objects stored by other controllers may hold it.
	LabelSelector *metav1.LabelSelector `json:"labelSelector,omitempty"`

	// The label selector of these pods.
	Selector string `json:"selector,omitempty"`
}
