package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// XGBoostJob runs distributed XGBoost or LightGBM training.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="State",type=string,JSONPath=`.status.conditions[-1:].type`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Blocked",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Blocked")].message`
// +kubebuilder:validation:XValidation:rule="self.metadata.name.matches('^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$')",message="metadata.name must start with a letter and hold at most 63 lower-case letters, digits and hyphens"
type XGBoostJob struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// What to run.
	// +required
	Spec XGBoostJobSpec `json:"spec,omitempty"`

	// What has been observed.
	Status JobStatus `json:"status,omitempty"`
}

// XGBoostJobSpec is what an XGBoostJob runs.
type XGBoostJobSpec struct {
	// Limits and clean-up rules.
	// +optional
	// +kubebuilder:default={}
	RunPolicy RunPolicy `json:"runPolicy"`

	// The pods, under the keys Master and Worker. The main container is named xgboost.
	// +kubebuilder:validation:MinProperties=1
	// +kubebuilder:validation:MaxProperties=2
	// +kubebuilder:validation:XValidation:rule="self.all(k, k.lowerAscii() in ['master', 'worker'])",message="the replica types are Master and Worker"
	// +kubebuilder:validation:XValidation:rule="self.exists(k, k.lowerAscii() == 'master' && (!has(self[k].replicas) || self[k].replicas == 1))",message="there must be a Master with exactly 1 replica"
	// +kubebuilder:validation:XValidation:rule="self.all(k, has(self[k].template.spec) && self[k].template.spec.containers.exists(c, c.name == 'xgboost'))",message="every replica type needs a container named xgboost"
	// +kubebuilder:validation:XValidation:rule="self.all(k, !has(self[k].template.spec) || self[k].template.spec.containers.all(c, has(c.image) && c.image != ''))",message="every container needs an image"
	XGBReplicaSpecs map[ReplicaType]*ReplicaSpec `json:"xgbReplicaSpecs"`
}

// XGBoostJobList is a list of XGBoostJobs.
// +kubebuilder:object:root=true
type XGBoostJobList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []XGBoostJob `json:"items"`
}
