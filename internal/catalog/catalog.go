// Package catalog names and orders what Kubeflow's client makes, and finds an uploaded pipeline's versions.
package catalog

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/api/trainyard/v1alpha1"
	"github.com/trainyard-ml/trainyard/internal/pipeline"
)

const (
	longestStem = 40
	// objectsAtOnce bounds how many whole objects a listing holds, as each may have a pipeline's text.
	objectsAtOnce = 100
)

// EachPage lists objects a few at a time, and leaves out those that are being deleted.
func EachPage(ctx context.Context, api client.Reader, empty client.ObjectList, visit func([]client.Object), options ...client.ListOption) error {
	for next := ""; ; {
		page := empty.DeepCopyObject().(client.ObjectList)
		if err := api.List(ctx, page, append(options, client.Limit(objectsAtOnce), client.Continue(next))...); err != nil {
			return err
		}
		var objects []client.Object
		_ = meta.EachListItem(page, func(item runtime.Object) error { // it is a list
			if object := item.(client.Object); object.GetDeletionTimestamp() == nil {
				objects = append(objects, object)
			}
			return nil
		})
		visit(objects)
		if next = page.GetContinue(); next == "" {
			return nil
		}
	}
}

// Name is that of the object with a title, within some others. The API server thus keeps titles unique.
func Name(title string, within ...string) string {
	return pipeline.Label(title, longestStem) + "-" + pipeline.Hash(title, within)[:8]
}

// Stamp records when an object is made, as finely as Python can hand the time back.
func Stamp(object *metav1.ObjectMeta, now time.Time) {
	metav1.SetMetaDataAnnotation(object, trainyard.CreatedAt, now.UTC().Truncate(time.Microsecond).Format(time.RFC3339Nano))
}

// CreatedAt is an object's stamp, or else the second of its creation.
func CreatedAt(object metav1.Object) time.Time {
	stamped, _ := time.Parse(time.RFC3339Nano, object.GetAnnotations()[trainyard.CreatedAt])
	return cmp.Or(stamped, object.GetCreationTimestamp().Time)
}

// Newest returns a pipeline's last version.
func Newest(ctx context.Context, api client.Reader, definition client.ObjectKey) (*v1alpha1.PipelineVersion, error) {
	var versions metav1.PartialObjectMetadataList
	versions.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("PipelineVersion"))
	if err := api.List(ctx, &versions, client.InNamespace(definition.Namespace), client.MatchingLabels{trainyard.Pipeline: definition.Name}); err != nil {
		return nil, err
	} else if len(versions.Items) == 0 {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("the pipeline %s has no version; upload one", definition.Name))
	}
	last := slices.MaxFunc(versions.Items, func(a, b metav1.PartialObjectMetadata) int { return Compare(&a, &b) })
	version := &v1alpha1.PipelineVersion{}
	return version, api.Get(ctx, client.ObjectKeyFromObject(&last), version)
}

// Compare orders objects from the oldest.
func Compare(a, b metav1.Object) int {
	return cmp.Or(CreatedAt(a).Compare(CreatedAt(b)), cmp.Compare(a.GetName(), b.GetName()))
}
