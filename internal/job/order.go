package job

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
)

// waitingRoles returns the roles whose pods may not be made yet.
func (p *planner) waitingRoles() map[kubeflowv1.ReplicaType]bool {
	waiting := map[kubeflowv1.ReplicaType]bool{}
	for _, role := range p.job.Roles {
		waiting[role.Type] = slices.ContainsFunc(role.After, func(dependency Dependency) bool {
			return slices.ContainsFunc(p.members, func(m member) bool { return m.Type == dependency.Type && !m.meets(dependency) })
		})
	}
	return waiting
}

func (m member) meets(dependency Dependency) bool {
	return m.phase == succeeded || !dependency.Complete && m.phase == running && Ready(m.pod)
}

// Ready reports whether all of a pod's containers run and pass their probes.
func Ready(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(condition corev1.PodCondition) bool {
		return condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue
	})
}
