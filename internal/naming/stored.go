package naming

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	katibv1 "github.com/trainyard-ml/trainyard/api/katib/v1beta1"
	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/job"
	"github.com/trainyard-ml/trainyard/internal/store"
)

// RecordOf describes the job that controls a pod. It has no UID if there is none.
func RecordOf(pod *corev1.Pod) store.Record {
	record := store.Record{Job: store.Job{Namespace: pod.Namespace}, CreatedAt: pod.CreationTimestamp.Time, Archives: Archives(pod), Experiment: pod.Labels[katibv1.ExperimentLabel]}
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		record.Name, record.UID, record.Kind = owner.Name, string(owner.UID), owner.Kind
	}
	return record
}

// LogOf names a container's stored log. One log holds all its restarts.
func LogOf(pod *corev1.Pod, container string) store.Log {
	return store.Log{
		Attempt: job.AttemptOf(pod), Replica: ReplicaName(pod), Pod: string(pod.UID), PodCreated: pod.CreationTimestamp.Unix(),
		Container: container, Main: container == MainContainer(pod),
	}
}

// Archives lists what a job or its pod takes from the file store.
func Archives(object metav1.Object) []store.Digest {
	var digests []store.Digest
	for text := range strings.SplitSeq(object.GetAnnotations()[trainyard.Archives], ",") {
		if digest := store.Digest(text); digest.Validate() == nil {
			digests = append(digests, digest)
		}
	}
	return digests
}
