// Package gateway is local mode's HTTP server on loopback, through which pipelines'
// steps reach the file store as they do on a cluster, Kubeflow's client its API, and browsers the dashboard.
package gateway

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	mathrand "math/rand/v2"
	"net"

	"github.com/trainyard-ml/trainyard/internal/atomicfile"
	"github.com/trainyard-ml/trainyard/internal/local/home"
	"github.com/trainyard-ml/trainyard/internal/loopback"
	"github.com/trainyard-ml/trainyard/internal/server/access"
	"github.com/trainyard-ml/trainyard/internal/signature"
	"github.com/trainyard-ml/trainyard/internal/store"
	"github.com/trainyard-ml/trainyard/internal/store/remote"
)

const (
	// The range lies below the jobs' ports and those that systems give to outgoing connections.
	firstPort, ports = 21000, 3000
	tries            = 100
	fileName         = "gateway.json"
)

// Gateway is a home's address and secret. Both outlast a restart, as running steps have been told them.
type Gateway struct {
	Port   int    `json:"port"`
	Secret string `json:"secret"`
}

// Read returns that of a home which is up.
func Read(h home.Home) (g Gateway, err error) {
	err = atomicfile.ReadJSON(h.Path(fileName), &g)
	return g, err
}

// Listen takes the home's port or, if something else has, another.
func Listen(h home.Home) (Gateway, net.Listener, error) {
	g, err := Read(h)
	if errors.Is(err, fs.ErrNotExist) {
		g = Gateway{Port: firstPort + mathrand.IntN(ports), Secret: rand.Text()}
	} else if err != nil {
		return g, nil, err
	}
	for try := 1; ; try++ {
		listener, err := loopback.Listen(g.Port)
		if err == nil {
			return g, listener, atomicfile.WriteJSON(h.Path(fileName), g)
		} else if try == tries {
			return g, nil, err
		}
		// Whoever has the port may have been sent tokens, so those end here.
		g = Gateway{Port: firstPort + mathrand.IntN(ports), Secret: rand.Text()}
	}
}

// URL is where it listens.
func (g Gateway) URL() string { return fmt.Sprintf("http://127.0.0.1:%d", g.Port) }

// Token is that of a subject, such as a run's NAMESPACE/NAME/UID.
func (g Gateway) Token(subject string) string { return signature.Of(g.Secret, subject) }

// Admit implements server.Gate. A run's token is good for that run's outputs alone.
func (g Gateway) Admit(_ context.Context, token string, request access.Request) error {
	if request.Action != access.ReadOutputs && request.Action != access.WriteOutputs || !signature.Equal(token, g.Token(request.Job.Path())) {
		return fmt.Errorf("%w: this is only for a pipeline's steps, with their run's token", remote.ErrUnauthenticated)
	}
	return nil
}

// JobOf implements server.Gate. A run is registered before it has steps, so one that is not has been removed.
func (Gateway) JobOf(context.Context, string) (store.Record, error) {
	return store.Record{}, fmt.Errorf("the run is %w: it was removed", store.ErrNotFound)
}

// Current implements server.Gate. No pod on one machine outlives its replacement.
func (Gateway) Current(context.Context, string) error { return nil }
