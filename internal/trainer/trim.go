package trainer

import (
	"cmp"
	"maps"

	corev1 "k8s.io/api/core/v1"

	trainerv1 "github.com/trainyard-ml/trainyard/api/trainer/v1alpha1"
)

// TrimJob takes out of a job the resources and placement that it gives a group and that a wanted pod lacks.
func TrimJob(spec *trainerv1.TrainJobSpec, group *Group, wanted *corev1.PodSpec) {
	for _, patch := range Patches(spec) {
		if patch.Group == group.Name && patch.Spec != nil {
			trimPlacement(patch.Spec.NodeSelector, patch.Spec.Affinity, wanted)
		}
	}
	if group.Step == trainerv1.TrainerStep && spec.Trainer != nil && spec.Trainer.ResourcesPerNode != nil {
		trimResources(spec.Trainer.ResourcesPerNode, Container(wanted, group.Main().Name).Resources)
	}
}

// TrimRuntime is TrimJob for what the runtime gives the group.
func TrimRuntime(runtime *trainerv1.RuntimeSpec, group *Group, wanted *corev1.PodSpec) {
	for i, replicated := range runtime.Template.Spec.ReplicatedJobs {
		if replicated.Name != group.Name {
			continue
		}
		pod := &runtime.Template.Spec.ReplicatedJobs[i].Template.Spec.Template.Spec
		trimPlacement(pod.NodeSelector, pod.Affinity, wanted)
		for _, containers := range [][]corev1.Container{pod.InitContainers, pod.Containers} {
			for k := range containers {
				trimResources(&containers[k].Resources, Container(wanted, containers[k].Name).Resources)
			}
		}
		// No job can set these, so the wanted ones are the runtime's.
		pod.NodeName, pod.SchedulerName, pod.RuntimeClassName = wanted.NodeName, wanted.SchedulerName, wanted.RuntimeClassName
		pod.PriorityClassName, pod.Priority, pod.PreemptionPolicy = wanted.PriorityClassName, wanted.Priority, wanted.PreemptionPolicy
		pod.TopologySpreadConstraints, pod.Resources = wanted.TopologySpreadConstraints, wanted.Resources
	}
}

func trimPlacement(selector map[string]string, affinity *corev1.Affinity, wanted *corev1.PodSpec) {
	keepOnly(selector, wanted.NodeSelector)
	if kept := cmp.Or(wanted.Affinity, &corev1.Affinity{}); affinity != nil {
		if kept.NodeAffinity == nil {
			affinity.NodeAffinity = nil
		}
		if kept.PodAntiAffinity == nil {
			affinity.PodAntiAffinity = nil
		}
	}
}

func trimResources(have *corev1.ResourceRequirements, wanted corev1.ResourceRequirements) {
	keepOnly(have.Requests, wanted.Requests)
	keepOnly(have.Limits, wanted.Limits)
}

func keepOnly[M ~map[K]V, K comparable, V any](have, wanted M) {
	maps.DeleteFunc(have, func(key K, _ V) bool {
		_, kept := wanted[key]
		return !kept
	})
}
