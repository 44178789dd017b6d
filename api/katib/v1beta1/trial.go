package v1beta1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Trial runs one job of an Experiment, which has the same name.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=all;kubeflow;katib
// +kubebuilder:printcolumn:name="Type",type=string,JSONPath=`.status.conditions[-1:].type`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[-1:].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Trial struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   TrialSpec   `json:"spec"`
	Status TrialStatus `json:"status,omitzero"`
}

// TrialList is a list of Trials.
//
// +kubebuilder:object:root=true
type TrialList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Trial `json:"items"`
}

// TrialSpec is a job, and the values that are in it.
type TrialSpec struct {
	Objective            Objective `json:"objective"`
	ParameterAssignments []Setting `json:"parameterAssignments,omitempty"`
	// +kubebuilder:pruning:PreserveUnknownFields
	RunSpec          runtime.RawExtension `json:"runSpec"`
	RetainRun        bool                 `json:"retainRun,omitempty"`
	MetricsCollector *MetricsCollector    `json:"metricsCollector,omitempty"`
	Reading          `json:",inline"`
	// Milestones are the counts of reports at which early stopping judges the trial. Katib has no such field.
	Milestones []int32 `json:"milestones,omitempty"`
}

// TrialStatus is how a trial stands. Katib's has neither JobUID nor Marks.
type TrialStatus struct {
	Course      `json:",inline"`
	Observation *Observation `json:"observation,omitempty"`
	// JobUID finds the job's logs and outputs once it is gone.
	JobUID string `json:"jobUID,omitempty"`
	// Marks has one for each milestone that has been reached.
	Marks []Mark `json:"marks,omitempty"`
}

// Mark sums the objective's values up to a milestone, as text. Both are NaN if the last of them is not finite.
type Mark struct {
	Best string `json:"best"`
	Mean string `json:"mean"`
}

// Suggestion lists what an Experiment of the same name has tried. It is only a view: no pod serves it, and nothing reads it back.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=all;kubeflow;katib
// +kubebuilder:printcolumn:name="Type",type=string,JSONPath=`.status.conditions[-1:].type`
// +kubebuilder:printcolumn:name="Assigned",type=integer,JSONPath=`.status.suggestionCount`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Suggestion struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   SuggestionSpec   `json:"spec"`
	Status SuggestionStatus `json:"status,omitzero"`
}

// SuggestionList is a list of Suggestions.
//
// +kubebuilder:object:root=true
type SuggestionList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Suggestion `json:"items"`
}

// SuggestionSpec repeats the Experiment's.
type SuggestionSpec struct {
	Algorithm     Algorithm  `json:"algorithm"`
	EarlyStopping *Algorithm `json:"earlyStopping,omitempty"`
	Requests      int32      `json:"requests,omitempty"`
	ResumePolicy  string     `json:"resumePolicy,omitempty"`
}

// SuggestionStatus has the latest trials' values.
type SuggestionStatus struct {
	Course          `json:",inline"`
	SuggestionCount int32        `json:"suggestionCount,omitempty"`
	Suggestions     []Assignment `json:"suggestions,omitempty"`
}

// Assignment is one trial's values.
type Assignment struct {
	Name                 string    `json:"name"`
	ParameterAssignments []Setting `json:"parameterAssignments,omitempty"`
}
