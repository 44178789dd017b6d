package rmtree

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
)

func TestEntersNoMount(t *testing.T) {
	tree, outside := t.TempDir(), t.TempDir()
	point, kept := filepath.Join(tree, "point"), filepath.Join(outside, "kept")
	if err := errors.Join(os.Mkdir(point, 0o700), os.WriteFile(kept, nil, 0o600)); err != nil {
		t.Fatal(err)
	}
	// Never unlocked, so the thread and its namespace end with the test.
	runtime.LockOSThread()
	if err := syscall.Unshare(syscall.CLONE_NEWNS); err != nil {
		t.Skipf("only root can mount here: %v", err)
	}
	if err := syscall.Mount("", "/", "", syscall.MS_REC|syscall.MS_PRIVATE, ""); err != nil {
		t.Skipf("mounting is not allowed: %v", err)
	}
	if err := syscall.Mount(outside, point, "", syscall.MS_BIND, ""); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = syscall.Unmount(point, 0) }()
	if err := Remove(tree); !errors.Is(err, syscall.EBUSY) {
		t.Errorf("got %v, want a busy mount point", err)
	}
	if _, err := os.Stat(kept); err != nil {
		t.Error(err)
	}
}
