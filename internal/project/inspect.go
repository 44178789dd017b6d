package project

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// inspect returns what a path would be in the archive, or why it cannot be there.
func (s *scanner) inspect(name string, child fs.DirEntry) (entry, Reason) {
	found := entry{path: name, dir: child.IsDir()}
	if found.dir {
		return found, ""
	}
	absolute := filepath.Join(s.Root, name)
	info, err := os.Stat(absolute)
	if err != nil && child.Type().IsRegular() && !os.IsNotExist(err) {
		return found, "" // Pack says what is wrong with it
	}
	if err != nil || !info.IsDir() && !info.Mode().IsRegular() {
		return found, Special
	}
	if child.Type() == fs.ModeSymlink {
		target, err := filepath.EvalSymlinks(absolute)
		if err != nil {
			return found, Special
		}
		if _, inside := relativeTo(s.Root, target); inside {
			// The direct, relative way there holds wherever the archive is unpacked.
			found.target, _ = relativeTo(filepath.Dir(absolute), target)
			return found, ""
		}
		if info.IsDir() {
			return found, Linked
		}
	}
	found.size = info.Size()
	return found, ""
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func (l *Listing) unreadable(name string, err error) error {
	fix := "make it readable, or list it in " + IgnoreFile
	if l.isData || name == "" {
		fix = "name a folder that you can read all of"
	}
	return fmt.Errorf("cannot read %s: %w; %s", filepath.Join(l.Root, name), cause(err), fix)
}
