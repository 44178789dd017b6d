package manifest

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	"github.com/trainyard-ml/trainyard/internal/notebook"
)

// Notebooks returns the file's.
func (f *File) Notebooks() []*Object {
	return slices.DeleteFunc(slices.Clone(f.Objects), func(o *Object) bool { return o.kind != kubeflowv1.NotebookKind.Kind })
}

func notebookProblems(typed *kubeflowv1.Notebook) (errs field.ErrorList) {
	n, path := notebook.Notebook{Notebook: typed}, field.NewPath("spec", "template")
	if err := notebook.CheckName(n.Name); err != nil {
		return field.ErrorList{field.Invalid(field.NewPath("metadata", "name"), field.OmitValueType{}, err.Error())}
	}
	_, badTimeout := n.IdleTimeout(0)
	_, badHeaders := n.Headers()
	for _, err := range []error{badTimeout, badHeaders} {
		if err != nil {
			errs = append(errs, field.Invalid(field.NewPath("metadata", "annotations"), field.OmitValueType{}, err.Error()))
		}
	}
	pod := &corev1.Pod{ObjectMeta: n.ObjectMeta, Spec: n.Spec.Template.Spec}
	if policy := pod.Spec.RestartPolicy; policy != "" && policy != corev1.RestartPolicyAlways {
		errs = append(errs, field.Invalid(path.Child("spec", "restartPolicy"), policy, "a notebook is always restarted; remove this field"))
	}
	return append(errs, creationProblems(pod, path)...)
}
