package workspace

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"

	"github.com/trainyard-ml/trainyard/internal/project"
	"github.com/trainyard-ml/trainyard/internal/store"
)

// Changes are the files that a script has created or changed. They have no digests yet.
type Changes struct {
	Files []store.File
	// Omitted says, for people, what was left out and why.
	Omitted string
}

// Changes lists what is new in the workspace, for the store. Outside the output folder it takes at
// most limit bytes, if that is above zero, and first the files that were taken before.
func (w Workspace) Changes(limit int64, taken ...store.File) (Changes, error) {
	return w.changes(store.MaxBlobSize, limit, taken)
}

// ChangesInPlace is Changes for files that are read where they lie, and so may have any size.
func (w Workspace) ChangesInPlace() (Changes, error) { return w.changes(math.MaxInt64, 0, nil) }

func (w Workspace) changes(largest, limit int64, taken []store.File) (Changes, error) {
	files, err := w.changed()
	rank := map[string]int{}
	for _, file := range taken {
		rank[file.Path] = -1
	}
	for _, file := range files {
		if strings.HasPrefix(file.Path, OutputFolder+"/") {
			rank[file.Path] = unlimited
		}
	}
	slices.SortStableFunc(files, func(a, b store.File) int { return rank[a.Path] - rank[b.Path] })
	var changes Changes
	var omitted omissions
	room := limit
	for _, file := range files {
		limited := limit > 0 && rank[file.Path] != unlimited
		switch {
		case errors.Is(unix.Access(w.Path(file.Path), unix.R_OK), fs.ErrPermission):
			omitted.add(file.Path, "the job's user may not read them")
		case !utf8.ValidString(file.Path):
			omitted.add(file.Path, "their names are not UTF-8")
		case file.Size > largest:
			omitted.add(file.Path, fmt.Sprintf("a file has at most %d GiB; split it", largest>>30))
		case len(changes.Files) >= store.MaxFiles:
			omitted.add(file.Path, fmt.Sprintf("a replica keeps at most %d files; pack small files into an archive", store.MaxFiles))
		case limited && file.Size > room:
			omitted.add(file.Path, fmt.Sprintf("at most %s of the working folder is kept; raise --max-outputs, or write to TRAINYARD_OUTPUT_DIR", humanize.IBytes(uint64(limit))))
		case limited:
			room -= file.Size
			fallthrough
		default:
			changes.Files = append(changes.Files, file)
		}
	}
	slices.SortFunc(changes.Files, func(a, b store.File) int { return strings.Compare(a.Path, b.Path) })
	changes.Omitted = omitted.String()
	return changes, err
}

// unlimited ranks the output folder's files before all others.
const unlimited = -2

func (w Workspace) changed() (files []store.File, err error) {
	before, err := w.baseline()
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil // the script has not begun
	} else if err != nil {
		return nil, err
	}
	err = w.walk("", func(path string, info fs.FileInfo) error {
		if info == nil {
			files = append(files, store.File{Path: path}) // to be reported
			return nil
		}
		if was, known := before.Files[path]; known && was == stampOf(info) {
			return nil
		}
		if info = w.resolve(path, info); info != nil {
			files = append(files, store.File{Path: path, Blob: store.Blob{Size: info.Size()}, Executable: info.Mode()&0o100 != 0, ModifiedAt: info.ModTime()})
		}
		return nil
	})
	return files, err
}

// Name is what people know an output by: its path without the workspace's folder.
func Name(path string) string {
	if folder, rest, _ := strings.Cut(path, "/"); rest != "" && (folder == ProjectFolder || folder == OutputFolder) {
		return rest
	}
	return path
}

// resolve returns the regular file at a path. A link, such as last.ckpt, counts
// as the file it leads to if that is in the workspace. All else gives nil.
func (w Workspace) resolve(path string, info fs.FileInfo) fs.FileInfo {
	if info.Mode()&fs.ModeSymlink != 0 {
		target, err := filepath.EvalSymlinks(w.Path(path))
		own, _ := filepath.EvalSymlinks(string(w))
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

// walk visits all but folders under a folder of the workspace, and skips what Python
// makes for itself. What may not be read is visited without its information.
func (w Workspace) walk(folder string, visit func(path string, info fs.FileInfo) error) error {
	return filepath.WalkDir(w.Path(folder), func(path string, entry fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil && !entry.IsDir() {
			info, err = entry.Info()
		}
		switch {
		case errors.Is(err, fs.ErrNotExist): // the script is at work
			return nil
		case errors.Is(err, fs.ErrPermission) && entry != nil && len(path) > len(w):
			return visit(filepath.ToSlash(path[len(w)+1:]), nil)
		case err != nil:
			return err
		case entry.IsDir() && w.isNoOutput(path, true):
			return fs.SkipDir
		case entry.IsDir() || w.isNoOutput(path, false):
			return nil
		}
		return visit(filepath.ToSlash(path[len(w)+1:]), info)
	})
}

// isNoOutput tells the agent's own folder and what Python makes for itself.
// Of an environment that was made around the code, only its parts count.
func (w Workspace) isNoOutput(path string, isDir bool) bool {
	holdsCode := func(dir string) bool { return dir == w.Path("") || dir == w.Path(ProjectFolder) }
	switch dir, name := filepath.Dir(path), filepath.Base(path); {
	case holdsCode(path) || strings.HasPrefix(path, w.Path(OutputFolder)):
		return false
	case project.IsPartOfEnvironment(name) && holdsCode(dir) && project.IsEnvironment(dir):
		return true
	default:
		return isDir && (path == w.Path(OwnFolder) || name == "__pycache__" || project.IsEnvironment(path))
	}
}

// omissions counts the files left out, and remembers the first.
type omissions struct {
	count        int
	first, cause string
}

func (o *omissions) add(path, cause string) {
	if o.count++; o.count == 1 {
		o.first, o.cause = Name(path), cause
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
