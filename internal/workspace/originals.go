package workspace

import (
	"errors"
	"maps"
	"os"
	"slices"

	"github.com/trainyard-ml/trainyard/internal/atomicfile"
)

// Exposed names the user's earlier results that are linked rather than copied, so that the script could overwrite them.
func (w Workspace) Exposed() (names []string) {
	before, _ := w.baseline()
	for _, path := range slices.Sorted(maps.Keys(before.Originals)) {
		if isResult(Name(path)) {
			names = append(names, Name(path))
		}
	}
	return names
}

// Reclaim replaces each link whose original has been written to by a copy, so that
// the job keeps what it wrote. It returns the paths of those originals.
func (w Workspace) Reclaim() (originals []string, err error) {
	before, err := w.baseline()
	for _, name := range slices.Sorted(maps.Keys(before.Originals)) {
		original, linkErr := os.Readlink(w.Path(name))
		info, statErr := os.Stat(w.Path(name))
		if linkErr != nil || statErr != nil || stampOf(info) == before.Originals[name] {
			continue
		}
		content, openErr := os.Open(original)
		if err = errors.Join(err, openErr); openErr == nil {
			err = errors.Join(err, atomicfile.Copy(w.Path(name), content, info.Mode().Perm()), content.Close())
			originals = append(originals, original)
		}
	}
	return originals, err
}

// Shrink replaces the large copies that the script left alone by links, so that ended jobs do not pile them up.
func (w Workspace) Shrink() error {
	before, err := w.baseline()
	for path, original := range before.Copies {
		if info, statErr := os.Lstat(w.Path(path)); statErr == nil && stampOf(info) == before.Files[path] {
			err = errors.Join(err, os.Remove(w.Path(path)), os.Symlink(original, w.Path(path)))
		}
	}
	return err
}
