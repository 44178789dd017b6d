package v1

import (
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// PyTorchJob runs distributed PyTorch training.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="State",type=string,JSONPath=`.status.conditions[-1:].type`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Blocked",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Blocked")].message`
// +kubebuilder:validation:XValidation:rule="self.metadata.name.matches('^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$')",message="metadata.name must start with a letter and hold at most 63 lower-case letters, digits and hyphens"
// +kubebuilder:subresource:scale:specpath=.spec.pytorchReplicaSpecs.Worker.replicas,statuspath=.status.replicaStatuses.Worker.active,selectorpath=.status.replicaStatuses.Worker.selector
type PyTorchJob struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// What to run.
	// +required
	Spec PyTorchJobSpec `json:"spec,omitempty"`

	// What has been observed.
	Status JobStatus `json:"status,omitempty"`
}

// PyTorchJobSpec is what a PyTorchJob runs.
// +kubebuilder:validation:XValidation:rule="!has(self.elasticPolicy) || self.pytorchReplicaSpecs.exists(k, k.lowerAscii() == 'worker')",message="elasticPolicy needs a Worker"
// +kubebuilder:validation:XValidation:rule="!has(self.nprocPerNode) || !has(self.elasticPolicy) || !has(self.elasticPolicy.nProcPerNode)",message="set nprocPerNode or elasticPolicy.nProcPerNode, not both"
type PyTorchJobSpec struct {
	// Limits and clean-up rules.
	// +optional
	// +kubebuilder:default={}
	RunPolicy RunPolicy `json:"runPolicy"`

	// Lets torchrun carry on with a changing number of workers.
	ElasticPolicy *ElasticPolicy `json:"elasticPolicy,omitempty"`

	// The pods, under the keys Master and Worker. The main container is named pytorch.
	// +kubebuilder:validation:MinProperties=1
	// +kubebuilder:validation:MaxProperties=2
	// +kubebuilder:validation:XValidation:rule="self.all(k, k.lowerAscii() in ['master', 'worker'])",message="the replica types are Master and Worker"
	// +kubebuilder:validation:XValidation:rule="self.all(k, k.lowerAscii() != 'master' || !has(self[k].replicas) || self[k].replicas == 1)",message="Master must have exactly 1 replica"
	// +kubebuilder:validation:XValidation:rule="self.all(k, k.lowerAscii() != 'worker' || !has(self[k].replicas) || self[k].replicas >= 1)",message="Worker must have at least 1 replica"
	// +kubebuilder:validation:XValidation:rule="self.all(k, has(self[k].template.spec) && self[k].template.spec.containers.exists(c, c.name == 'pytorch'))",message="every replica type needs a container named pytorch"
	// +kubebuilder:validation:XValidation:rule="self.all(k, !has(self[k].template.spec) || self[k].template.spec.containers.all(c, has(c.image) && c.image != ''))",message="every container needs an image"
	PyTorchReplicaSpecs map[ReplicaType]*ReplicaSpec `json:"pytorchReplicaSpecs"`

	// Processes that torchrun starts in each pod: a number, auto, cpu or gpu. The default is auto.
	NprocPerNode *string `json:"nprocPerNode,omitempty"`
}

// ElasticPolicy holds torchrun's rendezvous settings.
type ElasticPolicy struct {
	// The fewest workers to train with. The default is maxReplicas, else the Worker replicas.
	// +kubebuilder:validation:Minimum=1
	MinReplicas *int32 `json:"minReplicas,omitempty"`

	// The most workers to train with. The default is minReplicas, else the Worker replicas.
	// +kubebuilder:validation:Minimum=1
	MaxReplicas *int32 `json:"maxReplicas,omitempty"`

	// The rendezvous backend. The default is c10d.
	RDZVBackend *string `json:"rdzvBackend,omitempty"`

	// The rendezvous port. The default is the workers' port.
	RDZVPort *int32 `json:"rdzvPort,omitempty"`

	// The rendezvous host. The default is worker 0.
	RDZVHost *string `json:"rdzvHost,omitempty"`

	// The name of the rendezvous.
	RDZVID *string `json:"rdzvId,omitempty"`

	// Further settings of the backend.
	RDZVConf []RDZVConf `json:"rdzvConf,omitempty"`

	// Has each pod hold a rendezvous of its own.
	Standalone *bool `json:"standalone,omitempty"`

	// The older form of the job's nprocPerNode.
	NProcPerNode *int32 `json:"nProcPerNode,omitempty"`

	// How often torchrun restarts its processes.
	MaxRestarts *int32 `json:"maxRestarts,omitempty"`

	// Targets for a HorizontalPodAutoscaler, which is named after the job and scales its workers.
	Metrics []autoscalingv2.MetricSpec `json:"metrics,omitempty"`
}

// RDZVConf is one setting of a rendezvous backend.
type RDZVConf struct {
	Key   string `json:"key,omitempty"`
	Value string `json:"value,omitempty"`
}

// PyTorchJobList is a list of PyTorchJobs.
// +kubebuilder:object:root=true
type PyTorchJobList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []PyTorchJob `json:"items"`
}
