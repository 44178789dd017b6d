// Package servertest runs the file server on loopback, for tests that have no cluster.
package servertest

import (
	"context"
	"io"
	"net/http/httptest"
	"runtime"
	"testing"

	"github.com/trainyard-ml/trainyard/internal/server"
	"github.com/trainyard-ml/trainyard/internal/server/access"
	"github.com/trainyard-ml/trainyard/internal/store"
	"github.com/trainyard-ml/trainyard/internal/store/remote"
)

// openGate admits everybody, and knows no job.
type openGate struct{}

func (openGate) Admit(context.Context, string, access.Request) error { return nil }

func (openGate) Current(context.Context, string) error { return nil }

func (openGate) JobOf(context.Context, string) (store.Record, error) {
	return store.Record{}, store.ErrNotFound
}

// Serve serves files to everybody until the test ends.
func Serve(t *testing.T, files *store.Store) *remote.Client {
	running := httptest.NewUnstartedServer(nil)
	running.Config = server.New("", files, openGate{})
	running.Start()
	t.Cleanup(running.Close)
	return &remote.Client{HTTP: running.Client(), URL: running.URL, Token: func(context.Context, bool) (string, error) { return "any", nil }}
}

// ExpectStreaming moves a file up and down, and fails if client and server together ever hold a quarter of it.
func ExpectStreaming(t *testing.T, files *store.Store) {
	const size = 256 << 20
	heap := &heapWatch{}
	client, content := Serve(t, files), io.NewSectionReader(heap, 0, size)
	blob, err := store.Hash(content)
	if err != nil {
		t.Fatal(err)
	}
	if err := client.PutArchive(t.Context(), "team", blob, content); err != nil {
		t.Fatal(err)
	}
	download, err := client.OpenArchive(t.Context(), "team", blob.Digest)
	if err != nil {
		t.Fatal(err)
	}
	defer download.Close()
	if n, err := io.Copy(heap, download); err != nil || n != size || heap.peak > size/4 {
		t.Errorf("got %d bytes (%v), with %d MiB in memory", n, err, heap.peak>>20)
	}
}

// heapWatch is a source of zeros and a sink, which measures the live heap as bytes pass.
type heapWatch struct{ passed, peak uint64 }

func (h *heapWatch) ReadAt(buffer []byte, _ int64) (int, error) {
	clear(buffer)
	return h.Write(buffer)
}

func (h *heapWatch) Write(data []byte) (int, error) {
	if h.passed += uint64(len(data)); h.passed > 16<<20 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		h.passed, h.peak = 0, max(h.peak, stats.HeapAlloc)
	}
	return len(data), nil
}
