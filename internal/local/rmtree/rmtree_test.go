package rmtree

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestRemovesLockedFoldersAndFollowsNoLink(t *testing.T) {
	tree, outside := filepath.Join(t.TempDir(), "tree"), t.TempDir()
	locked, kept := filepath.Join(tree, "locked"), filepath.Join(outside, "kept")
	err := errors.Join(os.MkdirAll(locked, 0o700), os.WriteFile(kept, nil, 0o600),
		os.Symlink(outside, filepath.Join(locked, "link")), os.Chmod(locked, 0), Remove(tree), Remove(tree))
	if err != nil {
		t.Fatal(err)
	}
	if _, err := os.Lstat(tree); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the tree is still there: %v", err)
	}
	if _, err := os.Stat(kept); err != nil {
		t.Error(err)
	}
}
