package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// JAXJob runs JAX in several processes.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="State",type=string,JSONPath=`.status.conditions[-1:].type`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Blocked",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Blocked")].message`
// +kubebuilder:validation:XValidation:rule="self.metadata.name.matches('^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$')",message="metadata.name must start with a letter and hold at most 63 lower-case letters, digits and hyphens"
// +kubebuilder:subresource:scale:specpath=.spec.jaxReplicaSpecs.Worker.replicas,statuspath=.status.replicaStatuses.Worker.active,selectorpath=.status.replicaStatuses.Worker.selector
type JAXJob struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// What to run.
	// +required
	Spec JAXJobSpec `json:"spec,omitempty"`

	// What has been observed.
	Status JobStatus `json:"status,omitempty"`
}

// JAXJobSpec is what a JAXJob runs.
type JAXJobSpec struct {
	// Limits and clean-up rules.
	// +optional
	// +kubebuilder:default={}
	RunPolicy RunPolicy `json:"runPolicy"`

	// The pods, under the key Worker. The main container is named jax.
	// +kubebuilder:validation:MinProperties=1
	// +kubebuilder:validation:MaxProperties=1
	// +kubebuilder:validation:XValidation:rule="self.all(k, k.lowerAscii() in ['worker'])",message="the replica type is Worker"
	// +kubebuilder:validation:XValidation:rule="self.all(k, has(self[k].template.spec) && self[k].template.spec.containers.exists(c, c.name == 'jax'))",message="every replica type needs a container named jax"
	// +kubebuilder:validation:XValidation:rule="self.all(k, !has(self[k].template.spec) || self[k].template.spec.containers.all(c, has(c.image) && c.image != ''))",message="every container needs an image"
	JAXReplicaSpecs map[ReplicaType]*ReplicaSpec `json:"jaxReplicaSpecs"`
}

// JAXJobList is a list of JAXJobs.
// +kubebuilder:object:root=true
type JAXJobList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []JAXJob `json:"items"`
}
