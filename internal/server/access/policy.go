package access

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ml/trainyard/api/trainyard/v1alpha1"
	"github.com/trainyard-ml/trainyard/deploy"
	"github.com/trainyard-ml/trainyard/internal/store"
)

// settleTime lets every API server load a new policy, which each does once a second.
const settleTime = 2 * time.Second

// policy watches over the admission policy, without which anybody could log in as anybody.
type policy struct {
	api client.Client

	mutex sync.Mutex
	// proven is the revision of the policy and its binding that was seen to refuse
	// forgeries, and since the resource version of Logins at that moment.
	proven, since string
}

// inForceSince returns a resource version after which every Login has passed the policy.
func (p *policy) inForceSince(ctx context.Context) (string, error) {
	revision, err := p.revision(ctx)
	if err != nil {
		return "", err
	}
	// An API server can also be restarted without the admission plugin.
	forgery := p.expectRefusal(ctx, authenticationv1.UserInfo{Username: "forged"})
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if forgery != nil {
		if errors.Is(forgery, errNoPolicy) {
			p.proven = ""
		}
		return "", forgery
	}
	if p.proven != revision {
		since, err := p.prove(ctx)
		if err != nil {
			return "", err
		}
		p.proven, p.since = revision, since
	}
	return p.since, nil
}

// revision changes whenever the policy or its binding is edited or replaced.
func (p *policy) revision(ctx context.Context) (string, error) {
	revision := ""
	for _, object := range []client.Object{&admissionv1.ValidatingAdmissionPolicy{}, &admissionv1.ValidatingAdmissionPolicyBinding{}} {
		if err := p.api.Get(ctx, client.ObjectKey{Name: deploy.LoginPolicy}, object); apierrors.IsNotFound(err) {
			return "", errNoPolicy
		} else if err != nil {
			return "", cannotAsk(err)
		}
		revision += fmt.Sprintln(object.GetUID(), object.GetGeneration())
	}
	return revision, nil
}

// prove forges each part of an identity in turn, and returns the resource version of Logins after that.
func (p *policy) prove(ctx context.Context) (string, error) {
	select {
	case <-time.After(settleTime):
	case <-ctx.Done():
		return "", ctx.Err()
	}
	var self authenticationv1.SelfSubjectReview
	if err := p.api.Create(ctx, &self); err != nil {
		return "", cannotAsk(err)
	}
	for _, forge := range []func(*authenticationv1.UserInfo){
		func(user *authenticationv1.UserInfo) { user.Username = "forged" },
		func(user *authenticationv1.UserInfo) { user.UID = "forged" },
		func(user *authenticationv1.UserInfo) { user.Groups = append(user.Groups, "forged") },
		func(user *authenticationv1.UserInfo) {
			user.Extra = map[string]authenticationv1.ExtraValue{"forged": {"true"}}
		},
	} {
		user := self.Status.UserInfo.DeepCopy()
		forge(user)
		if err := p.expectRefusal(ctx, *user); err != nil {
			return "", err
		}
	}
	var logins v1alpha1.LoginList
	if err := p.api.List(ctx, &logins, client.InNamespace(deploy.Namespace), client.Limit(1)); err != nil {
		return "", cannotAsk(err)
	}
	return logins.ResourceVersion, nil
}

// expectRefusal tries a Login in a dry run. Only the policy's own refusal counts.
func (p *policy) expectRefusal(ctx context.Context, user authenticationv1.UserInfo) error {
	login := &v1alpha1.Login{
		ObjectMeta: metav1.ObjectMeta{Namespace: deploy.Namespace, Name: v1alpha1.LoginName(rand.Text())},
		Spec:       v1alpha1.LoginSpec{User: user},
	}
	switch err := p.api.Create(ctx, login, client.DryRunAll); {
	case err == nil:
		return errNoPolicy
	case apierrors.IsInvalid(err) && strings.Contains(err.Error(), "ValidatingAdmissionPolicy '"+deploy.LoginPolicy+"'"):
		return nil
	default:
		return cannotAsk(err)
	}
}

var errNoPolicy = fmt.Errorf("%w: it lets nobody in while the ValidatingAdmissionPolicy %s is not in force; ask the cluster's administrator to run trainyard install again",
	store.ErrUnavailable, deploy.LoginPolicy)
