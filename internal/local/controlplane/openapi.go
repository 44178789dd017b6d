package controlplane

import (
	"context"
	"encoding/json"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apiextensions "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset"
	crdbuilder "k8s.io/apiextensions-apiserver/pkg/controller/openapi/builder"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/client-go/metadata"
	"k8s.io/kube-openapi/pkg/builder"
	"k8s.io/kube-openapi/pkg/builder3"
	"k8s.io/kube-openapi/pkg/common"
	"k8s.io/kube-openapi/pkg/common/restfuladapter"
	"k8s.io/kube-openapi/pkg/handler"
	"k8s.io/kube-openapi/pkg/handler3"
	"k8s.io/kube-openapi/pkg/spec3"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"k8s.io/kubernetes/cmd/kube-apiserver/app"
)

const (
	swaggerPath, indexPath = "/openapi/v2", "/openapi/v3"
	// documentLife is how long a built document is kept.
	documentLife = 5 * time.Minute
)

// documents serves the OpenAPI documents that kubectl and Helm read. The API server would build
// them all at its start and keep them, at a third of its memory; here each is built when it is asked for.
type documents struct {
	v2       *common.Config
	v3       *common.OpenAPIV3Config
	builtIn  []common.RouteContainer
	crds     apiextensions.Interface
	metadata metadata.Interface

	mu sync.Mutex
	// built is keyed by a document's path and the versions of its CRDs.
	built map[string]http.Handler
}

// takeOverDocuments must be followed by describe, once the servers are made.
func takeOverDocuments(config *app.Config) (*documents, error) {
	front, core := &config.Aggregator.GenericConfig.Config, config.KubeAPIs.ControlPlane.Generic
	d := &documents{v2: core.OpenAPIConfig, v3: core.OpenAPIV3Config, built: map[string]http.Handler{}}
	core.SkipOpenAPIInstallation, config.ApiExtensions.GenericConfig.SkipOpenAPIInstallation, front.OpenAPIConfig = true, true, nil
	front.DisabledPostStartHooks.Insert("apiservice-openapiv3-controller")
	guard := front.BuildHandlerChainFunc
	front.BuildHandlerChainFunc = func(rest http.Handler, config *genericapiserver.Config) http.Handler {
		return guard(d.before(rest), config)
	}
	var err error
	if d.crds, err = apiextensions.NewForConfig(core.LoopbackClientConfig); err != nil {
		return nil, err
	}
	d.metadata, err = metadata.NewForConfig(core.LoopbackClientConfig)
	return d, err
}

// describe notes the routes of a chain of servers.
func (d *documents) describe(server *genericapiserver.GenericAPIServer) {
	for ; server != nil; server, _ = server.NextDelegate().(*genericapiserver.GenericAPIServer) {
		for _, routes := range restfuladapter.AdaptWebServices(server.Handler.GoRestfulContainer.RegisteredWebServices()) {
			if d.routesAt(routes.RootPath()) == nil {
				d.builtIn = append(d.builtIn, routes)
			}
		}
	}
}

func (d *documents) routesAt(root string) []common.RouteContainer {
	if i := slices.IndexFunc(d.builtIn, func(routes common.RouteContainer) bool { return routes.RootPath() == root }); i >= 0 {
		return d.builtIn[i : i+1]
	}
	return nil
}

func (d *documents) before(rest http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var document http.Handler
		var err error
		switch at := path.Clean(r.URL.Path); {
		case at == indexPath:
			document, err = d.index()
		case at == swaggerPath, strings.HasPrefix(at, indexPath+"/"):
			document, err = d.document(r.Context(), at)
		default:
			document = rest
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		document.ServeHTTP(w, r)
	})
}

func (d *documents) index() (http.Handler, error) {
	groups, err := d.crds.Discovery().ServerGroups()
	if err != nil {
		return nil, err
	}
	index := handler3.OpenAPIV3Discovery{Paths: map[string]handler3.OpenAPIV3DiscoveryGroupVersion{}}
	for _, version := range metav1.ExtractGroupVersions(groups) {
		root := "apis/" + version
		if !strings.Contains(version, "/") {
			root = "api/" + version
		}
		index.Paths[root] = handler3.OpenAPIV3DiscoveryGroupVersion{ServerRelativeURL: indexPath + "/" + root}
	}
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(index) // the client has gone
	}), nil
}

func (d *documents) document(ctx context.Context, at string) (http.Handler, error) {
	all, err := d.metadata.Resource(apiextensionsv1.SchemeGroupVersion.WithResource("customresourcedefinitions")).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	var names []string
	key := at
	for _, crd := range all.Items {
		if _, group, _ := strings.Cut(crd.Name, "."); at == swaggerPath || path.Dir(at) == indexPath+"/apis/"+group {
			names, key = append(names, crd.Name), key+" "+crd.ResourceVersion
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if known := d.built[key]; known != nil {
		return known, nil
	}
	var crds []*apiextensionsv1.CustomResourceDefinition
	for _, name := range names {
		crd, err := d.crds.ApiextensionsV1().CustomResourceDefinitions().Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		if apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.Established) {
			crds = append(crds, crd)
		}
	}
	var document http.Handler
	if at == swaggerPath {
		document, err = d.swagger(crds)
	} else {
		document, err = d.groupVersion(strings.TrimPrefix(at, indexPath), crds)
	}
	if err == nil {
		d.keep(key, document)
	}
	return document, err
}

// keep is called with the lock held.
func (d *documents) keep(key string, document http.Handler) {
	d.built[key] = document
	time.AfterFunc(documentLife, func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		delete(d.built, key)
	})
}

func (d *documents) swagger(crds []*apiextensionsv1.CustomResourceDefinition) (http.Handler, error) {
	whole, err := builder.BuildOpenAPISpecFromRoutes(d.builtIn, d.v2)
	if err != nil {
		return nil, err
	}
	var parts []*spec.Swagger
	for _, crd := range crds {
		for _, version := range crd.Spec.Versions {
			if !version.Served {
				continue
			}
			part, err := crdbuilder.BuildOpenAPIV2(crd, version.Name, crdbuilder.Options{V2: true, IncludeSelectableFields: true})
			if err != nil {
				return nil, err
			}
			parts = append(parts, part)
		}
	}
	if whole, err = crdbuilder.MergeSpecs(whole, parts...); err != nil {
		return nil, err
	}
	whole.Definitions = handler.PruneDefaults(whole.Definitions)
	served := http.NewServeMux()
	handler.NewOpenAPIService(whole).RegisterOpenAPIVersionedService(swaggerPath, served)
	return served, nil
}

// groupVersion describes what is served under a root such as /apis/batch/v1.
func (d *documents) groupVersion(root string, crds []*apiextensionsv1.CustomResourceDefinition) (http.Handler, error) {
	var parts []*spec3.OpenAPI
	if routes := d.routesAt(root); routes != nil {
		part, err := builder3.BuildOpenAPISpecFromRoutes(routes, d.v3)
		if err != nil {
			return nil, err
		}
		parts = append(parts, part)
	}
	for _, crd := range crds {
		if !apihelpers.HasServedCRDVersion(crd, path.Base(root)) {
			continue
		}
		part, err := crdbuilder.BuildOpenAPIV3(crd, path.Base(root), crdbuilder.Options{IncludeSelectableFields: true})
		if err != nil {
			return nil, err
		}
		parts = append(parts, part)
	}
	if len(parts) == 0 {
		return http.NotFoundHandler(), nil
	}
	whole, err := crdbuilder.MergeSpecsV3(parts...)
	if err != nil {
		return nil, err
	}
	service := handler3.NewOpenAPIService()
	service.UpdateGroupVersion(root[1:], whole)
	return http.HandlerFunc(service.HandleGroupVersion), nil
}
