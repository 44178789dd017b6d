// Package v1alpha1 holds the kinds of Kubeflow Trainer: TrainJob and the runtimes that it refers to.
//
// +kubebuilder:object:generate=true
// +groupName=trainer.kubeflow.org
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the API group and version of the kinds in this package.
var GroupVersion = schema.GroupVersion{Group: "trainer.kubeflow.org", Version: "v1alpha1"}

// The kinds.
const (
	TrainJobKind               = "TrainJob"
	TrainingRuntimeKind        = "TrainingRuntime"
	ClusterTrainingRuntimeKind = "ClusterTrainingRuntime"
)

// AddToScheme registers the kinds in this package.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &TrainJob{}, &TrainJobList{},
		&TrainingRuntime{}, &TrainingRuntimeList{}, &ClusterTrainingRuntime{}, &ClusterTrainingRuntimeList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}

// StepLabel, on the template of a replicated job, says which part of a TrainJob's spec applies to it.
const StepLabel = "trainer.kubeflow.org/trainjob-ancestor-step"

// The values of StepLabel. An initializer's container is named as its step is.
const (
	TrainerStep            = "trainer"
	DatasetInitializerStep = "dataset-initializer"
	ModelInitializerStep   = "model-initializer"
)

// Names that have a meaning in a runtime.
const (
	// Node names the container that trains, and the replicated job of the nodes.
	Node = "node"
	// Launcher names the replicated job that runs mpirun.
	Launcher = "launcher"
)

// Labels by which clients find a TrainJob's pods.
const (
	// JobSetNameLabel is the TrainJob's name.
	JobSetNameLabel = "jobset.sigs.k8s.io/jobset-name"
	// ReplicatedJobLabel is the name of the pod's replicated job.
	ReplicatedJobLabel = "jobset.sigs.k8s.io/replicatedjob-name"
	// JobIndexLabel is always "0", as a replicated job has one replica.
	JobIndexLabel = "jobset.sigs.k8s.io/job-index"
)
