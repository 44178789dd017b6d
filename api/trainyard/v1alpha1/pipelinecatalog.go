package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Title is what Kubeflow's client calls something.
type Title struct {
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=1024
	DisplayName string `json:"displayName"`
	// Name, if set, is unique in its place instead.
	//
	// +kubebuilder:validation:MaxLength=1024
	Name string `json:"name,omitempty"`
	// +kubebuilder:validation:MaxLength=16384
	Description string `json:"description,omitempty"`
}

// PipelineExperiment groups the runs and schedules whose label trainyard.dev/experiment names it.
//
// +kubebuilder:object:root=true
// +kubebuilder:printcolumn:name="Title",type=string,JSONPath=`.spec.displayName`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type PipelineExperiment struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec Title `json:"spec"`
}

// PipelineExperimentList is a list of PipelineExperiments.
//
// +kubebuilder:object:root=true
type PipelineExperimentList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []PipelineExperiment `json:"items"`
}

// PipelineDefinition is an uploaded pipeline. Its content is in the PipelineVersions whose label trainyard.dev/pipeline names it.
//
// +kubebuilder:object:root=true
// +kubebuilder:printcolumn:name="Title",type=string,JSONPath=`.spec.displayName`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type PipelineDefinition struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec Title `json:"spec"`
}

// PipelineDefinitionList is a list of PipelineDefinitions.
//
// +kubebuilder:object:root=true
type PipelineDefinitionList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []PipelineDefinition `json:"items"`
}

// PipelineVersion is one upload of a PipelineDefinition.
//
// +kubebuilder:object:root=true
// +kubebuilder:printcolumn:name="Title",type=string,JSONPath=`.spec.displayName`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type PipelineVersion struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec PipelineVersionSpec `json:"spec"`
}

// PipelineVersionSpec is a version's name and content.
//
// +kubebuilder:validation:XValidation:rule="self.pipeline == oldSelf.pipeline",message="the pipeline cannot change; upload a new version"
type PipelineVersionSpec struct {
	Title    `json:",inline"`
	Pipeline PipelineSource `json:"pipeline"`
}

// PipelineVersionList is a list of PipelineVersions.
//
// +kubebuilder:object:root=true
type PipelineVersionList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []PipelineVersion `json:"items"`
}
