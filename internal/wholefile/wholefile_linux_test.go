package wholefile

import (
	"archive/zip"
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAFileIsHeldOnlyOnceItsWriterHasClosedIt(t *testing.T) {
	path := filepath.Join(t.TempDir(), "model")
	writer, err := os.Create(path)
	check(t, err)
	if !BeingWritten(path) {
		t.Error("an open file passed for a closed one")
	}
	check(t, writer.Close())
	held, err := Hold(path)
	check(t, err)
	if _, err := os.OpenFile(path, os.O_WRONLY|os.O_TRUNC|syscall.O_NONBLOCK, 0); !errors.Is(err, syscall.EWOULDBLOCK) {
		t.Errorf("a writer got %v, and did not have to wait", err)
	}
	check(t, errors.Join(held.Close(), os.WriteFile(path, nil, 0o600)))
}

func TestCutShort(t *testing.T) {
	var archive bytes.Buffer
	writer := zip.NewWriter(&archive)
	_, err := writer.Create("data.pkl")
	check(t, errors.Join(err, writer.Close()))
	path := filepath.Join(t.TempDir(), "model")
	for content, want := range map[string]bool{archive.String(): false, archive.String()[:40]: true, "PK": false, "not an archive": false} {
		if check(t, os.WriteFile(path, []byte(content), 0o600)); CutShort(path) != want {
			t.Errorf("%q: want %v", content, want)
		}
	}
}
