package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/trainyard-ml/trainyard/internal/store"
	"github.com/trainyard-ml/trainyard/internal/store/storetest"
)

func clientOf(t *testing.T, handle http.HandlerFunc) *Client {
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	return &Client{HTTP: server.Client(), URL: server.URL, Token: func(_ context.Context, fresh bool) (string, error) {
		return fmt.Sprint("fresh:", fresh), nil
	}}
}

func TestARefusedTokenIsRenewedOnce(t *testing.T) {
	for accepted, want := range map[string]error{"fresh:true": nil, "none": store.ErrDenied} {
		seen := make(chan string, 10)
		client := clientOf(t, func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			seen <- string(body)
			if r.Header.Get(TokenHeader) != accepted {
				w.Header().Set(ErrorHeader, "unauthenticated")
				w.WriteHeader(http.StatusUnauthorized)
			}
		})
		err := client.PutArchive(t.Context(), "team", storetest.BlobOf("code"), strings.NewReader("code"))
		if !errors.Is(err, want) || len(seen) != 2 || <-seen+<-seen != "codecode" {
			t.Errorf("with %s accepted: got %v, want %v after two whole requests", accepted, err, want)
		}
	}
}

func TestAProxysAnswersAreExplained(t *testing.T) {
	for _, test := range []struct {
		status     int
		body, text string
		want       error
	}{
		{401, `{"message":"Unauthorized"}`, "log in again", store.ErrDenied},
		{403, `{"message":"cannot get services/proxy"}`, "cannot get services/proxy; ask the cluster's administrator", store.ErrDenied},
		{404, `{"message":"services not found"}`, "trainyard install", store.ErrUnavailable},
		{413, `<html>`, "raise that limit", store.ErrInvalid},
		{503, `{"message":"no endpoints\u001b[2J"}`, "no endpoints [2J; try again", store.ErrUnavailable},
		{302, ``, "302 Found", store.ErrUnavailable},
		{200, `<html>`, "not the JSON expected", store.ErrUnavailable},
	} {
		_, err := clientOf(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(test.status)
			fmt.Fprint(w, test.body)
		}).Jobs(t.Context(), "team", "")
		if !errors.Is(err, test.want) || errors.Is(err, store.ErrNotFound) || !strings.Contains(err.Error(), test.text) {
			t.Errorf("%d gave %v, want %v with %q", test.status, err, test.want, test.text)
		}
	}
}

type zeros struct{}

func (zeros) ReadAt(buffer []byte, _ int64) (int, error) { return len(buffer), nil }

func TestSilenceEndsInUnavailable(t *testing.T) {
	released := make(chan struct{})
	defer close(released)
	client := clientOf(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Path, "/logs/") {
			fmt.Fprint(w, "the start")
			w.(http.Flusher).Flush()
		}
		<-released
	})
	client.patience = 100 * time.Millisecond
	_, listErr := client.Jobs(t.Context(), "team", "")
	putErr := client.PutArchive(t.Context(), "team", store.Blob{Digest: storetest.BlobOf("").Digest, Size: 1 << 30}, zeros{})
	log, readErr := client.OpenLog(t.Context(), storetest.Job, storetest.Log)
	if readErr == nil {
		defer log.Close()
		_, readErr = io.ReadAll(log)
	}
	for _, err := range []error{listErr, putErr, readErr} {
		if !errors.Is(err, store.ErrUnavailable) || !strings.Contains(err.Error(), "silent") {
			t.Errorf("got %v", err)
		}
	}
}

func TestACancelledCallIsNoOutage(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	_, err := clientOf(t, func(_ http.ResponseWriter, r *http.Request) {
		cancel()
		<-r.Context().Done()
	}).Jobs(ctx, "team", "")
	if !errors.Is(err, context.Canceled) || errors.Is(err, store.ErrUnavailable) {
		t.Errorf("got %v", err)
	}
}

func TestAServersPathsAreNotTrusted(t *testing.T) {
	_, err := clientOf(t, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `[{"replica":"worker-0","files":[{"path":"../.bashrc","digest":%q}]}]`, storetest.BlobOf("").Digest)
	}).Outputs(t.Context(), storetest.Job, "")
	if !errors.Is(err, store.ErrInvalid) {
		t.Errorf("got %v", err)
	}
}
