package v1beta1

import (
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Experiment searches for the parameters with which a job does best.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=all;kubeflow;katib
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 40",message="the name must have at most 40 characters"
// +kubebuilder:validation:XValidation:rule="!has(oldSelf.status) || !has(oldSelf.status.completionTime) || self.spec.resumePolicy != 'Never' || !has(self.spec.maxTrialCount) || has(oldSelf.spec.maxTrialCount) && self.spec.maxTrialCount <= oldSelf.spec.maxTrialCount",message="it has ended, and its resumePolicy is Never; make that LongRunning too"
// +kubebuilder:validation:XValidation:rule="!has(oldSelf.status) || !has(oldSelf.spec.parameters) || has(self.spec.parameters) && self.spec.parameters == oldSelf.spec.parameters",message="the parameters cannot change; make a new Experiment"
// +kubebuilder:printcolumn:name="Type",type=string,JSONPath=`.status.conditions[-1:].type`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[-1:].status`
// +kubebuilder:printcolumn:name="Trials",type=integer,JSONPath=`.status.trials`
// +kubebuilder:printcolumn:name="Best",type=string,JSONPath=`.status.currentOptimalTrial.bestTrialName`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Experiment struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   ExperimentSpec   `json:"spec"`
	Status ExperimentStatus `json:"status,omitzero"`
}

// ExperimentList is a list of Experiments.
//
// +kubebuilder:object:root=true
type ExperimentList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Experiment `json:"items"`
}

// ExperimentSpec is what to search. Once it runs, only the three counts are meant to change.
type ExperimentSpec struct {
	// +kubebuilder:validation:MaxItems=100
	Parameters []Parameter `json:"parameters,omitempty"`
	// +kubebuilder:validation:XValidation:rule="self.type == oldSelf.type && self.objectiveMetricName == oldSelf.objectiveMetricName",message="the objective cannot change; make a new Experiment"
	Objective     Objective     `json:"objective"`
	Algorithm     Algorithm     `json:"algorithm"`
	EarlyStopping *Algorithm    `json:"earlyStopping,omitempty"`
	TrialTemplate TrialTemplate `json:"trialTemplate"`
	// +kubebuilder:default=3
	// +kubebuilder:validation:Minimum=1
	ParallelTrialCount *int32 `json:"parallelTrialCount,omitempty"`
	// +kubebuilder:validation:Minimum=1
	MaxTrialCount *int32 `json:"maxTrialCount,omitempty"`
	// MaxFailedTrialCount fails the Experiment once so many trials, and at least one, have failed or given no value.
	//
	// +kubebuilder:validation:Minimum=0
	MaxFailedTrialCount  *int32            `json:"maxFailedTrialCount,omitempty"`
	MetricsCollectorSpec *MetricsCollector `json:"metricsCollectorSpec,omitempty"`
	// NasConfig is for architecture search, which is not supported.
	//
	// +kubebuilder:pruning:PreserveUnknownFields
	NasConfig *runtime.RawExtension `json:"nasConfig,omitempty"`
	// ResumePolicy, unless it is Never, lets a higher maxTrialCount start an Experiment again that had reached it.
	//
	// +kubebuilder:default=Never
	// +kubebuilder:validation:Enum=Never;LongRunning;FromVolume
	ResumePolicy string `json:"resumePolicy,omitempty"`
}

// Parameter is one dimension of the search.
type Parameter struct {
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`
	// +kubebuilder:validation:Enum=double;int;discrete;categorical
	ParameterType string        `json:"parameterType"`
	FeasibleSpace FeasibleSpace `json:"feasibleSpace"`
}

// FeasibleSpace is a range, or a list.
type FeasibleSpace struct {
	Min  string   `json:"min,omitempty"`
	Max  string   `json:"max,omitempty"`
	Step string   `json:"step,omitempty"`
	List []string `json:"list,omitempty"`
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	Distribution Distribution `json:"distribution,omitempty"`
}

// Distribution is uniform, logUniform, normal or logNormal. It may also be the JSON of a
// list, because katib.search.categorical puts its values here.
type Distribution string

// UnmarshalJSON keeps anything but a string as its JSON.
func (d *Distribution) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*string)(d)) != nil {
		*d = Distribution(data)
	}
	return nil
}

// Objective says which trial is better.
type Objective struct {
	// +kubebuilder:validation:Enum=minimize;maximize
	Type string `json:"type"`
	// Goal ends the search once a trial has reached it.
	Goal *float64 `json:"goal,omitempty"`
	// +kubebuilder:validation:MaxLength=253
	ObjectiveMetricName   string   `json:"objectiveMetricName"`
	AdditionalMetricNames []string `json:"additionalMetricNames,omitempty"`
	// MetricStrategies say which of a metric's values counts: min, max or latest. Without one, it is the best.
	MetricStrategies []Setting `json:"metricStrategies,omitempty"`
}

// Setting is a name and its value.
type Setting struct {
	Name string `json:"name"`
	// +optional
	Value string `json:"value"`
}

// Algorithm chooses the trials, or those to stop early.
type Algorithm struct {
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:XValidation:rule="!(self in ['darts', 'enas', 'pbt'])",message="architecture search (darts, enas) and pbt are not supported; use tpe, random, grid, cmaes, sobol, bayesianoptimization or hyperband"
	AlgorithmName     string    `json:"algorithmName"`
	AlgorithmSettings []Setting `json:"algorithmSettings,omitempty"`
}

// TrialTemplate is the job that each trial runs, in TrialSpec or in a ConfigMap.
type TrialTemplate struct {
	// TrialSpec may have ${trialParameters.NAME} in any text.
	//
	// +kubebuilder:pruning:PreserveUnknownFields
	TrialSpec       *runtime.RawExtension `json:"trialSpec,omitempty"`
	ConfigMap       *ConfigMapSource      `json:"configMap,omitempty"`
	TrialParameters []TrialParameter      `json:"trialParameters,omitempty"`
	// Retain keeps a trial's job once it has ended. Its logs and outputs stay either way.
	Retain  bool `json:"retain,omitempty"`
	Reading `json:",inline"`
}

// Reading says how a trial's job is read.
type Reading struct {
	// PrimaryPodLabels and PrimaryContainerName say whose metrics count.
	PrimaryPodLabels     map[string]string `json:"primaryPodLabels,omitempty"`
	PrimaryContainerName string            `json:"primaryContainerName,omitempty"`
	// SuccessCondition and FailureCondition are GJSON paths. A job that ends without meeting one is taken at its word.
	SuccessCondition string `json:"successCondition,omitempty"`
	FailureCondition string `json:"failureCondition,omitempty"`
}

// ConfigMapSource names a key of a ConfigMap.
type ConfigMapSource struct {
	ConfigMapName      string `json:"configMapName"`
	ConfigMapNamespace string `json:"configMapNamespace,omitempty"`
	TemplatePath       string `json:"templatePath"`
}

// TrialParameter gives a name in the template the value of a parameter, or of ${trialSpec.Name} and the like.
type TrialParameter struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	Reference   string `json:"reference"`
}

// MetricsCollector says where a trial's metrics are.
type MetricsCollector struct {
	Source    *MetricsSource `json:"source,omitempty"`
	Collector *Collector     `json:"collector,omitempty"`
}

// Collector is StdOut, File, TensorFlowEvent or Push. Custom and PrometheusMetric are not supported.
type Collector struct {
	Kind string `json:"kind,omitempty"`
	// +kubebuilder:pruning:PreserveUnknownFields
	CustomCollector *runtime.RawExtension `json:"customCollector,omitempty"`
}

// MetricsSource is a collector's file, and how lines are read.
type MetricsSource struct {
	HTTPGet        *corev1.HTTPGetAction `json:"httpGet,omitempty"`
	FileSystemPath *FileSystemPath       `json:"fileSystemPath,omitempty"`
	Filter         *Filter               `json:"filter,omitempty"`
}

// FileSystemPath is a File, in the format TEXT or JSON, or a Directory.
type FileSystemPath struct {
	Path   string `json:"path,omitempty"`
	Kind   string `json:"kind,omitempty"`
	Format string `json:"format,omitempty"`
}

// Filter holds regular expressions whose first two groups are a name and a value.
type Filter struct {
	MetricsFormat []string `json:"metricsFormat,omitempty"`
}

// ExperimentStatus sums the trials up.
type ExperimentStatus struct {
	Course `json:",inline"`
	// +optional
	CurrentOptimalTrial OptimalTrial `json:"currentOptimalTrial"`

	RunningTrialList            []string `json:"runningTrialList,omitempty"`
	PendingTrialList            []string `json:"pendingTrialList,omitempty"`
	FailedTrialList             []string `json:"failedTrialList,omitempty"`
	SucceededTrialList          []string `json:"succeededTrialList,omitempty"`
	KilledTrialList             []string `json:"killedTrialList,omitempty"`
	EarlyStoppedTrialList       []string `json:"earlyStoppedTrialList,omitempty"`
	MetricsUnavailableTrialList []string `json:"metricsUnavailableTrialList,omitempty"`

	Trials                  int32 `json:"trials,omitempty"`
	TrialsSucceeded         int32 `json:"trialsSucceeded,omitempty"`
	TrialsFailed            int32 `json:"trialsFailed,omitempty"`
	TrialsKilled            int32 `json:"trialsKilled,omitempty"`
	TrialsPending           int32 `json:"trialsPending,omitempty"`
	TrialsRunning           int32 `json:"trialsRunning,omitempty"`
	TrialsEarlyStopped      int32 `json:"trialsEarlyStopped,omitempty"`
	TrialMetricsUnavailable int32 `json:"trialMetricsUnavailable,omitempty"`
}

// OptimalTrial is the best that has ended.
type OptimalTrial struct {
	BestTrialName        string    `json:"bestTrialName,omitempty"`
	ParameterAssignments []Setting `json:"parameterAssignments,omitempty"`
	// +optional
	Observation Observation `json:"observation"`
}

// Observation sums a trial's metrics up.
type Observation struct {
	Metrics []Metric `json:"metrics,omitempty"`
}

// Metric holds numbers as text, or "unavailable".
type Metric struct {
	Name   string `json:"name"`
	Min    string `json:"min,omitempty"`
	Max    string `json:"max,omitempty"`
	Latest string `json:"latest,omitempty"`
}
