package v1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// NotebookKind is that of a Notebook, which is also served as NotebookBetaVersion.
var NotebookKind = GroupVersion.WithKind("Notebook")

// NotebookBetaVersion has the same fields.
const NotebookBetaVersion = "v1beta1"

// NotebookNameLabel, on a Notebook's pod, is its name.
const NotebookNameLabel = "notebook-name"

// Annotations of a Notebook.
const (
	// NotebookStopped, with any value, keeps it from running.
	NotebookStopped = "kubeflow-resource-stopped"
	// NotebookLastActivity is when it was last seen in use, in RFC 3339.
	NotebookLastActivity = "notebooks.kubeflow.org/last-activity"
	// NotebookRewriteURI replaces the prefix of the paths that its server is asked for.
	NotebookRewriteURI = "notebooks.kubeflow.org/http-rewrite-uri"
	// NotebookHeaders is a JSON object of headers that its server is sent.
	NotebookHeaders = "notebooks.kubeflow.org/http-headers-request-set"
)

// Notebook runs a server such as JupyterLab.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Ready",type=integer,JSONPath=`.status.readyReplicas`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Blocked",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Blocked")].message`
// +kubebuilder:validation:XValidation:rule="self.metadata.name.matches('^[a-z]([-a-z0-9]{0,50}[a-z0-9])?$')",message="metadata.name must start with a letter and hold at most 52 lower-case letters, digits and hyphens"
type Notebook struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// What to run.
	// +required
	Spec NotebookSpec `json:"spec,omitempty"`

	// What has been observed.
	Status NotebookStatus `json:"status,omitempty"`
}

// NotebookSpec is what a Notebook runs.
// +kubebuilder:validation:XValidation:rule="size(self.template.spec.containers) > 0",message="a notebook needs a container"
// +kubebuilder:validation:XValidation:rule="self.template.spec.containers.all(c, has(c.image) && size(c.image) > 0)",message="every container needs an image"
type NotebookSpec struct {
	// The pod. Its first container is the server, and listens on its first port, or else on 8888.
	Template NotebookTemplateSpec `json:"template"`
}

// NotebookTemplateSpec holds a pod's spec.
type NotebookTemplateSpec struct {
	Spec corev1.PodSpec `json:"spec"`
}

// NotebookStatus is what has been observed of a Notebook.
type NotebookStatus struct {
	// Those of its pod, and the types below.
	// +optional
	Conditions []NotebookCondition `json:"conditions"`
	// 1 while its server answers.
	// +optional
	ReadyReplicas int32 `json:"readyReplicas"`
	// The state of its server's container.
	// +optional
	ContainerState corev1.ContainerState `json:"containerState"`
}

// The types of a Notebook's conditions that are not its pod's.
const (
	// NotebookBlocked says why it has no pod.
	NotebookBlocked = "Blocked"
	// NotebookGuarded says whether its server refuses those who lack its token.
	NotebookGuarded = "Guarded"
)

// NotebookCondition is one fact about a Notebook.
type NotebookCondition struct {
	Type   string `json:"type"`
	Status string `json:"status"`
	// +optional
	// +nullable
	LastProbeTime metav1.Time `json:"lastProbeTime,omitzero"`
	// +optional
	// +nullable
	LastTransitionTime metav1.Time `json:"lastTransitionTime,omitzero"`
	Reason             string      `json:"reason,omitempty"`
	Message            string      `json:"message,omitempty"`
	// Of Blocked: the generation of the Notebook that it is about.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
}

// NotebookList is a list of Notebooks.
// +kubebuilder:object:root=true
type NotebookList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Notebook `json:"items"`
}
