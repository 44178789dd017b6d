package access

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ml/trainyard/api/trainyard/v1alpha1"
	"github.com/trainyard-ml/trainyard/deploy"
	"github.com/trainyard-ml/trainyard/internal/store/remote"
)

const loginsPerPage = 500

var errStaleLogin = fmt.Errorf("%w: the login is unknown, expired, or older than this server; run the command again", remote.ErrUnauthenticated)

func (g *Gate) identifyPerson(ctx context.Context, token string) (caller, error) {
	var login v1alpha1.Login
	if err := g.api.Get(ctx, client.ObjectKey{Namespace: deploy.Namespace, Name: v1alpha1.LoginName(token)}, &login); apierrors.IsNotFound(err) {
		return caller{}, errStaleLogin
	} else if err != nil {
		return caller{}, cannotAsk(err)
	}
	// The policy is looked at second, so that the proof covers the Login's creation.
	since, err := g.policy.inForceSince(ctx)
	if err != nil {
		return caller{}, err
	}
	if !honoured(&login, since, time.Now()) {
		return caller{}, errStaleLogin
	}
	return caller{user: login.Spec.User}, nil
}

// honoured reports whether a Login is fresh, and was made after the resource
// version since which the policy is known to hold. A deletion that a finalizer
// holds up would raise the version of an older one.
func honoured(login *v1alpha1.Login, since string, now time.Time) bool {
	order, err := resourceversion.CompareResourceVersion(login.ResourceVersion, since)
	return err == nil && order > 0 && login.DeletionTimestamp == nil && !expired(login, now)
}

func expired(login metav1.Object, now time.Time) bool {
	return now.Sub(login.GetCreationTimestamp().Time) > v1alpha1.LoginLifetime
}

// Prepare proves the policy before anybody logs in, which spares them a second login.
func (g *Gate) Prepare(ctx context.Context) error {
	_, err := g.policy.inForceSince(ctx)
	return err
}

// DeleteExpiredLogins deletes those that are no longer honoured at a time.
func (g *Gate) DeleteExpiredLogins(ctx context.Context, now time.Time) error {
	for next := ""; ; {
		var page metav1.PartialObjectMetadataList
		page.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("Login"))
		if err := g.api.List(ctx, &page, client.InNamespace(deploy.Namespace), client.Limit(loginsPerPage), client.Continue(next)); err != nil {
			return err
		}
		for _, login := range page.Items {
			if !expired(&login, now) {
				continue
			}
			if err := g.api.Delete(ctx, &v1alpha1.Login{ObjectMeta: login.ObjectMeta}); client.IgnoreNotFound(err) != nil {
				return err
			}
		}
		if next = page.Continue; next == "" {
			return nil
		}
	}
}
