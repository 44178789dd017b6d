package v1alpha1

import (
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trainyard-ml/trainyard/api/trainyard"
)

// PipelineRunKind is the group, version and kind of a PipelineRun.
var PipelineRunKind = GroupVersion.WithKind("PipelineRun")

// PipelineRun runs a Kubeflow pipeline once. The state of each step is in the
// file store, so the object's size does not depend on their number.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 63",message="the name must have at most 63 characters"
// +kubebuilder:printcolumn:name="State",type=string,JSONPath=`.status.state`
// +kubebuilder:printcolumn:name="Running",type=integer,JSONPath=`.status.steps.active`
// +kubebuilder:printcolumn:name="Succeeded",type=integer,JSONPath=`.status.steps.succeeded`
// +kubebuilder:printcolumn:name="Failed",type=integer,JSONPath=`.status.steps.failed`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type PipelineRun struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   PipelineRunSpec   `json:"spec"`
	Status PipelineRunStatus `json:"status,omitzero"`
}

// PipelineSource is a compiled pipeline: v2 IR, an Argo Workflow or a v1 component.
//
// +kubebuilder:validation:XValidation:rule="has(self.text) != has(self.gzip)",message="give either text or gzip"
type PipelineSource struct {
	// Text is its YAML or JSON.
	//
	// +kubebuilder:validation:MaxLength=1000000
	Text string `json:"text,omitempty"`
	// Gzip is that text, compressed, in base64. It is a string as validation rules misread bytes.
	//
	// +kubebuilder:validation:MaxLength=1000000
	Gzip string `json:"gzip,omitempty"`
}

// RunTemplate says what to run.
type RunTemplate struct {
	Pipeline PipelineSource `json:"pipeline"`
	// Parameters are the pipeline's arguments. A string is converted to its parameter's type. Changing a run's fails it.
	Parameters map[string]apiextensionsv1.JSON `json:"parameters,omitempty"`
	// ServiceAccountName replaces the pipeline's own.
	//
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$`
	ServiceAccountName string `json:"serviceAccountName,omitempty"`
	// NoCache runs every step, whatever the cache holds.
	NoCache bool `json:"noCache,omitempty"`
	// Fit drops the GPUs, selectors and requests that the machine of local mode cannot meet.
	Fit bool `json:"fit,omitempty"`
	// Parallelism is the most steps under way at once, if the pipeline allows as many.
	//
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000
	Parallelism int32 `json:"parallelism,omitempty"`
}

// PipelineRunSpec is what to run, and how it is steered.
//
// +kubebuilder:validation:XValidation:rule="self.pipeline == oldSelf.pipeline",message="the pipeline cannot change; make a new run"
// +kubebuilder:validation:XValidation:rule="has(self.serviceAccountName) ? has(oldSelf.serviceAccountName) && self.serviceAccountName == oldSelf.serviceAccountName : !has(oldSelf.serviceAccountName)",message="the service account cannot change; make a new run"
type PipelineRunSpec struct {
	RunTemplate `json:",inline"`

	// DisplayName is what Kubeflow's client calls the run.
	//
	// +kubebuilder:validation:MaxLength=1024
	DisplayName string `json:"displayName,omitempty"`
	// ScheduledAt is when a schedule was due to make the run.
	ScheduledAt *metav1.Time `json:"scheduledAt,omitempty"`

	// Suspend stops the steps under way. They start again once it is false.
	Suspend bool `json:"suspend,omitempty"`
	// Terminate cancels all steps but the exit handlers, and so fails the run.
	Terminate bool `json:"terminate,omitempty"`
	// Resumes, when raised on a failed run, runs again what did not succeed.
	//
	// +kubebuilder:validation:Minimum=0
	Resumes int32 `json:"resumes,omitempty"`
}

// RunState is where a run stands.
type RunState string

// The states of a run.
const (
	RunQueued    RunState = "Queued"
	RunStarting  RunState = "Starting"
	RunRunning   RunState = "Running"
	RunSuspended RunState = "Suspended"
	RunSucceeded RunState = "Succeeded"
	RunFailed    RunState = "Failed"
)

// PipelineRunStatus sums a run up.
type PipelineRunStatus struct {
	State RunState `json:"state,omitempty"`
	// Reason and Message say why the run failed, or what it waits for.
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
	// Resumes is the spec's, once the controller has acted on it.
	Resumes    int32        `json:"resumes,omitempty"`
	StartedAt  *metav1.Time `json:"startedAt,omitempty"`
	FinishedAt *metav1.Time `json:"finishedAt,omitempty"`
	// ExpiresAt is when the pipeline's time to live has the run deleted.
	ExpiresAt *metav1.Time `json:"expiresAt,omitempty"`
	Steps     StepCounts   `json:"steps,omitzero"`
	// Conditions holds Succeeded, which is Unknown until the run ends.
	//
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// StepCounts counts the steps that a run has reached, without its graphs and loops.
type StepCounts struct {
	Active    int32 `json:"active,omitempty"`
	Succeeded int32 `json:"succeeded,omitempty"`
	// Cached are among the Succeeded.
	Cached int32 `json:"cached,omitempty"`
	Failed int32 `json:"failed,omitempty"`
	// Skipped did not run, because of a condition or of a failure before them.
	Skipped int32 `json:"skipped,omitempty"`
}

// State is the status's, unless the controller has yet to act on a resume.
func (r *PipelineRun) State() RunState {
	if r.Status.State == "" || r.Status.State == RunFailed && r.Spec.Resumes > r.Status.Resumes {
		return RunStarting
	}
	return r.Status.State
}

// Finished reports whether the run has succeeded or failed.
func (r *PipelineRun) Finished() bool { return r.State() == RunSucceeded || r.State() == RunFailed }

// PipelineRunList is a list of PipelineRuns.
//
// +kubebuilder:object:root=true
type PipelineRunList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []PipelineRun `json:"items"`
}

// Fresh returns a run that does the same, without what a server, a controller or a person has added since it was made.
func (r *PipelineRun) Fresh() *PipelineRun {
	copied := r.DeepCopy()
	delete(copied.Labels, trainyard.Schedule)
	for _, added := range []string{trainyard.Submission, trainyard.Archived, trainyard.CreatedAt} {
		delete(copied.Annotations, added)
	}
	return &PipelineRun{
		TypeMeta:   copied.TypeMeta,
		ObjectMeta: metav1.ObjectMeta{Namespace: r.Namespace, Name: r.Name, GenerateName: r.GenerateName, Labels: copied.Labels, Annotations: copied.Annotations},
		Spec:       PipelineRunSpec{RunTemplate: copied.Spec.RunTemplate, DisplayName: r.Spec.DisplayName, Suspend: r.Spec.Suspend && r.UID == ""},
	}
}
