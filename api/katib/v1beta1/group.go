// Package v1beta1 holds Katib's kinds: an Experiment, and the Trials and the Suggestion that it makes.
//
// +kubebuilder:object:generate=true
// +groupName=kubeflow.org
package v1beta1

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the API group and version of the kinds in this package.
var GroupVersion = schema.GroupVersion{Group: "kubeflow.org", Version: "v1beta1"}

// The kinds that commands act on.
var (
	ExperimentKind = GroupVersion.WithKind("Experiment")
	TrialKind      = GroupVersion.WithKind("Trial")
)

// AddToScheme registers the kinds in this package.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &Experiment{}, &ExperimentList{}, &Trial{}, &TrialList{}, &Suggestion{}, &SuggestionList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}

const (
	// ExperimentLabel and TrialLabel hold the names of those that a Trial, a job or a pod belongs to.
	ExperimentLabel = "katib.kubeflow.org/experiment"
	TrialLabel      = "katib.kubeflow.org/trial"
	// TemplatesLabel, with the value TemplatesValue, lets Experiments of every namespace read a ConfigMap.
	TemplatesLabel = "katib.kubeflow.org/component"
	TemplatesValue = "trial-templates"
	// TrialVariable gives the primary container its trial's name.
	TrialVariable = "KATIB_TRIAL_NAME"
)

// ConditionType is a stage of an Experiment, a Trial or a Suggestion.
type ConditionType string

// The stages. Restarting is only an Experiment's, and the last three are only a Trial's.
const (
	Created            ConditionType = "Created"
	Running            ConditionType = "Running"
	Restarting         ConditionType = "Restarting"
	Succeeded          ConditionType = "Succeeded"
	Failed             ConditionType = "Failed"
	Killed             ConditionType = "Killed"
	MetricsUnavailable ConditionType = "MetricsUnavailable"
	EarlyStopped       ConditionType = "EarlyStopped"
)

// Condition says whether a stage holds.
type Condition struct {
	Type    ConditionType          `json:"type"`
	Status  corev1.ConditionStatus `json:"status"`
	Reason  string                 `json:"reason,omitempty"`
	Message string                 `json:"message,omitempty"`
	// +nullable
	LastUpdateTime metav1.Time `json:"lastUpdateTime,omitzero"`
	// +nullable
	LastTransitionTime metav1.Time `json:"lastTransitionTime,omitzero"`
}

// Course is what all three statuses have.
type Course struct {
	StartTime         *metav1.Time `json:"startTime,omitempty"`
	CompletionTime    *metav1.Time `json:"completionTime,omitempty"`
	LastReconcileTime *metav1.Time `json:"lastReconcileTime,omitempty"`
	// Conditions end with the present one.
	Conditions []Condition `json:"conditions,omitempty"`
}

// Present returns the latest condition that holds, or an empty one.
func (c Course) Present() Condition {
	for _, condition := range slices.Backward(c.Conditions) {
		if condition.Status == corev1.ConditionTrue {
			return condition
		}
	}
	return Condition{}
}

// Ended reports whether the present condition is a last one.
func (c Course) Ended() bool {
	return !slices.Contains([]ConditionType{"", Created, Running, Restarting}, c.Present().Type)
}

// Enter makes a condition the present one. Of the others, only Created still holds.
func (c *Course) Enter(stage ConditionType, reason, message string, now metav1.Time) {
	next := Condition{Type: stage, Status: corev1.ConditionTrue, Reason: reason, Message: message, LastUpdateTime: now, LastTransitionTime: now}
	if present := c.Present(); present.Type == stage && present.Reason == reason && present.Message == message {
		return
	} else if present.Type == stage {
		next.LastTransitionTime = present.LastTransitionTime
	}
	c.Conditions = slices.DeleteFunc(slices.Clone(c.Conditions), func(other Condition) bool { return other.Type == stage })
	for i := range c.Conditions {
		if other := &c.Conditions[i]; other.Type != Created && other.Status == corev1.ConditionTrue {
			other.Status, other.LastUpdateTime, other.LastTransitionTime = corev1.ConditionFalse, now, now
		}
	}
	if c.Conditions, c.CompletionTime = append(c.Conditions, next), nil; c.Ended() {
		c.CompletionTime = &now
	}
	if c.StartTime == nil {
		c.StartTime = &now
	}
}
