package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"

	trainerv1 "github.com/trainyard-ml/trainyard/api/trainer/v1alpha1"
	"github.com/trainyard-ml/trainyard/internal/framework"
	"github.com/trainyard-ml/trainyard/internal/manifest"
)

// supplyRuntimes checks the file's TrainJobs against the runtimes that the target has for them.
func (a *app) supplyRuntimes(ctx context.Context, file *manifest.File) error {
	for _, object := range file.LackingRuntimes() {
		if err := a.connect(ctx); err != nil {
			return err
		}
		runtime, namespace := framework.RuntimeOf(object.Unstructured), cmp.Or(object.GetNamespace(), a.target.Namespace)
		if runtime.GetKind() == trainerv1.TrainingRuntimeKind {
			runtime.SetNamespace(namespace)
		}
		switch err := a.target.Client.Get(ctx, client.ObjectKeyFromObject(runtime), runtime); {
		case err == nil:
			file.SupplyRuntime(object, runtime)
		case apierrors.IsNotFound(err):
			file.Report(object, "no-runtime", manifest.Error, field.Invalid(field.NewPath("spec", "runtimeRef", "name"), runtime.GetName(),
				fmt.Sprintf("%s has no %s of that name; add it to the file%s", a.target.Name, runtime.GetKind(), a.otherRuntimes(ctx, namespace))))
		case apierrors.IsForbidden(err), meta.IsNoMatchError(err): // creating the job will tell whether that matters
		default:
			return err
		}
	}
	return nil
}

// otherRuntimes ends a sentence with the runtimes that a namespace's jobs can use.
func (a *app) otherRuntimes(ctx context.Context, namespace string) string {
	const most = 20
	text := ""
	for _, kind := range framework.RuntimeKinds {
		list := &metav1.PartialObjectMetadataList{}
		list.SetGroupVersionKind(kind)
		if a.target.Client.List(ctx, list, client.InNamespace(namespace), client.Limit(most)) != nil || len(list.Items) == 0 {
			continue
		}
		var names []string
		for _, runtime := range list.Items {
			names = append(names, runtime.Name)
		}
		text += fmt.Sprintf(", or use kind %s with one of %s", kind.Kind, strings.Join(names, ", "))
	}
	return text
}
