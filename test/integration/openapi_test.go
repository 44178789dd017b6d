package integration

import (
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apiextensions "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

func TestOpenAPIDescribesWhatIsServed(t *testing.T) {
	config := newMachine(t).config()
	api := must(discovery.NewDiscoveryClientForConfig(config))
	described := func(path string) func() string {
		return func() string {
			version := must(api.OpenAPIV3().Paths())[path]
			if version == nil {
				return ""
			}
			document, _ := version.Schema("application/json") // the index may be a moment ahead
			return string(document)
		}
	}
	expectIn(t, described("api/v1")(), "io.k8s.api.core.v1.PodSpec", "fieldValidation")
	expectIn(t, described("apis/kubeflow.org/v1")(), "pytorchReplicaSpecs", "tfReplicaSpecs", "fieldValidation")
	expectIn(t, described("apis/apiextensions.k8s.io/v1")(), "JSONSchemaProps")
	var defined []string
	for _, schema := range must(api.OpenAPISchema()).GetDefinitions().GetAdditionalProperties() {
		defined = append(defined, schema.GetName())
	}
	expectIn(t, strings.Join(defined, " "), "io.k8s.api.batch.v1.Job", "org.kubeflow.v1.PyTorchJob")

	// A document that has been built follows its CRDs.
	crds := must(apiextensions.NewForConfig(config)).ApiextensionsV1().CustomResourceDefinitions()
	for _, kind := range []string{"Wagon", "Tender"} {
		plural := strings.ToLower(kind) + "s"
		crd := must(crds.Create(t.Context(), &apiextensionsv1.CustomResourceDefinition{
			ObjectMeta: metav1.ObjectMeta{Name: plural + ".example.com"},
			Spec: apiextensionsv1.CustomResourceDefinitionSpec{
				Group: "example.com", Scope: apiextensionsv1.NamespaceScoped, Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: kind, Plural: plural},
				Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
					Name: "v1", Served: true, Storage: true, Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object"}},
				}},
			},
		}, metav1.CreateOptions{}))
		defer func() { check(t, crds.Delete(t.Context(), crd.Name, metav1.DeleteOptions{})) }()
		await(t, "com.example.v1."+kind, described("apis/example.com/v1"))
	}

	stranger := must(kubernetes.NewForConfig(rest.AnonymousClientConfig(config)))
	if _, err := stranger.RESTClient().Get().AbsPath("/openapi/v3").DoRaw(t.Context()); !apierrors.IsUnauthorized(err) {
		t.Errorf("without credentials: %v", err)
	}
}
