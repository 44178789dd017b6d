package v1alpha1

import (
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// JobSetTemplate has every field of a JobSet, so that none is lost on being
// stored. Those that Trainyard does not carry out are refused by name.
type JobSetTemplate struct {
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// +optional
	Spec JobSetSpec `json:"spec,omitzero"`
}

// JobSetSpec is some groups of pods, and the rules for starting and ending them.
type JobSetSpec struct {
	// +listType=map
	// +listMapKey=name
	ReplicatedJobs []ReplicatedJob `json:"replicatedJobs,omitempty"`
	Network        *Network        `json:"network,omitempty"`
	SuccessPolicy  *SuccessPolicy  `json:"successPolicy,omitempty"`
	FailurePolicy  *FailurePolicy  `json:"failurePolicy,omitempty"`
	StartupPolicy  *StartupPolicy  `json:"startupPolicy,omitempty"`
	Suspend        *bool           `json:"suspend,omitempty"`
	Coordinator    *Coordinator    `json:"coordinator,omitempty"`
	ManagedBy      *string         `json:"managedBy,omitempty"`
	// +kubebuilder:validation:Minimum=0
	TTLSecondsAfterFinished *int32 `json:"ttlSecondsAfterFinished,omitempty"`
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=50
	VolumeClaimPolicies []VolumeClaimPolicy `json:"volumeClaimPolicies,omitempty"`
}

// ReplicatedJob is a group of identical pods.
type ReplicatedJob struct {
	Name string `json:"name"`
	// +kubebuilder:default=default
	GroupName string                  `json:"groupName,omitempty"`
	Template  batchv1.JobTemplateSpec `json:"template"`
	// +kubebuilder:default=1
	Replicas *int32 `json:"replicas,omitempty"`
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=5
	DependsOn []Dependency `json:"dependsOn,omitempty"`
}

// Dependency is a state that an earlier replicated job must reach first.
type Dependency struct {
	Name string `json:"name"`
	// +kubebuilder:validation:Enum=Ready;Complete
	Status string `json:"status"`
}

// Network says which DNS names the pods have.
type Network struct {
	EnableDNSHostnames       *bool  `json:"enableDNSHostnames,omitempty"`
	Subdomain                string `json:"subdomain,omitempty"`
	PublishNotReadyAddresses *bool  `json:"publishNotReadyAddresses,omitempty"`
}

// SuccessPolicy says which replicated jobs must succeed. With no targets, it speaks of all.
type SuccessPolicy struct {
	// +kubebuilder:validation:Enum=All;Any
	Operator string `json:"operator"`
	// +listType=atomic
	TargetReplicatedJobs []string `json:"targetReplicatedJobs,omitempty"`
}

// FailurePolicy says how often all pods are restarted together.
type FailurePolicy struct {
	MaxRestarts int32 `json:"maxRestarts,omitempty"`
	// +kubebuilder:default=Recreate
	// +kubebuilder:validation:Enum=Recreate;BlockingRecreate;InPlaceRestart
	RestartStrategy string        `json:"restartStrategy,omitempty"`
	Rules           []FailureRule `json:"rules,omitempty"`
}

// FailureRule picks an action for some failures.
type FailureRule struct {
	Name                        string   `json:"name"`
	Action                      string   `json:"action"`
	OnJobFailureReasons         []string `json:"onJobFailureReasons,omitempty"`
	OnJobFailureMessagePatterns []string `json:"onJobFailureMessagePatterns,omitempty"`
	// +listType=atomic
	TargetReplicatedJobs []string `json:"targetReplicatedJobs,omitempty"`
}

// StartupPolicy can have each replicated job wait until the one before it is ready.
type StartupPolicy struct {
	// +kubebuilder:validation:Enum=AnyOrder;InOrder
	StartupPolicyOrder string `json:"startupPolicyOrder"`
}

// Coordinator names one pod to all the others.
type Coordinator struct {
	ReplicatedJob string `json:"replicatedJob"`
	JobIndex      int    `json:"jobIndex,omitempty"`
	PodIndex      int    `json:"podIndex,omitempty"`
}

// VolumeClaimPolicy gives each job claims of its own. A container mounts one by its template's name.
type VolumeClaimPolicy struct {
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=50
	Templates       []corev1.PersistentVolumeClaim `json:"templates,omitempty"`
	RetentionPolicy *RetentionPolicy               `json:"retentionPolicy,omitempty"`
}

// RetentionPolicy says whether claims outlive their job.
type RetentionPolicy struct {
	// +kubebuilder:default=Delete
	// +kubebuilder:validation:Enum=Delete;Retain
	WhenDeleted string `json:"whenDeleted,omitempty"`
}
