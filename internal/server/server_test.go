package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/trainyard-ml/trainyard/internal/server/access"
	"github.com/trainyard-ml/trainyard/internal/store"
	"github.com/trainyard-ml/trainyard/internal/store/remote"
	"github.com/trainyard-ml/trainyard/internal/store/storetest"
)

type gateFunc func(access.Request) error

func (g gateFunc) Admit(_ context.Context, _ string, request access.Request) error { return g(request) }

func (gateFunc) Current(context.Context, string) error { return nil }

func (gateFunc) JobOf(context.Context, string) (store.Record, error) {
	return store.Record{}, store.ErrNotFound
}

func admitAll(access.Request) error { return nil }

func serverOn(backend store.Backend, gate gateFunc) *server {
	return &server{files: store.New(backend), gate: gate, stall: time.Minute, keepAlive: keepAlive, largeLists: make(chan struct{}, 1)}
}

func (s *server) answer(route, body string, size int64) *httptest.ResponseRecorder {
	method, path, _ := strings.Cut(route, " ")
	request := httptest.NewRequest(method, "/v1/namespaces/team/"+strings.ReplaceAll(path, "DIGEST", string(storetest.BlobOf("x").Digest)), strings.NewReader(body))
	request.ContentLength = size
	response := httptest.NewRecorder()
	s.routes().ServeHTTP(response, request)
	return response
}

// The backend is nil, so a route that reached the store would panic.
func TestEveryRouteAsksTheGateFirst(t *testing.T) {
	namespace, job := store.Job{Namespace: "team"}, store.Job{Namespace: "team", Name: "n", UID: "u"}
	for route, want := range map[string]access.Request{
		"GET archives/DIGEST":           {Action: access.ReadArchive, Job: namespace},
		"PUT archives/DIGEST":           {Action: access.Submit, Job: namespace},
		"GET archives/DIGEST/status":    {Action: access.Submit, Job: namespace},
		"GET jobs":                      {Action: access.Read, Job: namespace},
		"PUT jobs/n/u":                  {Action: access.Submit, Job: job},
		"DELETE jobs/n/u":               {Action: access.Remove, Job: job},
		"GET jobs/n/u/outputs":          {Action: access.ReadOutputs, Job: job},
		"GET jobs/n/u/outputs/r":        {Action: access.ReadOutputs, Job: job, Replica: "r"},
		"PUT jobs/n/u/outputs/r":        {Action: access.WriteOutputs, Job: job, Replica: "r"},
		"GET jobs/n/u/outputs/r/DIGEST": {Action: access.ReadOutputs, Job: job, Replica: "r"},
		"PUT jobs/n/u/outputs/r/DIGEST": {Action: access.WriteOutputs, Job: job, Replica: "r"},
		"GET jobs/n/u/logs":             {Action: access.Read, Job: job},
		"GET jobs/n/u/logs/id":          {Action: access.Read, Job: job},
	} {
		var asked access.Request
		response := serverOn(nil, func(request access.Request) error {
			asked = request
			return store.ErrDenied
		}).answer(route, "", 0)
		if response.Code != http.StatusForbidden || asked != want {
			t.Errorf("%s gave %d after asking for %+v", route, response.Code, asked)
		}
	}
}

func TestBadRequestsAreRefused(t *testing.T) {
	s := serverOn(store.Dir(t.TempDir()), admitAll)
	for _, test := range []struct {
		route, body string
		size        int64
		want        string
	}{
		{"PUT archives/DIGEST", "x", -1, "Content-Length"},
		{"PUT archives/DIGEST", "x", store.MaxBlobSize + 1, "Content-Length"},
		{"PUT jobs/n/u", "{}", store.MaxRecordSize + 1, "Content-Length"},
		{"PUT jobs/n/u/outputs/r", "{}", store.MaxOutputsSize + 1, "Content-Length"},
		{"PUT jobs/n/u", "[", 1, "not the JSON"},
		{"PUT jobs/n/u/outputs/r", `{"replica":"other"}`, 19, "give the same"},
		{"GET jobs/..%2F..%2Fother%2Fn/u/logs", "", 0, "is not a job's name"},
		{"GET jobs/n/u/logs/0_r_0_p_c_0_other", "", 0, "not the ID of a log"},
		{"POST jobs", "", 0, "no route"},
	} {
		if response := s.answer(test.route, test.body, test.size); response.Code != http.StatusBadRequest || !strings.Contains(response.Body.String(), test.want) {
			t.Errorf("%s gave %d %s", test.route, response.Code, response.Body)
		}
	}
}

func TestARecordStaysInTheAuthorisedNamespace(t *testing.T) {
	s, body := serverOn(store.Dir(t.TempDir()), admitAll), `{"namespace":"other","name":"n","uid":"u","kind":"Job"}`
	s.answer("PUT jobs/n/u", body, int64(len(body)))
	if namespaces, err := s.files.Namespaces(t.Context()); fmt.Sprint(namespaces) != "[team]" {
		t.Errorf("the store has %v (%v)", namespaces, err)
	}
}

func TestContentIsNeverAPage(t *testing.T) {
	s := serverOn(store.Dir(t.TempDir()), admitAll)
	s.answer("PUT archives/DIGEST", "x", 1)
	response := s.answer("GET archives/DIGEST", "", 0)
	if header := response.Header(); response.Body.String() != "x" || header.Get("Content-Type") != "application/octet-stream" || header.Get("X-Content-Type-Options") != "nosniff" {
		t.Errorf("got %q with %v", response.Body, header)
	}
}

func TestAStalledUploadIsDropped(t *testing.T) {
	for _, verdict := range []error{nil, store.ErrDenied} {
		s := serverOn(store.Dir(t.TempDir()), func(access.Request) error { return verdict })
		s.stall = 50 * time.Millisecond
		running := httptest.NewServer(s.routes())
		defer running.Close()
		conn, err := net.Dial("tcp", running.Listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		fmt.Fprintf(conn, "PUT /v1/namespaces/team/archives/%s HTTP/1.1\r\nHost: h\r\nContent-Length: 2\r\n\r\nx", storetest.BlobOf("xx").Digest)
		if answer, _ := io.ReadAll(conn); !strings.Contains(string(answer), remote.ErrorHeader) {
			t.Errorf("got %q", answer)
		}
	}
}

// failingDir breaks off every log after its first chunk.
type failingDir struct{ store.Dir }

func (f failingDir) Open(ctx context.Context, key string) (io.ReadCloser, error) {
	if strings.HasSuffix(key, "/00000001") {
		return io.NopCloser(iotest.ErrReader(errors.New("the disk failed"))), nil
	}
	return f.Dir.Open(ctx, key)
}

func TestPartOfALogDoesNotPassForAll(t *testing.T) {
	ctx, s := t.Context(), serverOn(failingDir{store.Dir(t.TempDir())}, admitAll)
	_, registerErr := s.files.Register(ctx, store.Record{Job: storetest.Job, Kind: "Job"})
	writer, err := s.files.AppendLog(ctx, storetest.Job, storetest.Log)
	if err := errors.Join(registerErr, err); err != nil {
		t.Fatal(err)
	}
	line := []byte(strings.Repeat("x", 200<<10))
	if err := errors.Join(writer.Write(ctx, line), writer.Write(ctx, line), writer.Flush(ctx)); err != nil {
		t.Fatal(err)
	}
	running := httptest.NewServer(s.routes())
	defer running.Close()
	client := remote.Client{HTTP: running.Client(), URL: running.URL, Token: func(context.Context, bool) (string, error) { return "any", nil }}
	log, err := client.OpenLog(ctx, storetest.Job, storetest.Log)
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	if _, err := io.ReadAll(log); !errors.Is(err, store.ErrUnavailable) {
		t.Errorf("got %v", err)
	}
}
