package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// MPIJob runs mpirun in a launcher, and its ranks in workers. The versions v1 and
// v2beta1 have the same fields, and differ in their defaults.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="State",type=string,JSONPath=`.status.conditions[-1:].type`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Blocked",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Blocked")].message`
// +kubebuilder:validation:XValidation:rule="self.metadata.name.matches('^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$')",message="metadata.name must start with a letter and hold at most 63 lower-case letters, digits and hyphens"
type MPIJob struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// What to run.
	// +required
	Spec MPIJobSpec `json:"spec,omitempty"`

	// What has been observed.
	Status JobStatus `json:"status,omitempty"`
}

// MPIJobSpec is what an MPIJob runs.
type MPIJobSpec struct {
	// Limits and clean-up rules.
	// +optional
	// +kubebuilder:default={}
	RunPolicy RunPolicy `json:"runPolicy"`

	// The pods, under the keys Launcher and Worker. The main container is the first.
	// +kubebuilder:validation:MinProperties=1
	// +kubebuilder:validation:MaxProperties=2
	// +kubebuilder:validation:XValidation:rule="self.all(k, k.lowerAscii() in ['launcher', 'worker'])",message="the replica types are Launcher and Worker"
	// +kubebuilder:validation:XValidation:rule="self.exists(k, k.lowerAscii() == 'launcher' && (!has(self[k].replicas) || self[k].replicas == 1))",message="there must be a Launcher with exactly 1 replica"
	// +kubebuilder:validation:XValidation:rule="self.all(k, !has(self[k].template.spec) || self[k].template.spec.containers.all(c, has(c.image) && c.image != ''))",message="every container needs an image"
	MPIReplicaSpecs map[ReplicaType]*ReplicaSpec `json:"mpiReplicaSpecs"`

	// The ranks that each worker takes. The default is 1.
	// +kubebuilder:validation:Minimum=1
	SlotsPerWorker *int32 `json:"slotsPerWorker,omitempty"`

	// The workers' container in which ranks run. The default is the first.
	MainContainer string `json:"mainContainer,omitempty"`

	// The older form of runPolicy.cleanPodPolicy, which overrules it.
	CleanPodPolicy *CleanPodPolicy `json:"cleanPodPolicy,omitempty"`

	// Lists the launcher as the first host.
	RunLauncherAsWorker *bool `json:"runLauncherAsWorker,omitempty"`

	// Where the job's SSH keys are mounted. A job that has it is one of v2beta1, and
	// reaches its workers by SSH. That version sets it to /root/.ssh by default.
	SSHAuthMountPath string `json:"sshAuthMountPath,omitempty"`

	// The launcher waits for its workers either way, but for one case: under
	// AtStartup, one that names another scheduler is made with the rest of its gang.
	LauncherCreationPolicy LauncherCreationPolicy `json:"launcherCreationPolicy,omitempty"`

	// Which MPI the host file and the variables are for.
	MPIImplementation MPIImplementation `json:"mpiImplementation,omitempty"`
}

// LauncherCreationPolicy says when an MPIJob's launcher is made.
// +kubebuilder:validation:Enum=AtStartup;WaitForWorkersReady;""
type LauncherCreationPolicy string

// The launcher creation policies.
const (
	LauncherAtStartup           LauncherCreationPolicy = "AtStartup"
	LauncherWaitForWorkersReady LauncherCreationPolicy = "WaitForWorkersReady"
)

// MPIImplementation is a family of MPI libraries.
// +kubebuilder:validation:Enum=OpenMPI;Intel;MPICH;""
type MPIImplementation string

// The implementations.
const (
	OpenMPI  MPIImplementation = "OpenMPI"
	IntelMPI MPIImplementation = "Intel"
	MPICH    MPIImplementation = "MPICH"
)

// DefaultSSHAuthMountPath is that of a v2beta1 MPIJob.
const DefaultSSHAuthMountPath = "/root/.ssh"

// MPIJobList is a list of MPIJobs.
// +kubebuilder:object:root=true
type MPIJobList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []MPIJob `json:"items"`
}
