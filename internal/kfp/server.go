// Package kfp serves the REST API of Kubeflow Pipelines' client, as v2beta1 and as v1beta1.
// It keeps nothing: each request is a few calls to Kubernetes, made with its caller's rights.
package kfp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"
	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ml/trainyard/internal/refusal"
	"github.com/trainyard-ml/trainyard/internal/store"
	"github.com/trainyard-ml/trainyard/internal/store/remote"
)

const (
	// stallTimeout is how long a client may take over its request, or over each part of the answer.
	stallTimeout = 2 * time.Minute
	// Of the requests with more than smallBody bytes, only largeAtOnce are read at a time, which bounds the memory.
	smallBody, largeAtOnce = 16 << 10, 4
)

// Caller is the holder of a token.
type Caller struct {
	API   client.Client
	Files store.Files
	// Namespace is the one to use where a request names none.
	Namespace string
	// May is asked before each use of API and Files. It is nil if those have only the caller's own rights.
	May func(ctx context.Context, right Right) error
	// Vet, if set, refuses a pipeline whose steps the target could not start.
	Vet func(ctx context.Context, text string) error
}

// Right is one of Kubernetes' RBAC.
type Right = authorizationv1.ResourceAttributes

// Identify returns the holder of a bearer token, or an error that wraps one of the file store's.
type Identify func(ctx context.Context, token string) (*Caller, error)

// Serve answers the client's routes, and leaves every other request to rest.
func Serve(rest http.Handler, identify Identify) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/", rest)
	large := semaphore.NewWeighted(largeAtOnce)
	handle := func(pattern string, answer func(*request) (any, error)) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			x := &request{Request: r, ctx: r.Context(), response: w}
			_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(stallTimeout)) // a broken connection fails the read too
			var value any
			err := x.authenticate(identify)
			if err == nil && (r.ContentLength < 0 || r.ContentLength > smallBody) {
				if err = large.Acquire(x.ctx, 1); err == nil {
					defer large.Release(1)
				}
			}
			if err == nil {
				value, err = answer(x)
			}
			x.finish(value, err)
		})
	}
	for prefix, routes := range map[string]routes{"/apis/v2beta1": v2Routes(), "/apis/v1beta1": v1Routes()} {
		// This one needs no token, as the client would meet a refusal with 25 s of retries and then hide it.
		mux.HandleFunc("GET "+prefix+"/healthz", func(w http.ResponseWriter, r *http.Request) {
			(&request{Request: r, ctx: r.Context(), response: w}).finish(map[string]bool{"multi_user": false}, nil)
		})
		routes["GET /runs/{id}/nodes/{step}/log"] = (*request).readLog
		routes["GET /runs/{id}/nodes/{step}/artifacts/{artifact}"] = (*request).readArtifact
		for route, answer := range routes {
			handle(strings.Replace(route, " ", " "+prefix, 1), answer)
		}
	}
	handle("/apis/", (*request).noRoute)
	return mux
}

// routes maps a method and a path to its answer.
type routes map[string]func(*request) (any, error)

// request is one that is being answered.
type request struct {
	*http.Request
	*Caller
	ctx      context.Context
	response http.ResponseWriter
	// begun says that the answer has started.
	begun    bool
	warnings []string
}

func (x *request) authenticate(identify Identify) (err error) {
	scheme, token, _ := strings.Cut(x.Header.Get("Authorization"), " ")
	if token = strings.TrimSpace(token); !strings.EqualFold(scheme, "Bearer") || token == "" {
		return fmt.Errorf("%w: the request has no token; give the client the one that \"trainyard endpoint\" prints, as existing_token", remote.ErrUnauthenticated)
	}
	x.Caller, err = identify(x.ctx, token)
	return err
}

func (x *request) noRoute() (any, error) {
	return nil, refusal.New(http.StatusNotImplemented, fmt.Sprintf("Trainyard does not serve %s %.300q; docs/kfp-client.md lists the routes", x.Method, x.URL.Path))
}

func (x *request) query(name string) string { return x.URL.Query().Get(name) }

// warn adds to the answer what its body has no place for.
func (x *request) warn(text string) {
	if x.warnings = append(x.warnings, text); x.response != nil {
		x.response.Header().Add("Warning", fmt.Sprintf("299 - %+.500q", text))
	}
}

// begin returns the writer for an answer's body.
func (x *request) begin(contentType string) *answerWriter {
	header := x.response.Header()
	header.Set("Content-Type", contentType)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "no-store")
	return &answerWriter{x}
}

type answerWriter struct{ x *request }

func (w *answerWriter) Write(data []byte) (int, error) {
	w.x.begun = true
	control := http.NewResponseController(w.x.response)
	_, _ = control.SetReadDeadline(time.Time{}), control.SetWriteDeadline(time.Now().Add(stallTimeout))
	return w.x.response.Write(data)
}

// finish sends a value, which is nil if the answer has been written already.
func (x *request) finish(value any, err error) {
	switch {
	case err != nil && x.begun:
		panic(http.ErrAbortHandler) // so that the part sent cannot pass for the whole
	case err != nil:
		status := statusOf(err)
		if status == http.StatusServiceUnavailable && x.ctx.Err() == nil {
			klog.ErrorS(err, "A request of Kubeflow's client failed", "method", x.Method, "path", x.URL.Path)
		}
		body := x.begin("application/json")
		x.response.WriteHeader(status)
		_ = json.NewEncoder(body).Encode(doc{"code": grpcCodes[status], "message": err.Error(), "error": err.Error()})
	case value != nil:
		_ = json.NewEncoder(x.begin("application/json")).Encode(value) // only the connection can fail
	}
}

// grpcCodes has every status that a refusal is sent with.
var grpcCodes = map[int]int{
	http.StatusBadRequest: 3, http.StatusNotFound: 5, http.StatusConflict: 6, http.StatusForbidden: 7, http.StatusRequestEntityTooLarge: 8,
	http.StatusNotImplemented: 12, http.StatusServiceUnavailable: 14, http.StatusUnauthorized: 16,
}

func statusOf(err error) int {
	status := remote.FailureOf(err).Status
	if own, found := errors.AsType[refusal.Error](err); found {
		status = own.Status
	} else if apierrors.IsInvalid(err) {
		status = http.StatusBadRequest
	} else if fault, found := errors.AsType[*apierrors.StatusError](err); found {
		status = int(fault.ErrStatus.Code)
	}
	if grpcCodes[status] == 0 {
		return http.StatusServiceUnavailable
	}
	return status
}
