package server_test

import (
	"errors"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/trainyard-ml/trainyard/internal/server/servertest"
	"github.com/trainyard-ml/trainyard/internal/store"
	"github.com/trainyard-ml/trainyard/internal/store/storetest"
)

func TestTheServerConforms(t *testing.T) {
	storetest.Run(t, func(t *testing.T) (*store.Store, store.Files) {
		files := store.New(store.Dir(t.TempDir()))
		return files, servertest.Serve(t, files)
	})
}

func TestFilesStream(t *testing.T) { servertest.ExpectStreaming(t, store.New(store.Dir(t.TempDir()))) }

func TestDamageReachesTheClient(t *testing.T) {
	dir, blob := store.Dir(t.TempDir()), storetest.BlobOf("code")
	client := servertest.Serve(t, store.New(dir))
	for _, damaged := range []string{"rust", ""} {
		err := client.PutArchive(t.Context(), "team", blob, strings.NewReader("code"))
		if err := errors.Join(err, os.WriteFile(dir.ArchivePath("team", blob.Digest), []byte(damaged), 0o600)); err != nil {
			t.Fatal(err)
		}
		content, err := client.OpenArchive(t.Context(), "team", blob.Digest)
		if err == nil {
			_, err = io.ReadAll(content)
			content.Close()
		}
		if !errors.Is(err, store.ErrChecksum) {
			t.Errorf("%q gave %v", damaged, err)
		}
	}
}
