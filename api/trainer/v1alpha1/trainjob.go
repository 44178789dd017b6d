package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// The values of managedBy.
const (
	ManagedByTrainer    = "trainer.kubeflow.org/trainjob-controller"
	ManagedByMultiKueue = "kueue.x-k8s.io/multikueue"
)

// TrainJob runs training as a runtime lays it out, with its own code, size and data.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="State",type=string,JSONPath=`.status.progress.state`
// +kubebuilder:printcolumn:name="Runtime",type=string,JSONPath=`.spec.runtimeRef.name`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Blocked",type=string,priority=1,JSONPath=`.status.progress.conditions[?(@.type=="Blocked")].message`
// +kubebuilder:validation:XValidation:rule="self.metadata.name.matches('^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$')",message="metadata.name must start with a letter and hold at most 63 lower-case letters, digits and hyphens"
type TrainJob struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// What to run.
	// +required
	Spec TrainJobSpec `json:"spec,omitzero"`

	// What has been observed.
	// +optional
	Status TrainJobStatus `json:"status,omitzero"`
}

// TrainJobSpec is what a TrainJob runs.
// +kubebuilder:validation:XValidation:rule="self.runtimeRef == oldSelf.runtimeRef && (has(self.trainer) ? has(oldSelf.trainer) && self.trainer == oldSelf.trainer : !has(oldSelf.trainer)) && (has(self.initializer) ? has(oldSelf.initializer) && self.initializer == oldSelf.initializer : !has(oldSelf.initializer)) && (has(self.activeDeadlineSeconds) ? has(oldSelf.activeDeadlineSeconds) && self.activeDeadlineSeconds == oldSelf.activeDeadlineSeconds : !has(oldSelf.activeDeadlineSeconds)) && self.managedBy == oldSelf.managedBy",message="runtimeRef, trainer, initializer, activeDeadlineSeconds and managedBy cannot change; create another job"
// +kubebuilder:validation:XValidation:rule="self.suspend || oldSelf.suspend || (has(self.runtimePatches) ? has(oldSelf.runtimePatches) && self.runtimePatches == oldSelf.runtimePatches : !has(oldSelf.runtimePatches))",message="runtimePatches can change only while the job is suspended"
type TrainJobSpec struct {
	// The runtime that lays the job out. Later changes to that runtime do not reach the job.
	RuntimeRef RuntimeRef `json:"runtimeRef"`

	// What the runtime's initializers fetch before training.
	Initializer *Initializer `json:"initializer,omitempty"`

	// What the runtime's trainer runs, and on how many nodes.
	Trainer *Trainer `json:"trainer,omitempty"`

	// Changes to the runtime's pods, applied in order.
	// +listType=map
	// +listMapKey=manager
	// +kubebuilder:validation:MaxItems=16
	RuntimePatches []RuntimePatch `json:"runtimePatches,omitempty"`

	// Deletes the pods, until it is false again.
	// +kubebuilder:default=false
	Suspend *bool `json:"suspend,omitempty"`

	// Fails the job this long after it started or was last resumed.
	// +kubebuilder:validation:Minimum=1
	ActiveDeadlineSeconds *int64 `json:"activeDeadlineSeconds,omitempty"`

	// The controller that runs the job. One that MultiKueue manages is left alone.
	// +kubebuilder:default="trainer.kubeflow.org/trainjob-controller"
	// +kubebuilder:validation:Enum="trainer.kubeflow.org/trainjob-controller";"kueue.x-k8s.io/multikueue"
	ManagedBy *string `json:"managedBy,omitempty"`

	// Trainer 2.0's form of runtimePatches.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	PodSpecOverrides []PodSpecOverride `json:"podSpecOverrides,omitempty"`

	// Trainer 2.1's form of runtimePatches.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	PodTemplateOverrides []PodTemplateOverride `json:"podTemplateOverrides,omitempty"`

	// Before Trainer 2.2, labels for the JobSet. None is made, so they draw a warning.
	Labels map[string]string `json:"labels,omitempty"`

	// Before Trainer 2.2, annotations for the JobSet. None is made, so they draw a warning.
	Annotations map[string]string `json:"annotations,omitempty"`
}

// RuntimeRef names a runtime.
type RuntimeRef struct {
	// The runtime's name.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`

	// Always trainer.kubeflow.org.
	// +kubebuilder:default="trainer.kubeflow.org"
	// +kubebuilder:validation:MaxLength=253
	APIGroup *string `json:"apiGroup,omitempty"`

	// ClusterTrainingRuntime, or TrainingRuntime for one in the job's namespace.
	// +kubebuilder:default="ClusterTrainingRuntime"
	// +kubebuilder:validation:MaxLength=253
	Kind *string `json:"kind,omitempty"`
}

// Initializer says what is fetched before training.
type Initializer struct {
	// Settings of the dataset-initializer step.
	Dataset *Source `json:"dataset,omitempty"`

	// Settings of the model-initializer step.
	Model *Source `json:"model,omitempty"`
}

// Source tells an initializer where to fetch from.
type Source struct {
	// The value of STORAGE_URI, such as hf://owner/name or s3://bucket/path.
	// +kubebuilder:validation:MaxLength=2048
	// +kubebuilder:validation:Pattern=`^([A-Za-z][-+.A-Za-z0-9]*://.+)?$`
	StorageURI *string `json:"storageUri,omitempty"`

	// Variables, which replace the runtime's of the same name.
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=128
	Env []corev1.EnvVar `json:"env,omitempty"`

	// A Secret whose keys become variables.
	SecretRef *corev1.LocalObjectReference `json:"secretRef,omitempty"`
}

// Trainer overrides the container named node in the runtime's trainer step.
type Trainer struct {
	// The image.
	// +kubebuilder:validation:MaxLength=500
	Image *string `json:"image,omitempty"`

	// The command.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=128
	// +kubebuilder:validation:items:MaxLength=1048576
	Command []string `json:"command,omitempty"`

	// The command's arguments.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=128
	// +kubebuilder:validation:items:MaxLength=1048576
	Args []string `json:"args,omitempty"`

	// Variables, which replace the runtime's of the same name.
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=128
	Env []corev1.EnvVar `json:"env,omitempty"`

	// How many pods train. The default is the runtime's.
	NumNodes *int32 `json:"numNodes,omitempty"`

	// Requests and limits, each of which replaces the runtime's of the same name.
	ResourcesPerNode *corev1.ResourceRequirements `json:"resourcesPerNode,omitempty"`

	// Processes in each pod, for torch and mpi. For torch it may also be auto, cpu or gpu.
	NumProcPerNode *intstr.IntOrString `json:"numProcPerNode,omitempty"`
}

// TrainJobList is a list of TrainJobs.
// +kubebuilder:object:root=true
type TrainJobList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []TrainJob `json:"items"`
}
