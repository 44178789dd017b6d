package ir

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trainyard-ml/trainyard/internal/pipeline"
)

type podAffinity struct {
	MatchPodExpressions       []metav1.LabelSelectorRequirement `json:"matchPodExpressions"`
	MatchPodLabels            map[string]string                 `json:"matchPodLabels"`
	MatchNamespaceExpressions []metav1.LabelSelectorRequirement `json:"matchNamespaceExpressions"`
	MatchNamespaceLabels      map[string]string                 `json:"matchNamespaceLabels"`
	TopologyKey               string                            `json:"topologyKey"`
	Namespaces                []string                          `json:"namespaces"`
	Weight                    int32                             `json:"weight"`
	Anti                      bool                              `json:"anti"`
}

// outfit applies an executor's settings to one pod.
type outfit struct {
	*settings
	pod   *corev1.PodSpec
	main  *corev1.Container
	scope pipeline.Scope
}

func (s *settings) apply(pod *corev1.PodTemplateSpec, scope pipeline.Scope) error {
	if s == nil {
		return nil
	}
	o := outfit{settings: s, pod: &pod.Spec, main: &pod.Spec.Containers[0], scope: scope}
	pod.Labels, pod.Annotations, o.main.ImagePullPolicy = s.PodMetadata.Labels, s.PodMetadata.Annotations, s.ImagePullPolicy
	if s.ActiveDeadlineSeconds > 0 {
		o.pod.ActiveDeadlineSeconds = new(int64(s.ActiveDeadlineSeconds))
	}
	if security := s.SecurityContext; security != nil {
		o.main.SecurityContext = &corev1.SecurityContext{RunAsUser: (*int64)(security.RunAsUser), RunAsGroup: (*int64)(security.RunAsGroup), RunAsNonRoot: security.RunAsNonRoot}
	}
	for _, source := range s.InitContainers {
		container := source.Container
		for _, mount := range source.VolumeMounts {
			container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: mount.VolumeName, MountPath: mount.MountPath})
		}
		o.pod.InitContainers = append(o.pod.InitContainers, container)
	}
	o.addVolumes()
	o.addObjects()
	o.addPodAffinity()
	err := errors.Join(o.addSelector(), o.addTolerations(), o.addNodeAffinity())
	*pod = *pod.DeepCopy() // the settings serve other pods too
	return err
}

// value is nil for a setting that has no parameter, or whose parameter is absent.
func (o outfit) value(source *parameterSource) any {
	if source == nil {
		return nil
	}
	return o.scope(pipeline.Ref{Name: pipeline.Parameter(source.input)})
}

// mount names a volume after what it holds, as init containers refer to it so. One whose name another has taken gets a hash too.
func (o outfit) mount(name string, mount corev1.VolumeMount, source corev1.VolumeSource) {
	named := func(volume corev1.Volume) bool { return volume.Name == mount.Name }
	mount.Name = pipeline.Label(name, 63)
	if i := slices.IndexFunc(o.pod.Volumes, named); i >= 0 && pipeline.JSON(o.pod.Volumes[i].VolumeSource) != pipeline.JSON(source) {
		mount.Name = pipeline.Label(name, 54) + "-" + pipeline.Hash(source)[:8]
	}
	if !slices.ContainsFunc(o.pod.Volumes, named) {
		o.pod.Volumes = append(o.pod.Volumes, corev1.Volume{Name: mount.Name, VolumeSource: source})
	}
	o.main.VolumeMounts = append(o.main.VolumeMounts, mount)
}

func (o outfit) addVolumes() {
	for _, each := range o.PVCMount {
		if name := cmp.Or(pipeline.Text(o.value(each.PVCNameParameter)), each.Constant); name != "" {
			o.mount(name, corev1.VolumeMount{MountPath: each.MountPath, SubPath: each.SubPath},
				corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}})
		}
	}
	for _, each := range o.EmptyDirMounts {
		o.mount(each.VolumeName, corev1.VolumeMount{MountPath: each.MountPath}, corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: each.Medium, SizeLimit: each.SizeLimit}})
	}
	if shared := o.EnabledSharedMemory; shared != nil {
		o.mount(cmp.Or(shared.VolumeName, "shm"), corev1.VolumeMount{MountPath: "/dev/shm"},
			corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory, SizeLimit: shared.Size}})
	}
	for _, each := range o.GenericEphemeralVolume {
		claim := &corev1.PersistentVolumeClaimTemplate{ObjectMeta: metav1.ObjectMeta{Labels: each.Metadata.Labels, Annotations: each.Metadata.Annotations}}
		claim.Spec.AccessModes, claim.Spec.Resources.Requests = each.AccessModes, corev1.ResourceList{corev1.ResourceStorage: each.Size}
		if !each.DefaultStorageClass {
			claim.Spec.StorageClassName = each.StorageClassName
		}
		o.mount(each.VolumeName, corev1.VolumeMount{MountPath: each.MountPath}, corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{VolumeClaimTemplate: claim}})
	}
}

// each visits the uses that have a name. One whose optional parameter is absent is left out.
func (o outfit) each(uses []objectUse, visit func(corev1.LocalObjectReference, objectUse)) {
	for _, use := range uses {
		if name := cmp.Or(pipeline.Text(o.value(cmp.Or(use.SecretNameParameter, use.ConfigMapNameParameter))), use.SecretName, use.ConfigMapName); name != "" {
			visit(corev1.LocalObjectReference{Name: name}, use)
		}
	}
}

func (o outfit) addObjects() {
	variable := func(name string, from corev1.EnvVarSource) {
		o.main.Env = append(o.main.Env, corev1.EnvVar{Name: name, ValueFrom: &from})
	}
	o.each(o.SecretAsEnv, func(object corev1.LocalObjectReference, use objectUse) {
		for _, key := range use.KeyToEnv {
			variable(key.EnvVar, corev1.EnvVarSource{SecretKeyRef: &corev1.SecretKeySelector{LocalObjectReference: object, Key: key.SecretKey, Optional: use.Optional}})
		}
	})
	o.each(o.ConfigMapAsEnv, func(object corev1.LocalObjectReference, use objectUse) {
		for _, key := range use.KeyToEnv {
			variable(key.EnvVar, corev1.EnvVarSource{ConfigMapKeyRef: &corev1.ConfigMapKeySelector{LocalObjectReference: object, Key: key.ConfigMapKey, Optional: use.Optional}})
		}
	})
	for _, field := range o.FieldPathAsEnv {
		variable(field.Name, corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: field.FieldPath}})
	}
	o.each(o.SecretAsVolume, func(object corev1.LocalObjectReference, use objectUse) {
		o.mount("secret-"+object.Name, corev1.VolumeMount{MountPath: use.MountPath}, corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: object.Name, Optional: use.Optional}})
	})
	o.each(o.ConfigMapAsVolume, func(object corev1.LocalObjectReference, use objectUse) {
		o.mount("config-"+object.Name, corev1.VolumeMount{MountPath: use.MountPath}, corev1.VolumeSource{ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: object, Optional: use.Optional}})
	})
	o.each(o.ImagePullSecret, func(object corev1.LocalObjectReference, _ objectUse) {
		o.pod.ImagePullSecrets = append(o.pod.ImagePullSecrets, object)
	})
}

// decode reads a setting that a parameter gives whole.
func (o outfit) decode(what string, value, target any) error {
	if err := pipeline.Decode(value, target); err != nil {
		return fmt.Errorf("its %s: %s", what, err.Error()) // no ErrUnknownField, as another input could mend it
	}
	return nil
}

func (o outfit) addSelector() error {
	o.pod.NodeSelector = maps.Clone(o.NodeSelector.Labels)
	if value := o.value(o.NodeSelector.JSON); value != nil {
		return o.decode("node selector", value, &o.pod.NodeSelector)
	}
	return nil
}

func (o outfit) addTolerations() error {
	for _, each := range o.Tolerations {
		if each.JSON == nil {
			o.pod.Tolerations = append(o.pod.Tolerations, corev1.Toleration{Key: each.Key, Operator: each.Operator, Value: each.Value, Effect: each.Effect, TolerationSeconds: (*int64)(each.Seconds)})
			continue
		}
		value := o.value(each.JSON)
		if one, isOne := value.(map[string]any); isOne {
			if value = []any{one}; len(one) == 0 {
				continue
			}
		}
		var given []corev1.Toleration
		if err := o.decode("tolerations", value, &given); err != nil {
			return err
		}
		o.pod.Tolerations = append(o.pod.Tolerations, given...)
	}
	return nil
}

func (o outfit) affinity() *corev1.Affinity {
	o.pod.Affinity = cmp.Or(o.pod.Affinity, &corev1.Affinity{})
	return o.pod.Affinity
}

func (o outfit) addNodeAffinity() error {
	var required []corev1.NodeSelectorTerm
	var preferred []corev1.PreferredSchedulingTerm
	for _, term := range o.NodeAffinity {
		switch {
		case term.JSON != nil:
			var given corev1.NodeAffinity
			if err := o.decode("node affinity", o.value(term.JSON), &given); err != nil {
				return err
			}
			required = append(required, cmp.Or(given.RequiredDuringSchedulingIgnoredDuringExecution, &corev1.NodeSelector{}).NodeSelectorTerms...)
			preferred = append(preferred, given.PreferredDuringSchedulingIgnoredDuringExecution...)
		case term.Weight > 0:
			preferred = append(preferred, corev1.PreferredSchedulingTerm{Weight: term.Weight, Preference: term.NodeSelectorTerm})
		default:
			required = append(required, term.NodeSelectorTerm)
		}
	}
	if len(required)+len(preferred) > 0 {
		o.affinity().NodeAffinity = &corev1.NodeAffinity{PreferredDuringSchedulingIgnoredDuringExecution: preferred}
	}
	if len(required) > 0 {
		o.affinity().NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution = &corev1.NodeSelector{NodeSelectorTerms: required}
	}
	return nil
}

func (o outfit) addPodAffinity() {
	for _, each := range o.PodAffinity {
		term := corev1.PodAffinityTerm{
			TopologyKey: each.TopologyKey, Namespaces: each.Namespaces,
			LabelSelector: &metav1.LabelSelector{MatchLabels: each.MatchPodLabels, MatchExpressions: each.MatchPodExpressions},
		}
		if len(each.MatchNamespaceLabels)+len(each.MatchNamespaceExpressions) > 0 {
			term.NamespaceSelector = &metav1.LabelSelector{MatchLabels: each.MatchNamespaceLabels, MatchExpressions: each.MatchNamespaceExpressions}
		}
		var rules *corev1.PodAffinity
		if all := o.affinity(); each.Anti {
			all.PodAntiAffinity = cmp.Or(all.PodAntiAffinity, &corev1.PodAntiAffinity{})
			rules = (*corev1.PodAffinity)(all.PodAntiAffinity)
		} else {
			all.PodAffinity = cmp.Or(all.PodAffinity, &corev1.PodAffinity{})
			rules = all.PodAffinity
		}
		if each.Weight > 0 {
			rules.PreferredDuringSchedulingIgnoredDuringExecution = append(rules.PreferredDuringSchedulingIgnoredDuringExecution, corev1.WeightedPodAffinityTerm{Weight: each.Weight, PodAffinityTerm: term})
		} else {
			rules.RequiredDuringSchedulingIgnoredDuringExecution = append(rules.RequiredDuringSchedulingIgnoredDuringExecution, term)
		}
	}
}
