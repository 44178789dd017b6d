package v1

import corev1 "k8s.io/api/core/v1"

// ReplicaType names a group of identical pods. Its case does not matter.
type ReplicaType string

// The replica types.
const (
	ReplicaChief        ReplicaType = "Chief"
	ReplicaMaster       ReplicaType = "Master"
	ReplicaPS           ReplicaType = "PS"
	ReplicaWorker       ReplicaType = "Worker"
	ReplicaEvaluator    ReplicaType = "Evaluator"
	ReplicaLauncher     ReplicaType = "Launcher"
	ReplicaScheduler    ReplicaType = "Scheduler"
	ReplicaServer       ReplicaType = "Server"
	ReplicaTunerTracker ReplicaType = "TunerTracker"
	ReplicaTunerServer  ReplicaType = "TunerServer"
	ReplicaTuner        ReplicaType = "Tuner"
)

// RestartPolicy says what happens when a replica exits.
// +kubebuilder:validation:Enum=Always;OnFailure;Never;ExitCode;""
type RestartPolicy string

// The restart policies.
const (
	RestartAlways    RestartPolicy = "Always"
	RestartOnFailure RestartPolicy = "OnFailure"
	RestartNever     RestartPolicy = "Never"
	RestartExitCode  RestartPolicy = "ExitCode"
)

// ReplicaSpec describes a group of identical pods.
type ReplicaSpec struct {
	// How many pods to run. The default is 1.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=10000
	Replicas *int32 `json:"replicas,omitempty"`

	// The pod to run. Edits reach only pods that are made afterwards.
	// +required
	Template corev1.PodTemplateSpec `json:"template,omitempty"`

	// Never fails the job with the pod. OnFailure and Always restart the container, and
	// replace a pod that is lost. ExitCode replaces the pod after an exit code of 128 or
	// more and fails the job after a lower one. The default depends on the kind.
	RestartPolicy RestartPolicy `json:"restartPolicy,omitempty"`
}
