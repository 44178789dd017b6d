package remote

import (
	"errors"
	"net/http"

	"github.com/trainyard-ml/trainyard/internal/store"
)

// The headers of the protocol.
const (
	// TokenHeader says who asks. The API server's proxy would strip Authorization.
	TokenHeader = "Trainyard-Token"
	// ErrorHeader holds a failure's code, and tells our failures from those of a proxy.
	ErrorHeader = "Trainyard-Error"
)

// NoRoute is in the words with which every release refuses a route that it lacks.
const NoRoute = "it has no route"

// ErrUnauthenticated says that the server does not accept a token, and may accept a fresh one.
var ErrUnauthenticated = errors.New("not logged in")

// ArchiveStatus answers whether an archive is stored.
type ArchiveStatus struct {
	Stored bool `json:"stored"`
}

// Registration answers a job's record.
type Registration struct {
	Missing []store.Digest `json:"missing,omitempty"`
}

// AskLateFailure is the query with which a client says that it knows a LateFailure. Older ones would take that for a model.
const AskLateFailure = "late-failure"

// LateFailure stands for a model whose save failed after the answer had begun.
type LateFailure struct {
	Code    string `json:"errorCode"`
	Message string `json:"errorMessage"`
}

// Failure is how one of the store's errors travels.
type Failure struct {
	Code   string
	Status int
	err    error
}

var failures = []Failure{
	{"invalid", http.StatusBadRequest, store.ErrInvalid},
	{"unauthenticated", http.StatusUnauthorized, ErrUnauthenticated},
	{"denied", http.StatusForbidden, store.ErrDenied},
	{"not-found", http.StatusNotFound, store.ErrNotFound},
	{"superseded", http.StatusConflict, store.ErrSuperseded},
	{"checksum", http.StatusUnprocessableEntity, store.ErrChecksum},
	{"full", http.StatusInsufficientStorage, store.ErrFull},
	{"newer-format", http.StatusServiceUnavailable, store.ErrNewer},
	{"unavailable", http.StatusServiceUnavailable, store.ErrUnavailable},
}

// FailureOf classifies an error. What the caller did not cause may pass, so it counts as unavailable.
func FailureOf(err error) Failure {
	for _, failure := range failures {
		if errors.Is(err, failure.err) {
			return failure
		}
	}
	return failures[len(failures)-1]
}
