// Package v1 holds the kubeflow.org/v1 training kinds and the Notebook that Trainyard serves.
//
// +kubebuilder:object:generate=true
// +groupName=kubeflow.org
package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the API group and version of the kinds in this package.
var GroupVersion = schema.GroupVersion{Group: "kubeflow.org", Version: "v1"}

// MPIOperatorVersion is the MPIJob's other version, which has the same fields.
var MPIOperatorVersion = schema.GroupVersion{Group: GroupVersion.Group, Version: "v2beta1"}

// AddToScheme registers the kinds in this package.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion,
		&PyTorchJob{}, &PyTorchJobList{}, &TFJob{}, &TFJobList{}, &XGBoostJob{}, &XGBoostJobList{}, &JAXJob{}, &JAXJobList{},
		&PaddleJob{}, &PaddleJobList{}, &MXJob{}, &MXJobList{}, &MPIJob{}, &MPIJobList{}, &Notebook{}, &NotebookList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}

// Labels on a job's pods and Services.
const (
	// OperatorNameLabel is "<kind in lower case>-controller".
	OperatorNameLabel = "training.kubeflow.org/operator-name"
	// JobNameLabel is the job's name.
	JobNameLabel = "training.kubeflow.org/job-name"
	// ReplicaTypeLabel is the replica type in lower case.
	ReplicaTypeLabel = "training.kubeflow.org/replica-type"
	// ReplicaIndexLabel is the replica's number within its type, from 0.
	ReplicaIndexLabel = "training.kubeflow.org/replica-index"
	// JobRoleLabel is "master" on the pod that leads the job, and absent on others.
	JobRoleLabel = "training.kubeflow.org/job-role"
)
