package workspace

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/trainyard-ml/trainyard/internal/project"
)

const (
	// maxMirrored is the most entries of an ignored folder that get a link each.
	// A larger one is a data set, and gets one link for the whole.
	maxMirrored = 2000
	// Writing through a link changes the original, so what a script may well write
	// to again is copied: small files, and as many of its earlier results as is quick.
	maxSmallFile   = 1 << 20
	maxSmallTotal  = 16 << 20
	maxResultTotal = 1 << 30
)

var (
	resultFolders    = strings.Fields("checkpoint checkpoints ckpt ckpts snapshots saved saved_models out output outputs results runs log logs lightning_logs wandb mlruns")
	resultExtensions = strings.Fields(".pt .pth .ckpt .safetensors .h5 .keras .log")
)

// isResult reports whether a path looks like something that training writes.
func isResult(name string) bool {
	parts := strings.Split(strings.ToLower(name), "/")
	return slices.ContainsFunc(parts, func(part string) bool { return slices.Contains(resultFolders, part) }) ||
		len(parts) == 1 && slices.Contains(resultExtensions, path.Ext(name))
}

// mirror shows ignored files in a copy of their project. Its folders are real
// ones, so that what a script adds to checkpoints/ is the job's and not the project's.
type mirror struct {
	from, to string
	*baseline
	// These are the bytes that may still be copied.
	small, results int64
}

func offerInPlace(from, to string, before *baseline) error {
	listing, err := project.Scan(from, project.Options{})
	if errors.Is(err, fs.ErrNotExist) {
		return nil // the project has been moved since, and the job is not to depend on it
	} else if err != nil {
		return err
	}
	m := &mirror{from: from, to: to, baseline: before, small: maxSmallTotal, results: maxResultTotal}
	var files []ignoredFile
	for _, left := range listing.Left {
		if left.Reason != project.Ignored && left.Reason != project.Linked || !m.isFree(left.Path) {
			continue
		}
		for _, name := range m.leaves(left.Path) {
			if info, err := os.Lstat(filepath.Join(from, name)); err == nil {
				files = append(files, ignoredFile{name, info})
			}
		}
	}
	// The newest are the likeliest to be written again.
	slices.SortStableFunc(files, func(a, b ignoredFile) int { return b.ModTime().Compare(a.ModTime()) })
	for _, file := range files {
		if err := m.add(file); err != nil {
			return err
		}
	}
	return nil
}

type ignoredFile struct {
	name string
	fs.FileInfo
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

// leaves makes the folders at and under a path, and returns what is to be linked or copied into them.
func (m *mirror) leaves(name string) []string {
	// The folder may be the one that holds all workspaces.
	if strings.HasPrefix(m.to, filepath.Join(m.from, name)+"/") {
		return []string{name}
	}
	var folders, files []string
	pending := []string{name}
	for ; len(pending) > 0 && len(folders)+len(files)+len(pending) <= maxMirrored; pending = pending[1:] {
		if children, isFolder := m.children(pending[0]); isFolder {
			folders, pending = append(folders, pending[0]), append(pending, children...)
		} else {
			files = append(files, pending[0])
		}
	}
	if len(pending) > 0 {
		children, _ := m.children(name)
		if !isResult(name) || len(children) >= maxMirrored {
			return []string{name}
		}
		folders, files = []string{name}, children // earlier runs, beside which this one will write
	}
	for _, folder := range folders {
		_ = os.MkdirAll(filepath.Join(m.to, folder), 0o755) // add meets the same error, and reports it
	}
	return files
}

func (m *mirror) children(name string) (paths []string, isFolder bool) {
	folder, err := os.OpenFile(filepath.Join(m.from, name), os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return nil, false
	}
	defer func() { _ = folder.Close() }()
	names, _ := folder.Readdirnames(maxMirrored)
	for _, child := range names {
		paths = append(paths, path.Join(name, child))
	}
	return paths, true
}

func (m *mirror) add(file ignoredFile) error {
	source, target, key := filepath.Join(m.from, file.name), filepath.Join(m.to, file.name), path.Join(ProjectFolder, file.name)
	if _, err := os.Lstat(target); err == nil {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(target), 0o755); err != nil {
		return err
	}
	copied := func(room *int64) bool {
		if file.Size() > *room || copyFile(source, target, file) != nil {
			return false
		}
		*room -= file.Size()
		return true
	}
	switch {
	case !file.Mode().IsRegular():
	case file.Size() <= maxSmallFile && copied(&m.small):
		return nil
	case isResult(file.name) && copied(&m.results):
		m.Copies[key] = source
		return nil
	default:
		m.Originals[key] = stampOf(file)
	}
	return errors.Join(os.RemoveAll(target), os.Symlink(source, target))
}

func copyFile(source, target string, info fs.FileInfo) error {
	from, err := os.Open(source)
	if err != nil {
		return err
	}
	defer func() { _ = from.Close() }()
	to, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, info.Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	// Scripts pick the latest checkpoint by its time.
	return errors.Join(err, to.Close(), os.Chtimes(target, info.ModTime(), info.ModTime()))
}
