// Package access decides who may use the file store, by asking Kubernetes.
package access

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ml/trainyard/api/trainyard/v1alpha1"
	"github.com/trainyard-ml/trainyard/internal/store"
	"github.com/trainyard-ml/trainyard/internal/store/remote"
)

const (
	// Callers and granted rights are remembered for rememberFor, at most rememberAtMost of each.
	rememberFor    = 5 * time.Second
	rememberAtMost = 4096
	apiTimeout     = 20 * time.Second
)

// Gate identifies callers and checks their rights.
type Gate struct {
	api             client.Client
	policy          *policy
	callers, grants *cache.LRUExpireCache
}

// caller is a person, or a pod and its service account.
type caller struct {
	user authenticationv1.UserInfo
	pod  *boundPod
}

// NewGate returns a gate that asks the API server of config.
func NewGate(config *rest.Config) (*Gate, error) {
	types := runtime.NewScheme()
	if err := errors.Join(scheme.AddToScheme(types), v1alpha1.AddToScheme(types)); err != nil {
		return nil, err
	}
	// Anybody can make the gate ask, so it has an allowance of its own.
	config = rest.CopyConfig(config)
	config.QPS, config.Burst, config.Timeout = 200, 1000, apiTimeout
	api, err := client.New(config, client.Options{Scheme: types})
	if err != nil {
		return nil, err
	}
	return &Gate{
		api: api, policy: &policy{api: api},
		callers: cache.NewLRUExpireCache(rememberAtMost), grants: cache.NewLRUExpireCache(rememberAtMost),
	}, nil
}

// Admit returns nil if the holder of a token may make a request.
func (g *Gate) Admit(ctx context.Context, token string, request Request) error {
	who, err := g.identify(ctx, token)
	if err != nil {
		return err
	}
	rights := rightsFor(request, who.pod)
	for _, right := range rights {
		if granted, err := g.has(ctx, who.user, right); err != nil || granted {
			return err
		}
	}
	reason := "only the pod of that replica may"
	if len(rights) > 0 {
		reason = "that takes the right to " + describe(rights) + "; ask the cluster's administrator for it"
	}
	return fmt.Errorf("%w: user %q may not %s in namespace %s: %s", store.ErrDenied, who.user.Username, request.Action, request.Job.Namespace, reason)
}

func (g *Gate) identify(ctx context.Context, token string) (caller, error) {
	if token == "" {
		return caller{}, fmt.Errorf("%w: the request has no %s header; use trainyard, which logs in by itself", remote.ErrUnauthenticated, remote.TokenHeader)
	}
	key := sha256.Sum256([]byte(token))
	if known, ok := g.callers.Get(key); ok {
		return known.(caller), nil
	}
	identify := g.identifyPod
	if strings.HasPrefix(token, v1alpha1.LoginTokenPrefix) {
		identify = g.identifyPerson
	}
	who, err := identify(ctx, token)
	if err == nil {
		g.callers.Add(key, who, rememberFor)
	}
	return who, err
}

// has remembers no refusal, so that a new right works at once.
func (g *Gate) has(ctx context.Context, user authenticationv1.UserInfo, right right) (bool, error) {
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User: user.Username, UID: user.UID, Groups: user.Groups, Extra: map[string]authorizationv1.ExtraValue{}, ResourceAttributes: &right,
	}}
	for name, values := range user.Extra {
		review.Spec.Extra[name] = authorizationv1.ExtraValue(values)
	}
	question, err := json.Marshal(review.Spec)
	if err != nil {
		return false, err
	}
	key := sha256.Sum256(question)
	if _, ok := g.grants.Get(key); ok {
		return true, nil
	}
	if err := g.api.Create(ctx, review); err != nil {
		return false, cannotAsk(err)
	}
	if review.Status.Allowed {
		g.grants.Add(key, true, rememberFor)
	}
	return review.Status.Allowed, nil
}

func cannotAsk(err error) error {
	return fmt.Errorf("%w: the operator cannot check who you are and what you may do (%w); try again, and if it lasts, ask the cluster's administrator to run trainyard install again",
		store.ErrUnavailable, err)
}
