// Package server serves the file store over HTTP. docs/storage.md describes its
// routes, which are a promise.
package server

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"k8s.io/klog/v2"

	"github.com/trainyard-ml/trainyard/internal/server/access"
	"github.com/trainyard-ml/trainyard/internal/store"
	"github.com/trainyard-ml/trainyard/internal/store/remote"
)

const (
	headerTimeout = 10 * time.Second
	maxHeaderSize = 64 << 10
	// stallTimeout is how long a client may neither give nor take a byte.
	stallTimeout = 2 * time.Minute
)

// Gate decides who may do what.
type Gate interface {
	// Admit returns nil if the holder of a token may make a request.
	Admit(ctx context.Context, token string, request access.Request) error
	// JobOf describes the job of a pod's token, or gives store.ErrNotFound once that is deleted.
	JobOf(ctx context.Context, token string) (store.Record, error)
	// Current gives store.ErrSuperseded if the pod of a token has ended or is gone. It remembers nothing.
	Current(ctx context.Context, token string) error
}

type server struct {
	files            *store.Store
	gate             Gate
	stall, keepAlive time.Duration
	// largeLists bounds how many long lists of outputs are in memory.
	largeLists chan struct{}
}

// New returns a server that is not yet listening.
func New(address string, files *store.Store, gate Gate) *http.Server {
	s := &server{files: files, gate: gate, stall: stallTimeout, keepAlive: keepAlive, largeLists: make(chan struct{}, maxLargeLists)}
	return &http.Server{Addr: address, Handler: s.routes(), ReadHeaderTimeout: headerTimeout, IdleTimeout: stallTimeout, MaxHeaderBytes: maxHeaderSize}
}

func (s *server) routes() http.Handler {
	const (
		namespace = "/v1/namespaces/{namespace}"
		archive   = namespace + "/archives/{digest}"
		job       = namespace + "/jobs/{name}/{uid}"
		model     = namespace + "/models/{model}"
	)
	mux := http.NewServeMux()
	route := func(pattern string, action access.Action, handle func(*exchange) error) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			x := newExchange(w, r, action, s.stall)
			err := store.ValidateNamespace(x.Job.Namespace)
			if err == nil {
				err = s.gate.Admit(x.ctx, x.token, x.Request)
			}
			if err == nil {
				err = handle(x)
			}
			finish(x, err)
		})
	}
	route("GET "+archive, access.ReadArchive, s.openArchive)
	route("PUT "+archive, access.Submit, s.putArchive)
	route("GET "+archive+"/status", access.Submit, s.hasArchive)
	route("GET "+namespace+"/jobs", access.Read, s.jobs)
	route("PUT "+job, access.Submit, s.register)
	route("DELETE "+job, access.Remove, s.remove)
	route("GET "+job+"/outputs", access.ReadOutputs, s.outputs)
	route("GET "+job+"/outputs/{replica}", access.ReadOutputs, s.outputs)
	route("PUT "+job+"/outputs/{replica}", access.WriteOutputs, s.commitOutputs)
	route("GET "+job+"/outputs/{replica}/{digest}", access.ReadOutputs, s.openOutput)
	route("PUT "+job+"/outputs/{replica}/{digest}", access.WriteOutputs, s.putOutput)
	route("GET "+job+"/checkpoints", access.ReadOutputs, s.journals)
	route("PUT "+job+"/checkpoints/{replica}", access.WriteOutputs, s.commitJournal)
	route("GET "+job+"/checkpoints/{replica}/{digest}", access.ReadOutputs, s.openCheckpointFile)
	route("PUT "+job+"/checkpoints/{replica}/{digest}", access.WriteOutputs, s.putCheckpointFile)
	route("GET "+job+"/observations", access.Read, s.observations)
	route("PUT "+job+"/observations/{replica}", access.WriteOutputs, s.putObservation)
	route("GET "+job+"/steps/{after}", access.Read, s.batches)
	route("GET "+job+"/logs", access.Read, s.logs)
	route("GET "+job+"/logs/{log}", access.Read, s.openLog)
	route("GET "+job+"/logs/{log}/chunks", access.Read, s.logChunks)
	route("GET "+job+"/logs/{log}/chunks/{number}", access.Read, s.openLogChunk)
	route("GET "+namespace+"/models", access.Read, s.models)
	route("GET "+model, access.Read, s.models)
	route("PUT "+model, access.SaveModel, s.saveModel)
	route("GET "+model+"/{version}", access.ReadModel, s.model)
	route("DELETE "+model+"/{version}", access.RemoveModel, s.removeModel)
	route("GET "+model+"/{version}/{digest}", access.ReadModel, s.openModelFile)
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		finish(newExchange(w, r, access.Read, s.stall),
			fmt.Errorf("%w: %s %s %.300q; if trainyard is newer than the installation, upgrade that", store.ErrInvalid, remote.NoRoute, r.Method, r.URL.Path))
	})
	return mux
}

// finish reports a failure to the client.
func finish(x *exchange, err error) {
	if err == nil {
		if !x.begun {
			x.response.WriteHeader(http.StatusNoContent)
		}
		return
	}
	failure := x.noteFailure(err)
	switch {
	case !x.begun:
		x.response.Header().Set(remote.ErrorHeader, failure.Code)
		http.Error(x.response, err.Error(), failure.Status)
	case !errors.Is(err, store.ErrChecksum): // that one the client finds out for itself
		panic(http.ErrAbortHandler) // so that the part sent cannot pass for the whole
	}
}

// noteFailure classifies an error, and logs one that the client did not cause.
func (x *exchange) noteFailure(err error) remote.Failure {
	failure := remote.FailureOf(err)
	if failure.Status >= http.StatusInternalServerError && x.ctx.Err() == nil {
		klog.ErrorS(err, "The file store failed a request", "method", x.request.Method, "path", x.request.URL.Path)
	}
	return failure
}
