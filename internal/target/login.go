package target

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"sync"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trainyard-ml/trainyard/api/trainyard/v1alpha1"
	"github.com/trainyard-ml/trainyard/deploy"
)

const (
	loginResource = "logins"
	loginTimeout  = time.Minute
)

// LoginTokens returns a source of tokens that prove the caller's identity to
// Trainyard's server. It logs in when it is first asked, and again in good time.
func (t *Target) LoginTokens() func(ctx context.Context, fresh bool) (string, error) {
	var mutex sync.Mutex
	var token string
	var renewAt time.Time
	return func(ctx context.Context, fresh bool) (string, error) {
		asked := time.Now()
		mutex.Lock()
		defer mutex.Unlock()
		// Requests that were refused together share one new token.
		renewedMeanwhile := renewAt.After(asked.Add(v1alpha1.LoginLifetime / 2))
		if asked.Before(renewAt) && (!fresh || renewedMeanwhile) {
			return token, nil
		}
		ctx, cancel := context.WithTimeout(ctx, loginTimeout)
		defer cancel()
		next, err := t.logIn(ctx)
		if apierrors.IsInvalid(err) {
			next, err = t.logIn(ctx) // a credential that is renewed between the two steps changes the identity
		}
		if err != nil {
			return "", t.explainInstallation(ctx, err)
		}
		token, renewAt = next, time.Now().Add(v1alpha1.LoginLifetime/2)
		return token, nil
	}
}

func (t *Target) logIn(ctx context.Context) (string, error) {
	self, err := t.Clientset.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err != nil {
		return "", err
	}
	token := v1alpha1.LoginTokenPrefix + rand.Text()
	login, err := json.Marshal(v1alpha1.Login{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: "Login"},
		ObjectMeta: metav1.ObjectMeta{Name: v1alpha1.LoginName(token)},
		Spec:       v1alpha1.LoginSpec{User: self.Status.UserInfo},
	})
	if err != nil {
		return "", err
	}
	// By its path, which saves the round trips of discovery.
	return token, t.Clientset.Discovery().RESTClient().Post().
		AbsPath("/apis", v1alpha1.GroupVersion.String(), "namespaces", deploy.Namespace, loginResource).
		SetHeader("Content-Type", "application/json").Body(login).Do(ctx).Error()
}
