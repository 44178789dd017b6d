package gateway

import (
	"context"
	"fmt"
	"strings"

	"github.com/trainyard-ml/trainyard/internal/kfp"
	"github.com/trainyard-ml/trainyard/internal/signature"
	"github.com/trainyard-ml/trainyard/internal/store"
	"github.com/trainyard-ml/trainyard/internal/store/remote"
)

// ClientToken lets Kubeflow's pipelines client act in one namespace.
func (g Gateway) ClientToken(namespace string) string {
	return namespace + "." + g.Token("client of "+namespace)
}

// Clients identifies the holders of such tokens. Each is like owner, within their namespace.
func (g Gateway) Clients(owner kfp.Caller) kfp.Identify {
	return func(_ context.Context, token string) (*kfp.Caller, error) {
		caller := owner
		if caller.Namespace, _, _ = strings.Cut(token, "."); !signature.Equal(token, g.ClientToken(caller.Namespace)) {
			return nil, fmt.Errorf("%w: the token is not this machine's; use the one that \"trainyard endpoint\" prints", remote.ErrUnauthenticated)
		}
		caller.May = func(_ context.Context, right kfp.Right) error {
			if right.Namespace != caller.Namespace {
				return fmt.Errorf("%w: the token is for namespace %s; get another with: trainyard endpoint -n %s", store.ErrDenied, caller.Namespace, right.Namespace)
			}
			return nil
		}
		return &caller, nil
	}
}
