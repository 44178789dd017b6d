package hook

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
)

func TestInstallSuitsAnyUserAndCanBeRepeated(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o077))
	folder := filepath.Join(t.TempDir(), "hook")
	install := func() {
		if err := Install(folder); err != nil {
			t.Error(err)
		}
	}
	var group sync.WaitGroup
	for range 4 {
		group.Go(install)
	}
	group.Wait()

	entry, stale := filepath.Join(folder, "sitecustomize.py"), filepath.Join(folder, "trainyard_observe", "__init__.py")
	before, _ := os.Stat(entry)
	if err := os.WriteFile(stale, []byte("an older version"), 0o644); err != nil {
		t.Fatal(err)
	}
	install()
	if after, _ := os.Stat(entry); !os.SameFile(before, after) {
		t.Error("a file that was up to date was replaced")
	}
	err := fs.WalkDir(sources, "python", func(name string, source fs.DirEntry, _ error) error {
		path := filepath.Join(folder, strings.TrimPrefix(name, "python"))
		info, err := os.Stat(path)
		if err != nil {
			return err
		}
		want, _ := sources.ReadFile(name)
		got, _ := os.ReadFile(path)
		if string(got) != string(want) || info.Mode()&0o004 == 0 || source.IsDir() && info.Mode()&0o001 == 0 {
			t.Errorf("%s has mode %v and %d bytes of %d", path, info.Mode(), len(got), len(want))
		}
		return nil
	})
	if err != nil {
		t.Error(err)
	}
}
