package workload

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	"github.com/trainyard-ml/trainyard/internal/job"
	"github.com/trainyard-ml/trainyard/internal/naming"
)

// patienceBesideServers is short because the workers of parameter servers often serve for ever too.
const patienceBesideServers = 15 * time.Second

// EndsByItself is false for a server, and for a sidecar that has had its grace.
func EndsByItself(pod *corev1.Pod) bool {
	return !isParameterServer(pod) && !job.Serves(pod) && !OnlySidecarsRun(pod)
}

func isParameterServer(pod *corev1.Pod) bool { return pod.Labels[kubeflowv1.ReplicaTypeLabel] == "ps" }

// Latecomers names the replicas that are still at work after their job's success,
// and says for how long they are worth waiting.
func Latecomers(pods []*corev1.Pod) (replicas []string, patience time.Duration) {
	for _, pod := range pods {
		if !job.Ended(pod) && EndsByItself(pod) {
			replicas = append(replicas, naming.ReplicaName(pod))
		}
	}
	slices.SortFunc(replicas, naming.CompareReplicas)
	if slices.ContainsFunc(pods, isParameterServer) {
		return replicas, patienceBesideServers
	}
	return replicas, job.DefaultGraceAfterSuccess
}

// CutShort names the replicas that were stopped, but would have ended by themselves. Beside parameter servers that cannot be told.
func CutShort(pods []*corev1.Pod) (replicas []string) {
	if slices.ContainsFunc(pods, isParameterServer) {
		return nil
	}
	for _, pod := range pods {
		if wasStopped(pod) && !job.Serves(pod) && !succeededBesideSidecars(pod) {
			replicas = append(replicas, naming.ReplicaName(pod))
		}
	}
	return replicas
}
