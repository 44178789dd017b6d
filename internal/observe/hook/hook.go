// Package hook holds the Python start-up hook, which records an observe.Process
// for each Python that has its folder on PYTHONPATH. See docs/observation.md.
package hook

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// PathFile, in the hook's folder, may hold a PYTHONPATH that the folder has displaced. The hook puts it back.
const PathFile = "pythonpath"

//go:embed python/sitecustomize.py python/trainyard_observe/*.py
var sources embed.FS

// Install writes the hook into folder, readable by any user. It leaves files that
// are up to date alone, and may run beside another Install or a Python that starts.
func Install(folder string) error {
	// The entry point comes last, so that it never finds half a package.
	for _, part := range []string{"trainyard_observe", "."} {
		if err := installFolder(filepath.Join("python", part), filepath.Join(folder, part)); err != nil {
			return fmt.Errorf("installing the Python hook in %s: %w", folder, err)
		}
	}
	return nil
}

func installFolder(source, target string) error {
	if err := os.MkdirAll(target, 0o755); err != nil {
		return err
	}
	info, err := os.Stat(target)
	if err != nil {
		return err
	}
	if info.Mode()&0o055 != 0o055 {
		if err := os.Chmod(target, info.Mode()|0o055); err != nil {
			return err
		}
	}
	names, err := fs.Glob(sources, source+"/*.py")
	if err != nil {
		return err
	}
	for _, name := range names {
		content, err := sources.ReadFile(name)
		if err != nil {
			return err
		}
		path := filepath.Join(target, filepath.Base(name))
		if present, err := os.ReadFile(path); err == nil && bytes.Equal(present, content) {
			continue
		}
		if err := replace(path, content); err != nil {
			return err
		}
	}
	return nil
}

// replace does not sync, which would hold up every pod's start. The next Install mends a torn file.
func replace(path string, content []byte) error {
	file, err := os.CreateTemp(filepath.Dir(path), ".partial-*")
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err = errors.Join(err, file.Chmod(0o644), file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		_ = os.Remove(file.Name())
	}
	return err
}
