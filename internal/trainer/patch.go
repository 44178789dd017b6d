package trainer

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/apimachinery/pkg/util/validation/field"

	trainerv1 "github.com/trainyard-ml/trainyard/api/trainer/v1alpha1"
)

// maxPatches is as many as runtimePatches can hold. The older forms have no schema to limit them.
const maxPatches = 16 * maxGroups

// Patch is a job's change to the pods of one group, in whichever form it was written.
type Patch struct {
	Group string
	trainerv1.PodTemplatePatch
	// groupPath is that of the group's name, and specPath that of the changes to the pod's spec.
	groupPath, specPath *field.Path
}

// Patches lists a job's patches in the order in which they apply. They share the job's memory.
func Patches(spec *trainerv1.TrainJobSpec) []Patch {
	var patches []Patch
	older := func(path, specPath *field.Path, targets []trainerv1.TargetJob, patch trainerv1.PodTemplatePatch) {
		if len(targets) == 0 {
			targets = []trainerv1.TargetJob{{}}
		}
		for i, target := range targets {
			patches = append(patches, Patch{target.Name, patch, path.Child("targetJobs").Index(i).Child("name"), specPath})
		}
	}
	for i := range spec.PodSpecOverrides {
		path, override := field.NewPath("spec", "podSpecOverrides").Index(i), &spec.PodSpecOverrides[i]
		older(path, path, override.TargetJobs, trainerv1.PodTemplatePatch{Spec: &override.PodSpecPatch})
	}
	for i, override := range spec.PodTemplateOverrides {
		path := field.NewPath("spec", "podTemplateOverrides").Index(i)
		older(path, path.Child("spec"), override.TargetJobs, override.PodTemplatePatch)
	}
	for i, entry := range spec.RuntimePatches {
		for k, group := range cmp.Or(templateOf(entry).Spec, &trainerv1.JobSetSpecPatch{}).ReplicatedJobs {
			path := templatePath(i).Child("spec", "replicatedJobs").Index(k)
			patch := Patch{Group: group.Name, groupPath: path.Child("name"), specPath: path.Child("template", "spec", "template", "spec")}
			if job := group.Template; job != nil && job.Spec != nil && job.Spec.Template != nil {
				patch.PodTemplatePatch = *job.Spec.Template
			}
			patches = append(patches, patch)
		}
	}
	return patches
}

func templateOf(entry trainerv1.RuntimePatch) *trainerv1.JobSetTemplatePatch {
	return cmp.Or(cmp.Or(entry.TrainingRuntimeSpec, &trainerv1.RuntimeSpecPatch{}).Template, &trainerv1.JobSetTemplatePatch{})
}

func templatePath(entry int) *field.Path {
	return field.NewPath("spec", "runtimePatches").Index(entry).Child("trainingRuntimeSpec", "template")
}

// checkJobMetadata looks at what a job says of the JobSet and its Jobs.
func (l *Layout) checkJobMetadata(spec *trainerv1.TrainJobSpec) {
	l.checkLabels(field.NewPath("spec"), spec.Labels, spec.Annotations)
	managers := map[string]bool{}
	for i, entry := range spec.RuntimePatches {
		if path := field.NewPath("spec", "runtimePatches").Index(i).Child("manager"); entry.Manager == "" {
			l.refuse(field.Required(path, "say who keeps this entry, as in example.com/team"))
		} else if managers[entry.Manager] {
			l.refuse(field.Duplicate(path, entry.Manager))
		}
		managers[entry.Manager] = true
		template := templateOf(entry)
		l.checkMetadata(templatePath(i).Child("metadata"), template.Metadata)
		for k, group := range cmp.Or(template.Spec, &trainerv1.JobSetSpecPatch{}).ReplicatedJobs {
			if group.Template == nil || group.Template.Metadata == nil {
				continue
			}
			path := templatePath(i).Child("spec", "replicatedJobs").Index(k).Child("template", "metadata")
			l.checkMetadata(path, group.Template.Metadata)
			if _, has := group.Template.Metadata.Labels[trainerv1.StepLabel]; has {
				l.forbid(path.Child("labels").Key(trainerv1.StepLabel), "cannot be patched; set it in the runtime")
			}
		}
	}
}

func (l *Layout) applyPatches(spec *trainerv1.TrainJobSpec) {
	l.checkJobMetadata(spec)
	patches := Patches(spec)
	if len(patches) > maxPatches {
		l.forbid(field.NewPath("spec"), fmt.Sprintf("holds more than %d patches; merge some", maxPatches))
		return
	}
	for _, patch := range patches {
		if l.checkReference(patch.groupPath, patch.Group, "a replicated job") && l.checkContainers(patch) {
			if err := l.apply(patch); err != nil {
				l.refuse(field.Invalid(patch.specPath, field.OmitValueType{}, "cannot be merged: "+err.Error()))
			}
		}
	}
}

// checkContainers reports whether a patch names only containers that exist.
func (l *Layout) checkContainers(patch Patch) bool {
	before, pod, changes := len(l.Errors), &l.Group(patch.Group).Template.Spec, cmp.Or(patch.Spec, &trainerv1.PodSpecPatch{})
	check := func(name string, have []corev1.Container, named []trainerv1.ContainerPatch) {
		for i, container := range named {
			if Container(&corev1.PodSpec{Containers: have}, container.Name) == nil {
				l.refuse(field.Invalid(patch.specPath.Child(name).Index(i).Child("name"), container.Name,
					fmt.Sprintf("must name one of the %s of %s; a patch cannot add one", name, patch.Group)))
			}
		}
	}
	check("initContainers", pod.InitContainers, changes.InitContainers)
	check("containers", pod.Containers, changes.Containers)
	return len(l.Errors) == before
}

func (l *Layout) apply(patch Patch) error {
	group := l.Group(patch.Group)
	original, err := json.Marshal(group.Template)
	if err != nil {
		return err
	}
	changes, err := json.Marshal(patch.PodTemplatePatch)
	if err != nil {
		return err
	}
	merged, err := strategicpatch.StrategicMergePatch(original, changes, corev1.PodTemplateSpec{})
	if err != nil {
		return err
	}
	group.Template = corev1.PodTemplateSpec{}
	if err := json.Unmarshal(merged, &group.Template); err != nil || patch.Spec == nil {
		return err
	}
	// A volume is replaced whole: merged with its namesake, it could have two sources.
	for i, volume := range group.Template.Spec.Volumes {
		for k, replacement := range patch.Spec.Volumes {
			if volume.Name == replacement.Name {
				group.Template.Spec.Volumes[i] = replacement
				l.origins[group.podPath().Child("volumes").Index(i).String()] = patch.specPath.Child("volumes").Index(k)
			}
		}
	}
	return l.recordOrigins(group, patch)
}

func (l *Layout) recordOrigins(group *Group, patch Patch) error {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(patch.Spec)
	for name := range maps.Keys(fields) {
		switch path := group.podPath().Child(name); name {
		case "volumes", "initContainers":
		case "containers":
			for k, changed := range patch.Spec.Containers {
				for i, container := range group.Template.Spec.Containers {
					if container.Name == changed.Name && len(changed.VolumeMounts) > 0 {
						l.origins[path.Index(i).Child("volumeMounts").String()] = patch.specPath.Child(name).Index(k).Child("volumeMounts")
					}
				}
			}
		case "nodeSelector":
			for key := range patch.Spec.NodeSelector {
				l.origins[path.Key(key).String()] = patch.specPath.Child(name).Key(key)
			}
		default:
			l.origins[path.String()] = patch.specPath.Child(name)
		}
	}
	return err
}
