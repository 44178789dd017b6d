package workspace

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trainyard-ml/trainyard/internal/atomicfile"
	"github.com/trainyard-ml/trainyard/internal/project"
)

const (
	// maxMirrored is the most entries of an ignored folder that get a link each.
	// A larger one is a data set, and gets one link for the whole.
	maxMirrored = 2000
	// Small files are copied, so that a script that appends to its old log leaves the original alone.
	maxCopiedFile  = 1 << 20
	maxCopiedTotal = 16 << 20
)

// mirror shows ignored files in a copy of their project. Its folders are real
// ones, so that what a script adds to checkpoints/ is the job's and not the project's.
type mirror struct {
	from, to  string
	copied    int64
	originals map[string]stamp
}

func offerInPlace(from, to string, originals map[string]stamp) error {
	listing, err := project.Scan(from, project.Options{})
	if errors.Is(err, fs.ErrNotExist) {
		return nil // the project has been moved since, and the job is not to depend on it
	} else if err != nil {
		return err
	}
	m := &mirror{from: from, to: to, originals: originals}
	for _, left := range listing.Left {
		if left.Reason != project.Ignored && left.Reason != project.Linked || !m.isFree(left.Path) {
			continue
		}
		entries, small := m.list(left.Path)
		// The folder may be the one that holds all workspaces.
		if small = small && !strings.HasPrefix(to, filepath.Join(from, left.Path)+"/"); !small {
			entries = []string{left.Path}
		}
		for _, entry := range entries {
			if err := m.add(entry, small); err != nil {
				return err
			}
		}
	}
	return nil
}

// isFree reports whether nothing was shipped at a path, and only real folders lie above it.
func (m *mirror) isFree(name string) bool {
	for above := path.Dir(name); above != "."; above = path.Dir(above) {
		if info, err := os.Lstat(filepath.Join(m.to, above)); err == nil && !info.IsDir() {
			return false
		}
	}
	info, err := os.Lstat(filepath.Join(m.to, name))
	return err != nil || info.IsDir()
}

// list returns a path and all that is under it, unless that is too much.
func (m *mirror) list(name string) (entries []string, small bool) {
	entries = []string{name}
	for i := 0; i < len(entries) && len(entries) <= maxMirrored; i++ {
		if info, err := os.Lstat(filepath.Join(m.from, entries[i])); err != nil || !info.IsDir() {
			continue
		}
		folder, err := os.Open(filepath.Join(m.from, entries[i]))
		if err != nil {
			return nil, false
		}
		names, _ := folder.Readdirnames(maxMirrored)
		_ = folder.Close()
		for _, child := range names {
			entries = append(entries, path.Join(entries[i], child))
		}
	}
	return entries, len(entries) <= maxMirrored
}

func (m *mirror) add(name string, descend bool) error {
	source, target := filepath.Join(m.from, name), filepath.Join(m.to, name)
	info, err := os.Lstat(source)
	if _, taken := os.Lstat(target); err != nil || taken == nil {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(target), 0o755); err != nil {
		return err
	}
	switch regular := info.Mode().IsRegular(); {
	case info.IsDir() && descend:
		return os.Mkdir(target, 0o755)
	case regular && info.Size() <= maxCopiedFile && m.copied+info.Size() <= maxCopiedTotal && copyFile(source, target, info) == nil:
		m.copied += info.Size()
		return nil
	case regular:
		m.originals[path.Join(ProjectFolder, name)] = stampOf(info)
	}
	return errors.Join(os.RemoveAll(target), os.Symlink(source, target))
}

func copyFile(source, target string, info fs.FileInfo) error {
	from, err := os.Open(source)
	if err != nil {
		return err
	}
	defer func() { _ = from.Close() }()
	to, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	// Scripts pick the latest checkpoint by its time.
	return errors.Join(err, to.Close(), os.Chtimes(target, info.ModTime(), info.ModTime()))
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
