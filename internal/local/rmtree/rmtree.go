// Package rmtree deletes a folder in which a pod could write anything.
package rmtree

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// Remove deletes path and what is in it, read-only folders included. It follows
// no symbolic link and enters no mount point, which it reports as an error.
// Nothing else may be changing the tree.
func Remove(path string) error {
	info, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	// Removing a mount point fails as "busy" even when it has entries. That finds
	// bind mounts too, which comparing device numbers would miss.
	err = os.Remove(path)
	if !info.IsDir() || !errors.Is(err, syscall.ENOTEMPTY) && !errors.Is(err, syscall.EEXIST) {
		return err
	}
	if info.Mode().Perm()&0o700 != 0o700 {
		_ = os.Chmod(path, 0o700)
	}
	entries, firstErr := os.ReadDir(path)
	for _, entry := range entries {
		if err := Remove(filepath.Join(path, entry.Name())); firstErr == nil {
			firstErr = err
		}
	}
	if firstErr != nil {
		return firstErr
	}
	return os.Remove(path)
}
