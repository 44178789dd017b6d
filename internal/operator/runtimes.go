package operator

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/trainyard-ml/trainyard/internal/install"
)

// addRuntimes has each new leader add the default runtimes, as soon as their CRD is served.
func addRuntimes(mgr manager.Manager) manager.RunnableFunc {
	return func(ctx context.Context) error {
		// The manager's own client would start to watch them.
		live, err := client.New(mgr.GetConfig(), client.Options{HTTPClient: mgr.GetHTTPClient(), Mapper: mgr.GetRESTMapper()})
		if err == nil {
			untilItWorks(ctx, "The default runtimes could not be added yet", func(ctx context.Context) error { return install.RuntimesAlone(ctx, live) })
		}
		return err
	}
}
