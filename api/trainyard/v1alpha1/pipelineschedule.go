package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// PipelineScheduleKind is the group, version and kind of a PipelineSchedule.
var PipelineScheduleKind = GroupVersion.WithKind("PipelineSchedule")

// PipelineSchedule makes a PipelineRun whenever it is due. Its runs outlive it.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 50",message="the name must have at most 50 characters"
// +kubebuilder:printcolumn:name="Suspended",type=boolean,JSONPath=`.spec.suspend`
// +kubebuilder:printcolumn:name="Next",type=string,JSONPath=`.status.nextAt`
// +kubebuilder:printcolumn:name="Last run",type=string,JSONPath=`.status.lastRun`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.message`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type PipelineSchedule struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   PipelineScheduleSpec   `json:"spec"`
	Status PipelineScheduleStatus `json:"status,omitzero"`
}

// PipelineScheduleSpec says what to run, and when.
//
// +kubebuilder:validation:XValidation:rule="has(self.cron) != has(self.intervalSeconds)",message="give either cron or intervalSeconds"
type PipelineScheduleSpec struct {
	// Run is what each run does. Its parameters may hold [[ScheduledTime]], [[CurrentTime]], [[Index]] and [[RunUUID]].
	Run RunTemplate `json:"run"`
	// DisplayName is what Kubeflow's client calls the schedule.
	//
	// +kubebuilder:validation:MaxLength=1024
	DisplayName string `json:"displayName,omitempty"`

	// Cron has five fields, or six with the seconds first, or is a word such as @daily.
	//
	// +kubebuilder:validation:MaxLength=256
	Cron string `json:"cron,omitempty"`
	// TimeZone is that of Cron, such as Europe/Oslo. The default is UTC.
	//
	// +kubebuilder:validation:MaxLength=64
	TimeZone string `json:"timeZone,omitempty"`
	// IntervalSeconds is the time from the start to the first run, and between runs.
	//
	// +kubebuilder:validation:Minimum=1
	IntervalSeconds int32 `json:"intervalSeconds,omitempty"`
	// Runs are due after StartAt, which defaults to the schedule's creation, and not after EndAt.
	StartAt *metav1.Time `json:"startAt,omitempty"`
	EndAt   *metav1.Time `json:"endAt,omitempty"`

	// MaxConcurrency is how many of its runs may be unfinished. The default is 1.
	//
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=100
	MaxConcurrency int32 `json:"maxConcurrency,omitempty"`
	// CatchUp makes a run for every time that was missed. Otherwise only the latest gets one.
	CatchUp bool `json:"catchUp,omitempty"`
	// Keep, if set, is how many finished runs stay. The logs and outputs of the others stay in the file store.
	//
	// +kubebuilder:validation:Minimum=1
	Keep    int32 `json:"keep,omitempty"`
	Suspend bool  `json:"suspend,omitempty"`
}

// PipelineScheduleStatus says what a schedule has done, and will do.
type PipelineScheduleStatus struct {
	// Runs counts those that it has made. LastRun names the newest, which was due at LastAt.
	Runs    int64        `json:"runs,omitempty"`
	LastRun string       `json:"lastRun,omitempty"`
	LastAt  *metav1.Time `json:"lastAt,omitempty"`
	// NextAt is when the next is due. It is in the past while Message says what that waits for.
	NextAt  *metav1.Time `json:"nextAt,omitempty"`
	Message string       `json:"message,omitempty"`
}

// PipelineScheduleList is a list of PipelineSchedules.
//
// +kubebuilder:object:root=true
type PipelineScheduleList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []PipelineSchedule `json:"items"`
}
