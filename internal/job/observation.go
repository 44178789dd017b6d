package job

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/trainyard-ml/trainyard/api/trainyard"
)

// Observed reports whether a pod on a cluster has an agent that observes it.
// On one machine every job's pod is observed, unless ObservationOff.
func Observed(pod *corev1.Pod) bool { return pod.Annotations[trainyard.Observe] == "true" }

// ObservationOff reports whether a pod's job has declined to be observed, on either target.
func ObservationOff(pod *corev1.Pod) bool { return pod.Annotations[trainyard.Observe] == "false" }
