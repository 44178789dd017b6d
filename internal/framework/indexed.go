package framework

import (
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/trainyard-ml/trainyard/internal/job"
)

// IndexedPort is where rank 0 of an Indexed Job listens on a cluster: torch's default.
const IndexedPort = "29500"

// IsIndexed reports whether a plain Job numbers its pods.
func IsIndexed(plain *batchv1.Job) bool {
	return ptr.Deref(plain.Spec.CompletionMode, "") == batchv1.IndexedCompletion
}

// RankIndexedJob tells the containers of an Indexed Job their rank, the world
// size and the address of rank 0. A variable that a container sets itself is
// kept, and the others follow it. It returns what it added, as CONTAINER/VARIABLE.
func RankIndexedJob(plain *batchv1.Job, host, port string) (added []string) {
	const rank = "JOB_COMPLETION_INDEX"
	size := int(ptr.Deref(plain.Spec.Completions, 1))
	for i := range plain.Spec.Template.Spec.Containers {
		container := &plain.Spec.Template.Spec.Containers[i]
		find := func(name string) int {
			return slices.IndexFunc(container.Env, func(own corev1.EnvVar) bool { return own.Name == name })
		}
		// Kubernetes adds the index last, where $(VAR) could not refer to it.
		env := job.Env{Shared: []corev1.EnvVar{{Name: rank, ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{
			FieldPath: "metadata.annotations['" + batchv1.JobCompletionIndexAnnotation + "']",
		}}}}}
		ShareRendezvous(&env, host, port, "$("+rank+")", size)
		env.Share("NODE_RANK", "$("+rank+")") // Lightning's name
		env.Share("PET_NNODES", size)

		var before, after []corev1.EnvVar
		for _, variable := range env.Shared {
			followed, isTorchrun := torchrunTwins[variable.Name]
			own := find(variable.Name)
			if own < 0 {
				added = append(added, container.Name+"/"+variable.Name)
			}
			switch {
			case own >= 0 && variable.Name == rank:
				before = append(before, container.Env[own])
				container.Env = slices.Delete(container.Env, own, own+1)
			case own >= 0:
			case isTorchrun && find(followed) >= 0:
				after = append(after, corev1.EnvVar{Name: variable.Name, Value: "$(" + followed + ")"})
			default:
				before = append(before, variable)
			}
		}
		container.Env = slices.Concat(before, container.Env, after)
	}
	return added
}

var torchrunTwins = map[string]string{"PET_MASTER_ADDR": "MASTER_ADDR", "PET_MASTER_PORT": "MASTER_PORT", "PET_NODE_RANK": "NODE_RANK"}
