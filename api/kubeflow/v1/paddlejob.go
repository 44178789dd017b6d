package v1

import (
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// PaddleJob runs distributed PaddlePaddle training.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="State",type=string,JSONPath=`.status.conditions[-1:].type`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Blocked",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Blocked")].message`
// +kubebuilder:validation:XValidation:rule="self.metadata.name.matches('^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$')",message="metadata.name must start with a letter and hold at most 63 lower-case letters, digits and hyphens"
// +kubebuilder:subresource:scale:specpath=.spec.paddleReplicaSpecs.Worker.replicas,statuspath=.status.replicaStatuses.Worker.active,selectorpath=.status.replicaStatuses.Worker.selector
type PaddleJob struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// What to run.
	// +required
	Spec PaddleJobSpec `json:"spec,omitempty"`

	// What has been observed.
	Status JobStatus `json:"status,omitempty"`
}

// PaddleJobSpec is what a PaddleJob runs.
type PaddleJobSpec struct {
	// Limits and clean-up rules.
	// +optional
	// +kubebuilder:default={}
	RunPolicy RunPolicy `json:"runPolicy"`

	// The pods, under the keys Master and Worker. The main container is named paddle.
	// +kubebuilder:validation:MinProperties=1
	// +kubebuilder:validation:MaxProperties=2
	// +kubebuilder:validation:XValidation:rule="self.all(k, k.lowerAscii() in ['master', 'worker'])",message="the replica types are Master and Worker"
	// +kubebuilder:validation:XValidation:rule="self.all(k, has(self[k].template.spec) && self[k].template.spec.containers.exists(c, c.name == 'paddle'))",message="every replica type needs a container named paddle"
	// +kubebuilder:validation:XValidation:rule="self.all(k, !has(self[k].template.spec) || self[k].template.spec.containers.all(c, has(c.image) && c.image != ''))",message="every container needs an image"
	PaddleReplicaSpecs map[ReplicaType]*ReplicaSpec `json:"paddleReplicaSpecs"`

	// It is stored, and draws a warning that it has no effect, as it has none in Kubeflow.
	ElasticPolicy *PaddleElasticPolicy `json:"elasticPolicy,omitempty"`
}

// PaddleElasticPolicy holds the bounds of an elastic PaddleJob.
type PaddleElasticPolicy struct {
	// The fewest workers.
	MinReplicas *int32 `json:"minReplicas,omitempty"`

	// The most workers.
	MaxReplicas *int32 `json:"maxReplicas,omitempty"`

	// How often the workers may restart.
	MaxRestarts *int32 `json:"maxRestarts,omitempty"`

	// Targets for an autoscaler.
	Metrics []autoscalingv2.MetricSpec `json:"metrics,omitempty"`
}

// PaddleJobList is a list of PaddleJobs.
// +kubebuilder:object:root=true
type PaddleJobList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []PaddleJob `json:"items"`
}
