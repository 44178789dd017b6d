package v1alpha1

import (
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// TrainingRuntime lays out the TrainJobs of its namespace that refer to it.
// +kubebuilder:object:root=true
// +kubebuilder:printcolumn:name="Framework",type=string,JSONPath=`.metadata.labels.trainer\.kubeflow\.org/framework`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type TrainingRuntime struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// The layout.
	// +optional
	Spec RuntimeSpec `json:"spec,omitzero"`
}

// ClusterTrainingRuntime lays out the TrainJobs of any namespace that refer to it.
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:printcolumn:name="Framework",type=string,JSONPath=`.metadata.labels.trainer\.kubeflow\.org/framework`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type ClusterTrainingRuntime struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// The layout.
	// +optional
	Spec RuntimeSpec `json:"spec,omitzero"`
}

// RuntimeSpec says which pods a job has, and how they find each other.
type RuntimeSpec struct {
	// The number of nodes, and the framework whose variables they get.
	MLPolicy *MLPolicy `json:"mlPolicy,omitempty"`

	// The gang scheduler that gets a PodGroup for each job.
	PodGroupPolicy *PodGroupPolicy `json:"podGroupPolicy,omitempty"`

	// The pods, in the shape of a JobSet. No JobSet is made.
	// +optional
	Template JobSetTemplate `json:"template,omitzero"`
}

// MLPolicy names at most one framework.
// +kubebuilder:validation:XValidation:rule="[has(self.torch), has(self.mpi), has(self.jax), has(self.xgboost), has(self.flux)].filter(p, p).size() < 2",message="name at most one of torch, mpi, jax, xgboost and flux"
type MLPolicy struct {
	// How many pods train, unless the job says otherwise. The default is 1.
	NumNodes *int32 `json:"numNodes,omitempty"`

	// Gives the nodes torchrun's variables.
	Torch *TorchPolicy `json:"torch,omitempty"`

	// Gives the launcher a host file, and a way into the nodes.
	MPI *MPIPolicy `json:"mpi,omitempty"`

	// Gives the nodes the JAX_ variables.
	JAX *JAXPolicy `json:"jax,omitempty"`

	// Gives the nodes the DMLC_ variables.
	XGBoost *XGBoostPolicy `json:"xgboost,omitempty"`

	// It is stored, and jobs that refer to such a runtime are refused.
	Flux *FluxPolicy `json:"flux,omitempty"`
}

// TorchPolicy is for PyTorch.
type TorchPolicy struct {
	// Further containers that get the variables.
	EnvInjection *EnvInjection `json:"envInjection,omitempty"`

	// Before Trainer 2.2, the default of the job's numProcPerNode.
	NumProcPerNode *intstr.IntOrString `json:"numProcPerNode,omitempty"`

	// A field from before Trainer 2.2. It is stored, and jobs that refer to such a runtime are refused.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	ElasticPolicy *TorchElasticPolicy `json:"elasticPolicy,omitempty"`
}

// TorchElasticPolicy is read only to be refused by name.
type TorchElasticPolicy struct {
	MaxRestarts *int32                     `json:"maxRestarts,omitempty"`
	MinNodes    *int32                     `json:"minNodes,omitempty"`
	MaxNodes    *int32                     `json:"maxNodes,omitempty"`
	Metrics     []autoscalingv2.MetricSpec `json:"metrics,omitempty"`
}

// EnvInjection lists containers by their replicated job.
type EnvInjection struct {
	// +listType=map
	// +listMapKey=jobName
	// +kubebuilder:validation:MaxItems=16
	Targets []EnvInjectionTarget `json:"targets,omitempty"`
}

// EnvInjectionTarget is some containers of one replicated job.
type EnvInjectionTarget struct {
	// The name of the replicated job.
	JobName string `json:"jobName"`

	// The names of its containers or init containers.
	// +listType=set
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=8
	ContainerNames []string `json:"containerNames"`
}

// MPIPolicy is for a replicated job named launcher that starts processes in one named node.
type MPIPolicy struct {
	// The slots of each node. With 1, a node has as many as it has GPUs.
	// +kubebuilder:default=1
	NumProcPerNode *int32 `json:"numProcPerNode,omitempty"`

	// Always OpenMPI.
	// +kubebuilder:default=OpenMPI
	// +kubebuilder:validation:Enum=OpenMPI;""
	MPIImplementation *string `json:"mpiImplementation,omitempty"`

	// Where the SSH keys are mounted.
	// +kubebuilder:default=/root/.ssh
	// +kubebuilder:validation:MaxLength=4096
	SSHAuthMountPath *string `json:"sshAuthMountPath,omitempty"`

	// Has the launcher train too, and count as a node.
	// +kubebuilder:default=false
	RunLauncherAsNode *bool `json:"runLauncherAsNode,omitempty"`
}

// JAXPolicy has no settings.
type JAXPolicy struct{}

// XGBoostPolicy has no settings.
type XGBoostPolicy struct{}

// FluxPolicy is read only to be refused by name.
type FluxPolicy struct {
	// +kubebuilder:default=1
	NumProcPerNode *int32 `json:"numProcPerNode,omitempty"`
}

// PodGroupPolicy names one gang scheduler.
type PodGroupPolicy struct {
	Coscheduling *CoschedulingPolicy `json:"coscheduling,omitempty"`
	Volcano      *VolcanoPolicy      `json:"volcano,omitempty"`
}

// CoschedulingPolicy is for the scheduler of scheduler-plugins.
type CoschedulingPolicy struct {
	// +kubebuilder:default=60
	ScheduleTimeoutSeconds *int32 `json:"scheduleTimeoutSeconds,omitempty"`
}

// VolcanoPolicy is for the Volcano scheduler.
type VolcanoPolicy struct {
	NetworkTopology *NetworkTopology `json:"networkTopology,omitempty"`
}

// NetworkTopology says how close Volcano keeps the pods.
type NetworkTopology struct {
	Mode               string `json:"mode,omitempty"`
	HighestTierAllowed *int   `json:"highestTierAllowed,omitempty"`
}

// TrainingRuntimeList is a list of TrainingRuntimes.
// +kubebuilder:object:root=true
type TrainingRuntimeList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []TrainingRuntime `json:"items"`
}

// ClusterTrainingRuntimeList is a list of ClusterTrainingRuntimes.
// +kubebuilder:object:root=true
type ClusterTrainingRuntimeList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []ClusterTrainingRuntime `json:"items"`
}
