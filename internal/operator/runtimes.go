package operator

import (
	"context"
	"time"

	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/trainyard-ml/trainyard/internal/install"
)

// kindsPatience ends before the liveness probe's.
const kindsPatience = 45 * time.Second

// awaitKinds spares a pod that was applied together with its CRDs from starting with a crash.
// What is still missing after that, the manager names.
func awaitKinds(ctx context.Context, config *rest.Config) {
	ctx, cancel := context.WithTimeout(ctx, kindsPatience)
	defer cancel()
	if server, err := discovery.NewDiscoveryClientForConfig(config); err == nil {
		_ = install.AwaitServed(ctx, server)
	}
}

// addRuntimes has each new leader add the default runtimes.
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
