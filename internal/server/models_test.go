package server

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/trainyard-ml/trainyard/internal/store"
	"github.com/trainyard-ml/trainyard/internal/store/remote"
	"github.com/trainyard-ml/trainyard/internal/store/storetest"
)

// fullLater is a backend that says it is full, once the answer has begun.
type fullLater struct {
	store.Backend
	begun chan struct{}
}

func (f fullLater) List(context.Context, string) ([]store.Object, error) {
	<-f.begun
	return nil, store.ErrFull
}

type roundTripper func(*http.Request) (*http.Response, error)

func (r roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return r(request) }

func TestALongSaveOfAModelTellsWhyItFailed(t *testing.T) {
	for _, isOldClient := range []bool{false, true} {
		backend := fullLater{store.Dir(t.TempDir()), make(chan struct{})}
		s := serverOn(backend, admitAll)
		s.keepAlive = time.Millisecond
		listener := httptest.NewServer(s.routes())
		t.Cleanup(listener.Close)
		begin := sync.OnceFunc(func() { close(backend.begun) })
		client := &remote.Client{URL: listener.URL, Token: func(context.Context, bool) (string, error) { return "token", nil }}
		client.HTTP = &http.Client{Transport: roundTripper(func(request *http.Request) (*http.Response, error) {
			defer begin()
			if isOldClient {
				request.URL.RawQuery = ""
			}
			return listener.Client().Transport.RoundTrip(request)
		})}
		draft := store.Draft{From: store.Job{Namespace: "team", Name: "n", UID: "u"}, Replicas: []string{"r"}}
		draft.Namespace, draft.Name, draft.ID = "team", "m", strings.Repeat("a", 16)
		draft.Files = []store.File{{Path: "model.pt", Blob: storetest.BlobOf("x")}}
		want := store.ErrFull
		if isOldClient { // it would take the failure for an empty model
			want = store.ErrUnavailable
		}
		if _, err := client.SaveModel(t.Context(), draft); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}
