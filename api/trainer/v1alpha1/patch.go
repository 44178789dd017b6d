package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// RuntimePatch is one party's changes to a job's runtime.
type RuntimePatch struct {
	// Who keeps this entry, such as example.com/platform.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Manager string `json:"manager"`

	// When the entry was written, if its manager says so.
	Time *metav1.Time `json:"time,omitempty"`

	// The changes, in the shape of a runtime's spec.
	TrainingRuntimeSpec *RuntimeSpecPatch `json:"trainingRuntimeSpec,omitempty"`
}

// RuntimeSpecPatch mirrors RuntimeSpec.
type RuntimeSpecPatch struct {
	// Changes to the pod templates of replicated jobs, merged as kubectl patch merges them.
	Template *JobSetTemplatePatch `json:"template,omitempty"`
}

// JobSetTemplatePatch mirrors JobSetTemplate.
type JobSetTemplatePatch struct {
	Metadata *metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec     *JobSetSpecPatch   `json:"spec,omitempty"`
}

// JobSetSpecPatch mirrors JobSetSpec.
type JobSetSpecPatch struct {
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=100
	ReplicatedJobs []ReplicatedJobPatch `json:"replicatedJobs,omitempty"`
}

// ReplicatedJobPatch changes the replicated job of its name.
type ReplicatedJobPatch struct {
	// +kubebuilder:validation:MaxLength=253
	Name     string            `json:"name"`
	Template *JobTemplatePatch `json:"template,omitempty"`
}

// JobTemplatePatch mirrors a Job's template.
type JobTemplatePatch struct {
	Metadata *metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec     *JobSpecPatch      `json:"spec,omitempty"`
}

// JobSpecPatch mirrors a Job's spec.
type JobSpecPatch struct {
	Template *PodTemplatePatch `json:"template,omitempty"`
}

// PodTemplatePatch mirrors a pod's template.
type PodTemplatePatch struct {
	Metadata *metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec     *PodSpecPatch      `json:"spec,omitempty"`
}

// PodSpecPatch holds the fields of a pod that a job may change.
type PodSpecPatch struct {
	ServiceAccountName *string `json:"serviceAccountName,omitempty"`
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=128
	Volumes []corev1.Volume `json:"volumes,omitempty"`
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=64
	InitContainers []ContainerPatch `json:"initContainers,omitempty"`
	// +listType=map
	// +listMapKey=name
	Containers []ContainerPatch `json:"containers,omitempty"`
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=64
	ImagePullSecrets []corev1.LocalObjectReference `json:"imagePullSecrets,omitempty"`
	SecurityContext  *corev1.PodSecurityContext    `json:"securityContext,omitempty"`
	NodeSelector     map[string]string             `json:"nodeSelector,omitempty"`
	Affinity         *corev1.Affinity              `json:"affinity,omitempty"`
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=128
	Tolerations []corev1.Toleration `json:"tolerations,omitempty"`
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=16
	SchedulingGates []corev1.PodSchedulingGate `json:"schedulingGates,omitempty"`
	// +kubebuilder:validation:Minimum=0
	TerminationGracePeriodSeconds *int64 `json:"terminationGracePeriodSeconds,omitempty"`
}

// ContainerPatch changes the container of its name.
type ContainerPatch struct {
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=128
	Env []corev1.EnvVar `json:"env,omitempty"`
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=128
	VolumeMounts    []corev1.VolumeMount    `json:"volumeMounts,omitempty"`
	SecurityContext *corev1.SecurityContext `json:"securityContext,omitempty"`
}

// PodSpecOverride is a patch in the form of Trainer 2.0.
type PodSpecOverride struct {
	TargetJobs   []TargetJob `json:"targetJobs,omitempty"`
	PodSpecPatch `json:",inline"`
}

// PodTemplateOverride is a patch in the form of Trainer 2.1.
type PodTemplateOverride struct {
	TargetJobs       []TargetJob `json:"targetJobs,omitempty"`
	PodTemplatePatch `json:",inline"`
}

// TargetJob names a replicated job.
type TargetJob struct {
	Name string `json:"name"`
}
