// Package workspace is the folder in which one replica of a script runs: a
// writable copy of its project, and a folder for its outputs.
package workspace

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/trainyard-ml/trainyard/internal/atomicfile"
	"github.com/trainyard-ml/trainyard/internal/project"
)

// The folders of a workspace. What a script writes beside them, as to ../results, is an output too.
const (
	ProjectFolder = "project"
	OutputFolder  = "outputs"
	// OwnFolder holds what is no output: the baseline, installed packages and the like.
	OwnFolder = ".trainyard"
)

// baselineFile is written last, so a workspace that has it is complete.
const baselineFile = OwnFolder + "/baseline.json"

// Workspace is the absolute path of a replica's folder.
type Workspace string

// Path joins slash-separated names to the folder.
func (w Workspace) Path(names ...string) string {
	return filepath.Join(append([]string{string(w)}, names...)...)
}

// baseline says how the project's files were before the script first ran.
type baseline struct {
	Files map[string]stamp `json:"files"`
	// Originals are the files outside that links in the project stand for.
	Originals map[string]stamp `json:"originals,omitempty"`
	// Copies are the large ignored files that were copied, each with the path of its original.
	Copies map[string]string `json:"copies,omitempty"`
	// Borrowed are those of Files that came from another replica.
	Borrowed []string `json:"borrowed,omitempty"`
}

// stamp changes whenever a file is written.
type stamp struct {
	Size     int64 `json:"size"`
	Modified int64 `json:"modified"`
}

func stampOf(info fs.FileInfo) stamp { return stamp{info.Size(), info.ModTime().UnixNano()} }

func (w Workspace) baseline() (baseline, error) {
	var before baseline
	err := atomicfile.ReadJSON(w.Path(baselineFile), &before)
	return before, err
}

// Ready reports whether an earlier attempt has filled the workspace.
func (w Workspace) Ready() bool {
	_, err := os.Stat(w.Path(baselineFile))
	return err == nil
}

// Fill makes the workspace from a project's archive, which may be nil. If
// inPlace names the project's own folder, what the archive left out is offered from there.
func (w Workspace) Fill(archive io.Reader, inPlace string) error {
	dir := w.Path(ProjectFolder)
	if err := errors.Join(os.RemoveAll(dir), os.MkdirAll(dir, 0o755), os.MkdirAll(w.Path(OutputFolder), 0o755)); err != nil {
		return err
	}
	if archive != nil {
		if _, err := project.Unpack(archive, dir); err != nil {
			return err
		}
	}
	before := baseline{Files: map[string]stamp{}, Originals: map[string]stamp{}, Copies: map[string]string{}}
	if inPlace != "" {
		if err := offerInPlace(inPlace, dir, &before); err != nil {
			return err
		}
	}
	// Clocks of file systems are coarse, and a quick write must not go unnoticed.
	earlier := time.Now().Add(-2 * time.Second)
	err := w.walk(ProjectFolder, func(path string, info fs.FileInfo) error {
		if info == nil {
			return nil
		}
		if info.Mode().IsRegular() && info.ModTime().After(earlier) {
			err := os.Chtimes(w.Path(path), earlier, earlier)
			if err != nil {
				return err
			}
			if info, err = os.Lstat(w.Path(path)); err != nil {
				return err
			}
		}
		before.Files[path] = stampOf(info)
		return nil
	})
	if err != nil {
		return err
	}
	return atomicfile.WriteJSON(w.Path(baselineFile), before)
}

// Link makes a path, relative to the project, stand for a folder elsewhere, in place of what was shipped there.
func (w Workspace) Link(path, target string) error {
	path = filepath.Join(ProjectFolder, path)
	root, err := os.OpenRoot(string(w))
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	return errors.Join(root.RemoveAll(path), root.MkdirAll(filepath.Dir(path), 0o755), root.Symlink(target, path))
}
