package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// TFJob runs distributed TensorFlow training.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="State",type=string,JSONPath=`.status.conditions[-1:].type`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Blocked",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Blocked")].message`
// +kubebuilder:validation:XValidation:rule="self.metadata.name.matches('^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$')",message="metadata.name must start with a letter and hold at most 63 lower-case letters, digits and hyphens"
type TFJob struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// What to run.
	// +required
	Spec TFJobSpec `json:"spec,omitempty"`

	// What has been observed.
	Status JobStatus `json:"status,omitempty"`
}

// SuccessPolicy says which workers must succeed in a TFJob without a Chief or Master.
// +kubebuilder:validation:Enum=AllWorkers;""
type SuccessPolicy string

// The success policies.
const (
	SuccessFirstWorker SuccessPolicy = ""
	SuccessAllWorkers  SuccessPolicy = "AllWorkers"
)

// TFJobSpec is what a TFJob runs.
type TFJobSpec struct {
	// Limits and clean-up rules.
	// +optional
	// +kubebuilder:default={}
	RunPolicy RunPolicy `json:"runPolicy"`

	// Without a Chief or Master the job succeeds with worker 0, or under AllWorkers with all of them.
	SuccessPolicy *SuccessPolicy `json:"successPolicy,omitempty"`

	// The pods, under the keys Chief (or Master), PS, Worker and Evaluator. The main container is named tensorflow.
	// +kubebuilder:validation:MinProperties=1
	// +kubebuilder:validation:MaxProperties=5
	// +kubebuilder:validation:XValidation:rule="self.all(k, k.lowerAscii() in ['chief', 'master', 'ps', 'worker', 'evaluator'])",message="the replica types are Chief, Master, PS, Worker and Evaluator"
	// +kubebuilder:validation:XValidation:rule="self.filter(k, k.lowerAscii() in ['chief', 'master']).size() <= 1",message="a job has a Chief or a Master, not both"
	// +kubebuilder:validation:XValidation:rule="self.all(k, has(self[k].template.spec) && self[k].template.spec.containers.exists(c, c.name == 'tensorflow'))",message="every replica type needs a container named tensorflow"
	// +kubebuilder:validation:XValidation:rule="self.all(k, !has(self[k].template.spec) || self[k].template.spec.containers.all(c, has(c.image) && c.image != ''))",message="every container needs an image"
	TFReplicaSpecs map[ReplicaType]*ReplicaSpec `json:"tfReplicaSpecs"`

	// Lets workers come and go: each knows only itself and the parameter servers.
	EnableDynamicWorker bool `json:"enableDynamicWorker,omitempty"`
}

// TFJobList is a list of TFJobs.
// +kubebuilder:object:root=true
type TFJobList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []TFJob `json:"items"`
}
