package daemon

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"

	"github.com/trainyard-ml/trainyard/api/trainyard/v1alpha1"
	"github.com/trainyard-ml/trainyard/internal/framework"
)

// warmCaches has the API server fill its cache of each kind of job. It does so at
// the first request, and tells an informer that comes too early to wait a whole second.
func warmCaches(ctx context.Context, clientset kubernetes.Interface) error {
	var group errgroup.Group
	resources := []schema.GroupVersionResource{v1alpha1.GroupVersion.WithResource("pipelineruns"), v1alpha1.GroupVersion.WithResource("pipelineschedules")}
	for _, kind := range framework.Kinds {
		resources = append(resources, kind.GroupVersion().WithResource(kind.Resource()))
	}
	for _, resource := range resources {
		group.Go(func() error {
			return wait.PollUntilContextCancel(ctx, 10*time.Millisecond, true, func(ctx context.Context) (bool, error) {
				list := clientset.Discovery().RESTClient().Get().AbsPath("apis", resource.Group, resource.Version, resource.Resource)
				return !apierrors.IsTooManyRequests(list.Param("resourceVersion", "0").MaxRetries(0).Do(ctx).Error()), nil
			})
		})
	}
	return group.Wait()
}
