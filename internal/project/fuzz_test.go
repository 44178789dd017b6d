package project

import (
	"archive/tar"
	"bytes"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"
)

// FuzzUnpack writes its archive from lines of NAME, NAME/ or NAME>TARGET, as checksums would hide changes to one, and then cuts it.
func FuzzUnpack(f *testing.F) {
	f.Add("a/\na/b\nc>a/b\na/d>..\ne>a/d/a", uint16(0))
	f.Add("a>.\na/b>..\nc>a/..\n../d", uint16(0))
	f.Add("a\nb", uint16(1600))
	f.Fuzz(func(t *testing.T, entries string, cut uint16) {
		var archive bytes.Buffer
		writer := tar.NewWriter(&archive)
		for entry := range strings.SplitSeq(entries, "\n") {
			header := tar.Header{Name: entry}
			if name, target, isLink := strings.Cut(entry, ">"); isLink {
				header = tar.Header{Name: name, Linkname: target, Typeflag: tar.TypeSymlink}
			}
			if writer.WriteHeader(&header) != nil {
				return
			}
		}
		check(t, writer.Close())
		archive.Truncate(max(archive.Len()-int(cut), 0))
		around, err := filepath.EvalSymlinks(t.TempDir())
		check(t, err)
		dir := filepath.Join(around, "in")
		written, unpackErr := Unpack(&archive, dir)
		inside := func(path string) bool { return strings.HasPrefix(path+"/", dir+"/") }
		files := 0
		_ = filepath.WalkDir(around, func(path string, entry fs.DirEntry, _ error) error { // a path may be too long to open
			if target, err := filepath.EvalSymlinks(path); path != around && (!inside(path) || err == nil && !inside(target)) {
				t.Errorf("%s leads to %s", path, target)
			} else if !entry.IsDir() {
				files++
			}
			return nil
		})
		if files > len(written) {
			t.Errorf("it made %d files, and tells of %q and %v", files, written, unpackErr)
		}
	})
}
