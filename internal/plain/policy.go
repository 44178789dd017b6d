package plain

import (
	"maps"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/job"
)

// Policy reads a Job's annotations as those of any job. Only its Policy, Errors and Warnings hold.
func Policy(plain *batchv1.Job) *job.Job {
	j := &job.Job{ObjectMeta: plain.ObjectMeta}
	j.Annotations = maps.Clone(j.Annotations)
	for _, name := range []string{trainyard.RetryExitCodes, trainyard.SidecarGrace, trainyard.SurvivorGrace, trainyard.WaitForEvaluator, trainyard.WaitForAll, trainyard.WaitForRunning} {
		if _, found := j.Annotations[name]; found {
			j.Warn(field.NewPath("metadata", "annotations").Key(name), "has no effect on a plain Job, which Kubernetes runs; see its podFailurePolicy and successPolicy")
			delete(j.Annotations, name)
		}
	}
	maps.DeleteFunc(j.Annotations, func(name, _ string) bool { return slices.Contains([]string{trainyard.Stopped, trainyard.Added}, name) })
	j.ReadPolicy(kubeflowv1.RunPolicy{})
	return j
}

// Divisible reports whether a Job's pods can take turns, as those without ranks can.
func Divisible(plain *batchv1.Job) bool {
	return ptr.Deref(plain.Spec.CompletionMode, "") != batchv1.IndexedCompletion || Parallelism(plain) < ptr.Deref(plain.Spec.Completions, 1)
}
