package store

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/iotest"
	"time"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// tree lists all below a folder, with its permissions.
func tree(t *testing.T, dir Dir) (entries []string) {
	check(t, fs.WalkDir(os.DirFS(string(dir)), ".", func(name string, entry fs.DirEntry, err error) error {
		check(t, err)
		info, err := entry.Info()
		entries = append(entries, fmt.Sprintf("%s %o", name, info.Mode().Perm()))
		return err
	}))
	return entries
}

func wantTree(t *testing.T, dir Dir, want ...string) {
	t.Helper()
	if got := tree(t, dir); !slices.Equal(got, want) {
		t.Errorf("the folder holds %q, want %q", got, want)
	}
}

func newDir(t *testing.T) Dir { return Dir(filepath.Join(t.TempDir(), "store")) }

func TestFilesArePrivateAndFoldersGoWithThem(t *testing.T) {
	dir := newDir(t)
	check(t, dir.Put(t.Context(), "a/b/c", strings.NewReader("x"), 1))
	check(t, dir.Put(t.Context(), "a/d", strings.NewReader("x"), 1))
	wantTree(t, dir, ". 700", ".partial 700", "a 700", "a/b 700", "a/b/c 600", "a/d 600")
	check(t, dir.Delete(t.Context(), "a/b/c", "absent/key"))
	wantTree(t, dir, ". 700", ".partial 700", "a 700", "a/d 600")
}

func TestAFullDiskLeavesNothing(t *testing.T) {
	dir := newDir(t)
	for _, errno := range []error{syscall.ENOSPC, syscall.EDQUOT} {
		if err := dir.Put(t.Context(), "a/b", io.MultiReader(strings.NewReader("x"), iotest.ErrReader(errno)), 2); !errors.Is(err, ErrFull) {
			t.Errorf("%v gave %v", errno, err)
		}
	}
	wantTree(t, dir, ". 700", ".partial 700")
}

func TestOnlyAbandonedWritesAreCleanedUp(t *testing.T) {
	dir := newDir(t)
	check(t, os.MkdirAll(dir.path(partialFolder), 0o700))
	for name, age := range map[string]time.Duration{"dead": abandonedAfter + time.Minute, "live": time.Minute} {
		check(t, os.WriteFile(dir.path(partialFolder+"/"+name), nil, 0o600))
		check(t, os.Chtimes(dir.path(partialFolder+"/"+name), time.Time{}, time.Now().Add(-age)))
	}
	check(t, dir.Put(t.Context(), "a", strings.NewReader("x"), 1))
	wantTree(t, dir, ". 700", ".partial 700", ".partial/live 600", "a 600")
}

func TestWritersSurviveEachOthersPruning(t *testing.T) {
	dir := newDir(t)
	var writers sync.WaitGroup
	for i := range 4 {
		writers.Go(func() {
			key := fmt.Sprint("a/b/c/", i)
			for range 50 {
				putErr := dir.Put(t.Context(), key, strings.NewReader("x"), 1)
				_, listErr := dir.List(t.Context(), "a")
				if err := errors.Join(putErr, listErr, dir.Delete(t.Context(), key)); err != nil {
					t.Error(err)
				}
			}
		})
	}
	writers.Wait()
	wantTree(t, dir, ". 700", ".partial 700")
}
