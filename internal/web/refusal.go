package web

import (
	"errors"
	"net/http"
	"net/url"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/trainyard-ml/trainyard/internal/notebook/control"
	"github.com/trainyard-ml/trainyard/internal/refusal"
	"github.com/trainyard-ml/trainyard/internal/store"
	"github.com/trainyard-ml/trainyard/internal/store/remote"
	"github.com/trainyard-ml/trainyard/internal/workload"
)

// statusOf keeps 401 for our own token, as that signs the page out.
func statusOf(err error) int {
	if own, found := errors.AsType[refusal.Error](err); found {
		return own.Status
	}
	_, unreachable := errors.AsType[*url.Error](err)
	switch {
	case apierrors.IsForbidden(err) || errors.Is(err, store.ErrDenied):
		return http.StatusForbidden
	case apierrors.IsNotFound(err) || errors.Is(err, store.ErrNotFound) || errors.Is(err, workload.ErrNoJob) || errors.Is(err, control.ErrNoNotebook):
		return http.StatusNotFound
	case apierrors.IsAlreadyExists(err) || apierrors.IsConflict(err):
		return http.StatusConflict
	case apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || errors.Is(err, store.ErrInvalid):
		return http.StatusBadRequest
	case unreachable || apierrors.IsUnauthorized(err) || errors.Is(err, remote.ErrUnauthenticated) || errors.Is(err, store.ErrUnavailable):
		return http.StatusBadGateway
	}
	return http.StatusUnprocessableEntity
}
