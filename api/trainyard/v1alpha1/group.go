// Package v1alpha1 holds Trainyard's own kinds.
//
// +kubebuilder:object:generate=true
// +groupName=trainyard.dev
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the API group and version of the kinds in this package.
var GroupVersion = schema.GroupVersion{Group: "trainyard.dev", Version: "v1alpha1"}

// AddToScheme registers the kinds in this package.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &Login{}, &LoginList{}, &PipelineRun{}, &PipelineRunList{}, &PipelineSchedule{}, &PipelineScheduleList{},
		&PipelineExperiment{}, &PipelineExperimentList{}, &PipelineDefinition{}, &PipelineDefinitionList{}, &PipelineVersion{}, &PipelineVersionList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
