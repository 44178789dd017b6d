package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// MXJob runs distributed MXNet or BytePS training, or tuning with TVM.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="State",type=string,JSONPath=`.status.conditions[-1:].type`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Blocked",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Blocked")].message`
// +kubebuilder:validation:XValidation:rule="self.metadata.name.matches('^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$')",message="metadata.name must start with a letter and hold at most 63 lower-case letters, digits and hyphens"
type MXJob struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// What to run.
	// +required
	Spec MXJobSpec `json:"spec,omitempty"`

	// What has been observed.
	Status JobStatus `json:"status,omitempty"`
}

// MXJobSpec is what an MXJob runs.
type MXJobSpec struct {
	// Limits and clean-up rules.
	// +optional
	// +kubebuilder:default={}
	RunPolicy RunPolicy `json:"runPolicy"`

	// The pods, under the keys Scheduler, Server, Worker, TunerTracker, TunerServer and Tuner. The main container is named mxnet.
	// +kubebuilder:validation:MinProperties=1
	// +kubebuilder:validation:MaxProperties=6
	// +kubebuilder:validation:XValidation:rule="self.all(k, k.lowerAscii() in ['scheduler', 'server', 'worker', 'tunertracker', 'tunerserver', 'tuner'])",message="the replica types are Scheduler, Server, Worker, TunerTracker, TunerServer and Tuner"
	// +kubebuilder:validation:XValidation:rule="self.all(k, has(self[k].template.spec) && self[k].template.spec.containers.exists(c, c.name == 'mxnet'))",message="every replica type needs a container named mxnet"
	// +kubebuilder:validation:XValidation:rule="self.all(k, !has(self[k].template.spec) || self[k].template.spec.containers.all(c, has(c.image) && c.image != ''))",message="every container needs an image"
	MXReplicaSpecs map[ReplicaType]*ReplicaSpec `json:"mxReplicaSpecs"`

	// MXTrain or MXTune. It describes the job; the replica types decide what happens.
	JobMode MXJobMode `json:"jobMode,omitempty"`
}

// MXJobMode says what an MXJob is for.
// +kubebuilder:validation:Enum=MXTrain;MXTune;""
type MXJobMode string

// The modes.
const (
	MXTrain MXJobMode = "MXTrain"
	MXTune  MXJobMode = "MXTune"
)

// MXJobList is a list of MXJobs.
// +kubebuilder:object:root=true
type MXJobList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []MXJob `json:"items"`
}
