package access

import (
	"context"
	"crypto/sha256"
	"fmt"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ml/trainyard/internal/settings"
	"github.com/trainyard-ml/trainyard/internal/store"
)

// ClientAudience is that of the token which Kubeflow's pipelines client looks for in a pod.
const ClientAudience = settings.PipelinesAudience

// Account is a service account that uses Kubeflow's pipelines client.
type Account struct {
	Namespace string
	gate      *Gate
	user      authenticationv1.UserInfo
}

// Account identifies the holder of a token for ClientAudience, which is good for nothing else here.
func (g *Gate) Account(ctx context.Context, token string) (Account, error) {
	key := [2]any{ClientAudience, sha256.Sum256([]byte(token))}
	if known, ok := g.callers.Get(key); ok {
		return known.(Account), nil
	}
	user, namespace, err := g.review(ctx, token, ClientAudience)
	if err != nil {
		return Account{}, err
	}
	account := Account{Namespace: namespace, gate: g, user: user}
	g.callers.Add(key, account, rememberFor)
	return account, nil
}

// May returns nil if the account has a right.
func (a Account) May(ctx context.Context, wanted authorizationv1.ResourceAttributes) error {
	granted, err := a.gate.has(ctx, a.user, wanted)
	if err == nil && !granted {
		err = fmt.Errorf("%w: user %q may not %s in namespace %s; ask the cluster's administrator for that right", store.ErrDenied, a.user.Username, describe([]right{wanted}), wanted.Namespace)
	}
	return err
}

// API has the operator's rights, and no cache.
func (g *Gate) API() client.Client { return g.api }
