package submit

import (
	"cmp"
	"context"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/fit"
	"github.com/trainyard-ml/trainyard/internal/framework"
	"github.com/trainyard-ml/trainyard/internal/job"
	"github.com/trainyard-ml/trainyard/internal/manifest"
	"github.com/trainyard-ml/trainyard/internal/settings"
)

// DeclineObservation marks the file's jobs as not to be observed.
func DeclineObservation(file *manifest.File) {
	for _, object := range file.Work() {
		object.SetAnnotations(labels.Merge(object.GetAnnotations(), labels.Set{trainyard.Observe: "false"}))
	}
}

// Observation gives the file's plain Jobs what the controller gives the other kinds to have them observed. It calls
// installation only if there is such a job. They run without one, and this machine's node needs nothing in a pod.
func Observation(ctx context.Context, file *manifest.File, local bool, installation func(context.Context) (settings.Settings, error)) error {
	for _, object := range file.Jobs() {
		if object.GroupVersionKind() != framework.PlainJob {
			continue
		}
		plain, err := object.PlainJob()
		if err != nil {
			return err
		}
		var network job.Network = job.Loopback{}
		wish, obstacle := job.Wish(plain.Annotations), ""
		if installed, err := installation(ctx); err != nil || !local && !installed.AgentObserves {
			obstacle = "needs an installation of this release; ask the cluster's administrator to run trainyard install"
		} else if !local && ptr.Deref(plain.Spec.ManualSelector, false) {
			obstacle = "needs the labels that Kubernetes gives a Job's pods; remove manualSelector"
		} else if !local {
			network = job.ClusterDNS{AgentImage: installed.AgentImage, ServerURL: installed.ServerURL, ObserveAll: installed.Observe}
		}
		if obstacle != "" && ptr.Deref(wish, false) {
			file.Report(object, "no-effect", manifest.Warning, field.Forbidden(job.ObservePath, obstacle))
		}
		if err := observePlain(object, plain, wish, network); err != nil {
			return err
		}
	}
	return nil
}

func observePlain(object *manifest.Object, plain *batchv1.Job, wish *bool, network job.Network) error {
	// Whether it is to be observed is not known yet, so the variables go on a copy.
	template, peers := plain.Spec.Template.DeepCopy(), int(ptr.Deref(plain.Spec.Parallelism, 1))
	place := ""
	if framework.IsIndexed(plain) {
		place = batchv1.JobCompletionIndexAnnotation
	}
	main := &template.Spec.Containers[0]
	if !slices.ContainsFunc(main.Env, func(variable corev1.EnvVar) bool { return variable.Name == trainyard.JobVariable }) {
		nameJob(main, place)
	}
	err := job.Observe(&template.ObjectMeta, &template.Spec, main, wish, peers, network)
	if err == nil && template.Annotations[trainyard.Observe] != "true" {
		template = &plain.Spec.Template
		err = job.Observe(&template.ObjectMeta, &template.Spec, &template.Spec.Containers[0], wish, peers, network)
	}
	if err != nil || template.Annotations[trainyard.Observe] == "" {
		return err
	}
	return cmp.Or(
		unstructured.SetNestedStringMap(object.Object, template.Annotations, "spec", "template", "metadata", "annotations"),
		object.Store(fit.Group{Path: field.NewPath("spec", "template", "spec"), Spec: &template.Spec}),
	)
}
