package manifest

import (
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	"github.com/trainyard-ml/trainyard/internal/fit"
	"github.com/trainyard-ml/trainyard/internal/framework"
	"github.com/trainyard-ml/trainyard/internal/notebook"
)

// Templates returns copies of a valid job's pod templates.
func (o *Object) Templates() ([]fit.Group, error) {
	if o.Framework != nil {
		var templates []fit.Group
		j, _ := o.convert(o.Unstructured)
		for _, role := range j.Roles {
			if role.Replicas > 0 {
				templates = append(templates, fit.Group{Path: o.templatePath(&role).Child("spec"), Replicas: role.Replicas, Spec: &role.Template.Spec})
			}
		}
		return templates, nil
	}
	if o.kind == kubeflowv1.NotebookKind.Kind {
		n, err := notebook.From(o.Unstructured)
		return []fit.Group{{Path: field.NewPath("spec", "template", "spec"), Replicas: 1, Spec: &n.Spec.Template.Spec}}, err
	}
	plain, err := o.PlainJob()
	if err != nil {
		return nil, err
	}
	template := fit.Group{Path: field.NewPath("spec", "template", "spec"), Replicas: 1, Spec: &plain.Spec.Template.Spec}
	if framework.IsIndexed(plain) { // others can take turns
		template.Replicas = int(min(ptr.Deref(plain.Spec.Parallelism, 1), ptr.Deref(plain.Spec.Completions, 1)))
	}
	return []fit.Group{template}, nil
}

// Store writes a changed template back.
func (o *Object) Store(template fit.Group) error {
	if o.layout != nil {
		return o.storeInTrainJob(template)
	}
	spec, err := runtime.DefaultUnstructuredConverter.ToUnstructured(template.Spec)
	if err != nil {
		return err
	}
	return unstructured.SetNestedField(o.Object, spec, strings.Split(template.Path.String(), ".")...)
}

// PlainJob returns a copy of a batch/v1 Job.
func (o *Object) PlainJob() (*batchv1.Job, error) {
	plain := &batchv1.Job{}
	return plain, runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, plain)
}
