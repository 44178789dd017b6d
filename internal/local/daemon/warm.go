package daemon

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"

	"github.com/trainyard-ml/trainyard/internal/framework"
)

// warmCaches has the API server fill its cache of each kind of job. It does so at
// the first request, and tells an informer that comes too early to wait a whole second.
func warmCaches(ctx context.Context, clientset kubernetes.Interface) error {
	var group errgroup.Group
	for _, kind := range framework.Kinds {
		group.Go(func() error {
			return wait.PollUntilContextCancel(ctx, 10*time.Millisecond, true, func(ctx context.Context) (bool, error) {
				list := clientset.Discovery().RESTClient().Get().AbsPath("apis", kind.Group, kind.Version, kind.Resource())
				return !apierrors.IsTooManyRequests(list.Param("resourceVersion", "0").MaxRetries(0).Do(ctx).Error()), nil
			})
		})
	}
	return group.Wait()
}
