package controlplane

import (
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes/scheme"
)

// busyResources are those of Kubernetes' own that jobs write, or that several controllers watch.
var busyResources = []string{"pods", "jobs.batch", "nodes", "namespaces", "services", "configmaps", "persistentvolumeclaims", "resourcequotas"}

// uncachedResources switches the API server's cache off for the rest, in the form of --watch-cache-sizes.
// Each cache has a dozen goroutines and a timer, and that of the CRDs is a second copy of all their schemas.
func uncachedResources() []string {
	settings := sets.New(apiextensionsv1.Resource("customresourcedefinitions").String() + "#0")
	for kind := range scheme.Scheme.AllKnownTypes() {
		resource, _ := meta.UnsafeGuessKindToResource(kind)
		if name := resource.GroupResource().String(); scheme.Scheme.Recognizes(kind.GroupVersion().WithKind(kind.Kind+"List")) && !slices.Contains(busyResources, name) {
			settings.Insert(name + "#0")
		}
	}
	return sets.List(settings)
}
