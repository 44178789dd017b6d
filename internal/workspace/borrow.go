package workspace

import (
	"errors"
	"os"
	"slices"

	"github.com/trainyard-ml/trainyard/internal/atomicfile"
	"github.com/trainyard-ml/trainyard/internal/store"
)

// Borrow adds another replica's outputs, but for paths that this one has written
// itself. They replace those borrowed before, and are no outputs until they change.
func (w Workspace) Borrow(files []store.File, open Opener) error {
	before, err := w.baseline()
	written, changesErr := w.changed()
	if err = errors.Join(err, changesErr); err != nil {
		return err
	}
	root, err := os.OpenRoot(string(w))
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	own := map[string]bool{}
	for _, file := range written {
		own[file.Path] = true
	}
	for _, path := range before.Borrowed {
		if !own[path] {
			_ = root.Remove(path)
		}
	}
	before.Borrowed = nil
	for _, file := range slices.DeleteFunc(slices.Clone(files), func(file store.File) bool { return own[file.Path] }) {
		if err = Fetch(root, file, open); err != nil {
			break
		}
		if info, err := root.Lstat(file.Path); err == nil {
			before.Files[file.Path], before.Borrowed = stampOf(info), append(before.Borrowed, file.Path)
		}
	}
	return errors.Join(err, atomicfile.WriteJSON(w.Path(baselineFile), before))
}
