package cli

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"time"

	"github.com/trainyard-ml/trainyard/internal/kfp"
	"github.com/trainyard-ml/trainyard/internal/loopback"
	"github.com/trainyard-ml/trainyard/internal/signature"
	"github.com/trainyard-ml/trainyard/internal/store/remote"
	"github.com/trainyard-ml/trainyard/internal/web"
)

// checkPort refuses a --port that is none, or that a command which does not listen itself could not honour.
func checkPort(port int, listens bool) error {
	if port < 0 || port > math.MaxUint16 || port != 0 && !listens {
		return usagef("--port is for a cluster, and takes a number from 1 to %d", math.MaxUint16)
	}
	return nil
}

// serveHere serves a cluster to browsers and to Kubeflow's client, on loopback, until ctx ends. It needs no way
// into the cluster but its API server, and hands out no credential of that. Ready is told the URL of the port.
func (a *app) serveHere(ctx context.Context, port int, secret string, ready func(host string) error) error {
	listener, err := loopback.Listen(port)
	if err != nil {
		return fmt.Errorf("%w; choose another --port", err)
	}
	defer func() { _ = listener.Close() }()
	// The dashboard's token is good for the client too, as both stand for the same person.
	programs := kfp.Serve(http.NotFoundHandler(), func(_ context.Context, token string) (*kfp.Caller, error) {
		if !signature.Equal(token, clientToken(secret)) && !signature.Equal(token, web.Token(secret)) {
			return nil, fmt.Errorf("%w: the token is not the one that this \"trainyard endpoint\" printed; use that", remote.ErrUnauthenticated)
		}
		return &kfp.Caller{API: a.target.Client, Files: a.target.Files(), Namespace: a.ownNamespace()}, nil
	})
	server := &http.Server{ReadHeaderTimeout: 10 * time.Second, MaxHeaderBytes: 64 << 10, Handler: web.Beside(programs, a.forBrowsers(a.target, secret))}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := ready("http://" + listener.Addr().String()); err != nil {
		return err
	}
	if err := server.Serve(listener); ctx.Err() == nil {
		return err
	}
	return nil
}

// clientToken is for Kubeflow's client alone. It ends up in notebooks, so it does not open the dashboard.
func clientToken(secret string) string { return signature.Of(secret, "client") }
