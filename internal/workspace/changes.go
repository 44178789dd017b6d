package workspace

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"github.com/trainyard-ml/trainyard/internal/store"
)

// Changes are the files that a script has created or changed. They have no digests yet.
type Changes struct {
	Files []store.File
	// Omitted says, for people, what was left out and why.
	Omitted string
}

// Changes lists the output folder, and what is new in the project. Of the
// latter it takes at most limit bytes, if that is above zero.
func (w Workspace) Changes(limit int64) (Changes, error) {
	before, err := w.baseline()
	if errors.Is(err, fs.ErrNotExist) {
		return Changes{}, nil // the script has not begun
	} else if err != nil {
		return Changes{}, err
	}
	root, err := os.OpenRoot(string(w))
	if err != nil {
		return Changes{}, err
	}
	defer func() { _ = root.Close() }()
	var changes Changes
	var omitted omissions
	var taken int64
	visit := func(path string, info fs.FileInfo) error {
		if was, known := before.Files[path]; known && was == stampOf(info) {
			return nil
		}
		if info = w.resolve(root, path, info); info == nil {
			return nil
		}
		limited := limit > 0 && strings.HasPrefix(path, ProjectFolder+"/")
		switch {
		case !utf8.ValidString(path):
			omitted.add(path, "their names are not UTF-8")
		case len(changes.Files) >= store.MaxFiles:
			omitted.add(path, fmt.Sprintf("a replica keeps at most %d files; pack small files into an archive", store.MaxFiles))
		case limited && taken+info.Size() > limit:
			omitted.add(path, fmt.Sprintf("at most %s of the working folder is kept; raise --max-outputs, or write to TRAINYARD_OUTPUT_DIR", humanize.IBytes(uint64(limit))))
		default:
			if limited {
				taken += info.Size()
			}
			changes.Files = append(changes.Files, store.File{Path: path, Blob: store.Blob{Size: info.Size()}, Executable: info.Mode()&0o100 != 0, ModifiedAt: info.ModTime()})
		}
		return nil
	}
	err = errors.Join(w.walk(OutputFolder, visit), w.walk(ProjectFolder, visit))
	changes.Omitted = omitted.String()
	return changes, err
}

// resolve returns the regular file at a path. A link, such as last.ckpt, counts
// as the file it leads to if that is in the workspace. All else gives nil.
func (w Workspace) resolve(root *os.Root, path string, info fs.FileInfo) fs.FileInfo {
	if info.Mode()&fs.ModeSymlink != 0 {
		target, err := filepath.EvalSymlinks(w.Path(path))
		own, _ := filepath.EvalSymlinks(root.Name())
		if err != nil || !strings.HasPrefix(target, own+string(filepath.Separator)) {
			return nil
		}
		if info, err = os.Stat(target); err != nil {
			return nil
		}
	}
	if !info.Mode().IsRegular() {
		return nil
	}
	return info
}

// walk visits all but folders under one of the workspace's, and skips what Python makes for itself.
func (w Workspace) walk(folder string, visit func(path string, info fs.FileInfo) error) error {
	return filepath.WalkDir(w.Path(folder), func(path string, entry fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil && !entry.IsDir() {
			info, err = entry.Info()
		}
		switch {
		case errors.Is(err, fs.ErrNotExist): // the script is at work
			return nil
		case err != nil:
			return err
		case !entry.IsDir():
			return visit(filepath.ToSlash(path[len(w)+1:]), info)
		}
		if _, err := os.Lstat(filepath.Join(path, "pyvenv.cfg")); folder == ProjectFolder && (err == nil || entry.Name() == "__pycache__") {
			return fs.SkipDir
		}
		return nil
	})
}

// omissions counts the files left out, and remembers the first.
type omissions struct {
	count        int
	first, cause string
}

func (o *omissions) add(path, cause string) {
	if o.count++; o.count == 1 {
		_, o.first, _ = strings.Cut(path, "/")
		o.cause = cause
	}
}

func (o *omissions) String() string {
	switch o.count {
	case 0:
		return ""
	case 1:
		return fmt.Sprintf("%q is not among the outputs: %s", o.first, o.cause)
	}
	return fmt.Sprintf("%q and %d more files are not among the outputs: %s", o.first, o.count-1, o.cause)
}
