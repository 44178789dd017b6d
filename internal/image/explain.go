package image

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

// platformError says that the base is not made for the wanted platform.
type platformError struct {
	wanted  v1.Platform
	offered []string
}

func (e *platformError) Error() string {
	return fmt.Sprintf("it is not made for %s, only for %s", e.wanted, strings.Join(e.offered, ", "))
}

// keychain marks the errors of looking up credentials, to tell them from a registry's.
type keychain struct{ authn.Keychain }

type credentialsError struct{ error }

func (k keychain) Resolve(resource authn.Resource) (authn.Authenticator, error) {
	authenticator, err := k.Keychain.Resolve(resource)
	if err != nil {
		return nil, credentialsError{err}
	}
	return authenticator, nil
}

func (r Route) explainPull(err error) error {
	registry := r.base.Context().RegistryStr()
	action := "read the base image " + r.base.String()
	if mismatch, ok := errors.AsType[*platformError](err); ok {
		return fmt.Errorf("cannot %s: %w; choose one of those with --platform", action, mismatch)
	}
	switch status(err) {
	case http.StatusNotFound:
		return fmt.Errorf("cannot %s: %s has no such image; check its name and tag", action, registry)
	case http.StatusUnauthorized, http.StatusForbidden:
		// Registries answer so for unknown repositories too.
		return fmt.Errorf("cannot %s: it does not exist or is private; check its name, or %s", action, logIn(registry))
	}
	return explain(action, registry, err)
}

func (r Route) explainPush(err error) error {
	registry := r.push.RegistryStr()
	action := "push " + r.push.String()
	switch status(err) {
	case http.StatusNotFound:
		return fmt.Errorf("cannot %s: %w; create the repository, as some registries require", action, err)
	case http.StatusUnauthorized, http.StatusForbidden:
		return fmt.Errorf("cannot %s: %s denied access; %s as someone who may push to %s", action, registry, logIn(registry), r.push.RepositoryStr())
	}
	return explain(action, registry, err)
}

func logIn(registry string) string {
	return fmt.Sprintf("run `docker login %s` or `podman login %s`", registry, registry)
}

// status returns the HTTP status with which a registry refused, or 0.
func status(err error) int {
	if refusal, ok := errors.AsType[*transport.Error](err); ok {
		return refusal.StatusCode
	}
	return 0
}

func explain(action, registry string, err error) error {
	const insecure = "add --insecure-registry if you trust the network"
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	network, unreachable := errors.AsType[*net.OpError](err)
	switch {
	case errors.Is(err, context.Canceled):
		return err
	case errors.As(err, &credentialsError{}):
		return fmt.Errorf("cannot %s: the credentials cannot be read: %w; repair Docker's config.json, or point DOCKER_CONFIG at another", action, err)
	case untrusted:
		return fmt.Errorf("cannot %s: the certificate of %s is not trusted; set SSL_CERT_FILE to its authority's, or %s", action, registry, insecure)
	case unreachable:
		return fmt.Errorf("cannot %s: %s cannot be reached (%w); check its name and the network, or for plain HTTP %s", action, registry, network.Err, insecure)
	case errors.Is(err, http.ErrSchemeMismatch):
		return fmt.Errorf("cannot %s: %s speaks plain HTTP; %s", action, registry, insecure)
	case status(err) == http.StatusTooManyRequests:
		return fmt.Errorf("cannot %s: %s limits how often you may ask; wait, or %s", action, registry, logIn(registry))
	}
	return fmt.Errorf("cannot %s: %w; check that %s is a working registry", action, err, registry)
}
