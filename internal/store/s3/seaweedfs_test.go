//go:build e2e

package s3

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/trainyard-ml/trainyard/internal/server/servertest"
	"github.com/trainyard-ml/trainyard/internal/store"
	"github.com/trainyard-ml/trainyard/internal/store/storetest"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// startSeaweedFS returns the endpoint of a server on loopback that has a bucket named files.
func startSeaweedFS(t *testing.T) string {
	weed, err := exec.LookPath("weed")
	if err != nil {
		t.Fatal(`SeaweedFS is not on the PATH; add "$(hack/install s3)/s3/bin"`)
	}
	dir := t.TempDir()
	identities := `{"identities":[{"name":"test","credentials":[{"accessKey":"key","secretKey":"secret"}],"actions":["Admin","Read","Write","List"]}]}`
	check(t, os.WriteFile(filepath.Join(dir, "s3.json"), []byte(identities), 0o600))
	args := []string{
		"server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-master.volumeSizeLimitMB=1024",
		"-volume.max=16", "-volume.minFreeSpace=0", "-filer.localSocket=filer.sock",
		"-s3", "-s3.config=s3.json", "-s3.port.iceberg=0", "-s3.localSocket=s3.sock",
	}
	var reserved []net.Listener
	for _, flag := range strings.Fields("s3.port s3.port.grpc master.port master.port.grpc volume.port volume.port.grpc filer.port filer.port.grpc") {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		check(t, err)
		reserved, args = append(reserved, listener), append(args, fmt.Sprintf("-%s=%d", flag, listener.Addr().(*net.TCPAddr).Port))
	}
	for _, listener := range reserved {
		check(t, listener.Close())
	}
	log, err := os.Create(filepath.Join(dir, "log"))
	check(t, err)
	defer log.Close()
	command := exec.CommandContext(t.Context(), weed, args...)
	command.Dir, command.Env, command.Stdout, command.Stderr = dir, []string{"HOME=" + dir, "TMPDIR=" + dir}, log, log
	check(t, command.Start())
	t.Cleanup(func() { _ = command.Wait() })

	endpoint := "http://" + reserved[0].Addr().String()
	bucket, err := New(Location{URL: "s3://files", Endpoint: endpoint}, testKeys)
	check(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	for ; ; time.Sleep(200 * time.Millisecond) {
		_ = bucket.client.MakeBucket(ctx, "files", minio.MakeBucketOptions{}) // the check tells whether it worked
		if err := store.New(bucket).Check(ctx); err == nil {
			return endpoint
		} else if ctx.Err() != nil {
			output, _ := os.ReadFile(log.Name())
			t.Fatalf("SeaweedFS did not start: %v\n%s", err, output)
		}
	}
}

func TestSeaweedFS(t *testing.T) {
	endpoint := startSeaweedFS(t)
	open := func(t *testing.T) *store.Store {
		bucket, err := New(Location{URL: "s3://files/some/" + rand.Text(), Endpoint: endpoint}, testKeys)
		check(t, err)
		t.Cleanup(func() {
			for upload := range bucket.client.ListIncompleteUploads(context.Background(), bucket.name, bucket.prefix, true) {
				t.Errorf("an upload was left unfinished: %+v", upload)
			}
		})
		return store.New(bucket)
	}
	t.Run("directly", func(t *testing.T) {
		storetest.Run(t, func(t *testing.T) (*store.Store, store.Files) {
			files := open(t)
			return files, files
		})
	})
	t.Run("through the server", func(t *testing.T) {
		storetest.Run(t, func(t *testing.T) (*store.Store, store.Files) {
			files := open(t)
			return files, servertest.Serve(t, files)
		})
	})
	t.Run("files stream", func(t *testing.T) { servertest.ExpectStreaming(t, open(t)) })
}
