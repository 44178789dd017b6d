package manifest

import (
	"strconv"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/framework"
	"github.com/trainyard-ml/trainyard/internal/job"
)

// WantsCheckpoints reports whether a plain Job asks for a checkpoint folder, which its first container gets.
func WantsCheckpoints(plain *batchv1.Job) bool {
	wanted, _ := strconv.ParseBool(plain.Annotations[trainyard.Checkpoints])
	return wanted
}

func checkpointProblems(plain *batchv1.Job) field.ErrorList {
	value, given := plain.Annotations[trainyard.Checkpoints]
	containers := plain.Spec.Template.Spec.Containers
	switch _, err := strconv.ParseBool(value); {
	case given && err != nil:
		return field.ErrorList{field.Invalid(job.CheckpointsPath, value, `must be "true" or "false"`)}
	case !WantsCheckpoints(plain) || len(containers) == 0:
	case len(containers[0].Command) == 0:
		return field.ErrorList{job.NeedsCommand(containers[0].Name)}
	case !framework.IsIndexed(plain) && max(ptr.Deref(plain.Spec.Parallelism, 1), ptr.Deref(plain.Spec.Completions, 1)) > 1:
		return field.ErrorList{field.Forbidden(job.CheckpointsPath, "needs each pod to keep its place when it is replaced; set completionMode to Indexed")}
	case ptr.Deref(plain.Spec.ManualSelector, false):
		return field.ErrorList{field.Forbidden(job.CheckpointsPath, "needs the labels that Kubernetes gives a Job's pods; remove manualSelector")}
	}
	return nil
}
