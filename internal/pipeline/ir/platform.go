package ir

import (
	"cmp"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/trainyard-ml/trainyard/internal/pipeline"
)

// platform is the spec's part for Kubernetes.
type platform struct {
	DeploymentSpec struct {
		Executors map[string]*settings `json:"executors"`
	} `json:"deploymentSpec"`
	PipelineConfig struct {
		Workspace *struct {
			Size       resource.Quantity `json:"size"`
			Kubernetes struct {
				PVCSpecPatch corev1.PersistentVolumeClaimSpec `json:"pvcSpecPatch"`
			} `json:"kubernetes"`
		} `json:"workspace"`
		TTL                   *int32 `json:"resourceTtl"`
		TTLOnCompletion       *int32 `json:"resourceTtlOnCompletion"`
		TTLOnSuccess          *int32 `json:"resourceTtlOnSuccess"`
		TTLOnFailure          *int32 `json:"resourceTtlOnFailure"`
		ActiveDeadlineSeconds int32  `json:"activeDeadlineSeconds"`
	} `json:"pipelineConfig"`
}

// settings are those of one executor.
type settings struct {
	PVCMount []struct {
		MountPath        string           `json:"mountPath"`
		SubPath          string           `json:"subPath"`
		PVCNameParameter *parameterSource `json:"pvcNameParameter"`
		// Older SDKs name the claim in one of these.
		Constant                string    `json:"constant"`
		ComponentInputParameter string    `json:"componentInputParameter"`
		TaskOutputParameter     *selector `json:"taskOutputParameter"`
	} `json:"pvcMount"`
	EmptyDirMounts []struct {
		VolumeName string               `json:"volumeName"`
		MountPath  string               `json:"mountPath"`
		Medium     corev1.StorageMedium `json:"medium"`
		SizeLimit  *resource.Quantity   `json:"sizeLimit"`
	} `json:"emptyDirMounts"`
	EnabledSharedMemory *struct {
		VolumeName string             `json:"volumeName"`
		Size       *resource.Quantity `json:"size"`
	} `json:"enabledSharedMemory"`
	GenericEphemeralVolume []struct {
		VolumeName          string                              `json:"volumeName"`
		MountPath           string                              `json:"mountPath"`
		AccessModes         []corev1.PersistentVolumeAccessMode `json:"accessModes"`
		Size                resource.Quantity                   `json:"size"`
		DefaultStorageClass bool                                `json:"defaultStorageClass"`
		StorageClassName    *string                             `json:"storageClassName"`
		Metadata            podMetadata                         `json:"metadata"`
	} `json:"genericEphemeralVolume"`
	SecretAsEnv       []objectUse `json:"secretAsEnv"`
	SecretAsVolume    []objectUse `json:"secretAsVolume"`
	ConfigMapAsEnv    []objectUse `json:"configMapAsEnv"`
	ConfigMapAsVolume []objectUse `json:"configMapAsVolume"`
	ImagePullSecret   []objectUse `json:"imagePullSecret"`
	FieldPathAsEnv    []struct {
		Name      string `json:"name"`
		FieldPath string `json:"fieldPath"`
	} `json:"fieldPathAsEnv"`
	NodeSelector struct {
		Labels map[string]string `json:"labels"`
		JSON   *parameterSource  `json:"nodeSelectorJson"`
	} `json:"nodeSelector"`
	Tolerations []struct {
		Key      string                    `json:"key"`
		Operator corev1.TolerationOperator `json:"operator"`
		Value    string                    `json:"value"`
		Effect   corev1.TaintEffect        `json:"effect"`
		Seconds  *whole                    `json:"tolerationSeconds"`
		JSON     *parameterSource          `json:"tolerationJson"`
	} `json:"tolerations"`
	NodeAffinity []struct {
		corev1.NodeSelectorTerm
		Weight int32            `json:"weight"`
		JSON   *parameterSource `json:"nodeAffinityJson"`
	} `json:"nodeAffinity"`
	PodAffinity           []podAffinity     `json:"podAffinity"`
	PodMetadata           podMetadata       `json:"podMetadata"`
	ImagePullPolicy       corev1.PullPolicy `json:"imagePullPolicy"`
	ActiveDeadlineSeconds whole             `json:"activeDeadlineSeconds"`
	SecurityContext       *struct {
		RunAsUser    *whole `json:"runAsUser"`
		RunAsGroup   *whole `json:"runAsGroup"`
		RunAsNonRoot *bool  `json:"runAsNonRoot"`
	} `json:"securityContext"`
	InitContainers []struct {
		corev1.Container
		VolumeMounts []struct {
			VolumeName string `json:"volumeName"`
			MountPath  string `json:"mountPath"`
		} `json:"volumeMounts"`
	} `json:"initContainers"`
}

type podMetadata struct {
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations"`
}

// objectUse is a Secret or a ConfigMap, and what is taken from it.
type objectUse struct {
	SecretName             string           `json:"secretName"`
	SecretNameParameter    *parameterSource `json:"secretNameParameter"`
	ConfigMapName          string           `json:"configMapName"`
	ConfigMapNameParameter *parameterSource `json:"configMapNameParameter"`
	Optional               *bool            `json:"optional"`
	MountPath              string           `json:"mountPath"`
	KeyToEnv               []struct {
		SecretKey    string `json:"secretKey"`
		ConfigMapKey string `json:"configMapKey"`
		EnvVar       string `json:"envVar"`
	} `json:"keyToEnv"`
}

func (r *reader) readPlatforms(document map[string]any) bool {
	var all struct {
		Platforms map[string]any `json:"platforms"`
	}
	if !r.Decode("", document, &all) || !r.Decode("", all.Platforms["kubernetes"], &r.platform) {
		return false
	}
	for _, name := range slices.Sorted(maps.Keys(all.Platforms)) {
		if name != "kubernetes" {
			r.Warnf("", "the settings for the platform %q have no effect; use kfp-kubernetes", name)
		}
	}
	for label, s := range r.platform.DeploymentSpec.Executors {
		if _, found := r.DeploymentSpec.Executors[label]; !found {
			r.Refusef(label, "the platform spec has settings for it, and the pipeline has no such executor; compile the pipeline again")
		}
		for i := range cmp.Or(s, &settings{}).PVCMount {
			if mount := &s.PVCMount[i]; mount.PVCNameParameter == nil && mount.Constant == "" {
				mount.PVCNameParameter = &parameterSource{ComponentInputParameter: mount.ComponentInputParameter, TaskOutputParameter: mount.TaskOutputParameter}
			}
		}
	}
	return true
}

// sources lists the settings that come from parameters, in a fixed order.
func (s *settings) sources() []*parameterSource {
	if s == nil {
		return nil
	}
	sources := []*parameterSource{s.NodeSelector.JSON}
	for _, mount := range s.PVCMount {
		sources = append(sources, mount.PVCNameParameter)
	}
	for _, use := range slices.Concat(s.SecretAsEnv, s.SecretAsVolume, s.ConfigMapAsEnv, s.ConfigMapAsVolume, s.ImagePullSecret) {
		sources = append(sources, use.SecretNameParameter, use.ConfigMapNameParameter)
	}
	for _, toleration := range s.Tolerations {
		sources = append(sources, toleration.JSON)
	}
	for _, term := range s.NodeAffinity {
		sources = append(sources, term.JSON)
	}
	return slices.DeleteFunc(sources, func(source *parameterSource) bool { return source == nil })
}

func (r *reader) configure(p *pipeline.Pipeline) {
	config := r.platform.PipelineConfig
	keep := cmp.Or(config.TTLOnCompletion, config.TTL)
	p.KeepSucceeded, p.KeepFailed = pipeline.Seconds(cmp.Or(config.TTLOnSuccess, keep)), pipeline.Seconds(cmp.Or(config.TTLOnFailure, keep))
	p.Deadline = time.Duration(config.ActiveDeadlineSeconds) * time.Second
	if config.Workspace == nil {
		return
	}
	p.Workspace = &config.Workspace.Kubernetes.PVCSpecPatch
	if p.Workspace.Resources.Requests = (corev1.ResourceList{corev1.ResourceStorage: config.Workspace.Size}); len(p.Workspace.AccessModes) == 0 {
		p.Workspace.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	}
}
