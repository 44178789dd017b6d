package submit

import (
	"cmp"
	"context"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/fit"
	"github.com/trainyard-ml/trainyard/internal/framework"
	"github.com/trainyard-ml/trainyard/internal/job"
	"github.com/trainyard-ml/trainyard/internal/manifest"
)

// Checkpoints gives the file's plain Jobs that ask for a checkpoint folder what the
// controller gives the other kinds. It calls network only if there is such a job.
func Checkpoints(ctx context.Context, file *manifest.File, network func(context.Context) (job.Network, error)) error {
	for _, object := range file.Jobs() {
		if object.GroupVersionKind() != framework.PlainJob {
			continue
		}
		plain, err := object.PlainJob()
		if err != nil {
			return err
		}
		if !manifest.WantsCheckpoints(plain) || job.RunsAgent(&plain.Spec.Template.Spec.Containers[0]) {
			continue
		}
		target, err := network(ctx)
		if err == nil {
			err = keepCheckpoints(object, plain, target)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func keepCheckpoints(object *manifest.Object, plain *batchv1.Job, network job.Network) error {
	spec := &plain.Spec.Template.Spec
	place := batchv1.JobCompletionIndexAnnotation
	if !framework.IsIndexed(plain) { // its one pod would be known by a name that its successor does not have
		place = trainyard.Replica
		if err := unstructured.SetNestedField(object.Object, "0", "spec", "template", "metadata", "annotations", place); err != nil {
			return err
		}
	}
	nameJob(&spec.Containers[0], place)
	// A pod must have saved before its successor looks.
	return cmp.Or(
		job.KeepCheckpoints(spec, &spec.Containers[0], network),
		unstructured.SetNestedField(object.Object, string(batchv1.Failed), "spec", "podReplacementPolicy"),
		object.Store(fit.Group{Path: field.NewPath("spec", "template", "spec"), Spec: spec}),
	)
}

// nameJob tells the agent in a plain Job's container which job it is in, and which replica, if an annotation holds its place.
func nameJob(container *corev1.Container, place string) {
	from := func(name, path string) corev1.EnvVar {
		return corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: path}}}
	}
	container.Env = slices.Concat(container.Env, []corev1.EnvVar{
		from("TRAINYARD_JOB_NAMESPACE", "metadata.namespace"),
		from("TRAINYARD_JOB_NAME", "metadata.labels['"+batchv1.JobNameLabel+"']"),
		from("TRAINYARD_JOB_UID", "metadata.labels['"+batchv1.ControllerUidLabel+"']"),
		{Name: trainyard.JobVariable, Value: "$(TRAINYARD_JOB_NAMESPACE)/$(TRAINYARD_JOB_NAME)/$(TRAINYARD_JOB_UID)"},
	})
	if place != "" {
		container.Env = append(container.Env, from(trainyard.ReplicaVariable, "metadata.annotations['"+place+"']"))
	}
}
