package install

import (
	"context"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"

	"github.com/trainyard-ml/trainyard/deploy"
)

// AwaitServed waits until the API server serves every kind of an installation, which is some seconds after their CRDs are applied.
func AwaitServed(ctx context.Context, server discovery.ServerResourcesInterface) error {
	files, err := fs.Glob(deploy.Files, "crds/*.yaml")
	if err != nil {
		return err
	}
	return wait.PollUntilContextCancel(ctx, 500*time.Millisecond, true, func(context.Context) (bool, error) {
		_, lists, _ := server.ServerGroupsAndResources() // a broken group of somebody else's must not count
		return !slices.ContainsFunc(files, func(file string) bool { return !listed(lists, file) }), nil
	})
}

// listed goes by a CRD's file name, GROUP_RESOURCE.yaml, which spares the operator from parsing megabytes.
func listed(lists []*metav1.APIResourceList, crdFile string) bool {
	group, resource, _ := strings.Cut(strings.TrimSuffix(path.Base(crdFile), ".yaml"), "_")
	return slices.ContainsFunc(lists, func(list *metav1.APIResourceList) bool {
		return path.Dir(list.GroupVersion) == group && slices.ContainsFunc(list.APIResources, func(served metav1.APIResource) bool { return served.Name == resource })
	})
}
