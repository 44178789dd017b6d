package project

import (
	"archive/tar"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/trainyard-ml/trainyard/internal/atomicfile"
)

var errNotOurs = errors.New("an archive holds only files, folders and links that stay inside it; submit the job again")

// Unpack writes an archive into dir, and returns the files and links that it made.
// Paths that exist are left alone. It reads its input to the end, and after any
// error removes the files that it made, so that trying again gives the right content.
func Unpack(archive io.Reader, dir string) ([]string, error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, unpackError(dir, err)
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, unpackError(dir, err)
	}
	defer func() { _ = root.Close() }()

	u := &unpacker{root: root, folders: map[string]bool{".": true}, partial: ".partial-" + rand.Text(), buffer: make([]byte, 128<<10)}
	err = u.extract(tar.NewReader(archive))
	// A bad checksum shows only at the end, and explains any other complaint.
	if _, endErr := io.Copy(io.Discard, archive); endErr != nil {
		err = endErr
	}
	if err != nil {
		for _, name := range append(u.written, u.partial) {
			_ = root.Remove(name)
		}
		return nil, unpackError(dir, err)
	}
	return u.written, nil
}

func unpackError(dir string, err error) error {
	switch {
	case atomicfile.DiskFull(err):
		return fmt.Errorf("cannot unpack into %s: %w; free some space there", dir, cause(err))
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EROFS):
		return fmt.Errorf("cannot unpack into %s: %w; make that folder writable", dir, cause(err))
	}
	return fmt.Errorf("cannot unpack into %s: %w", dir, err)
}

type unpacker struct {
	root *os.Root
	// folders says of each path seen whether it is a real folder, under real folders.
	folders map[string]bool
	partial string
	buffer  []byte
	written []string
}

func (u *unpacker) extract(reader *tar.Reader) error {
	for count := 0; ; count++ {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if count == MaxEntries || len(u.folders) > MaxEntries {
			return fmt.Errorf("the archive has more than %d entries; ship fewer files", MaxEntries)
		}
		if !isSafe(header) {
			return fmt.Errorf("%q is refused: %w", header.Name, errNotOurs)
		}
		if err := u.create(path.Clean(header.Name), header, reader); err != nil {
			return err
		}
	}
}

func isSafe(header *tar.Header) bool {
	const maxPath = 4096
	if !filepath.IsLocal(header.Name) || len(header.Name) > maxPath {
		return false
	}
	if header.Typeflag != tar.TypeSymlink {
		return header.Typeflag == tar.TypeReg || header.Typeflag == tar.TypeDir
	}
	// In a clean target every ".." comes first, so none can follow another link.
	target := header.Linkname
	return target == path.Clean(target) && !strings.HasPrefix(target, "/") &&
		filepath.IsLocal(path.Join(path.Dir(path.Clean(header.Name)), target))
}

func (u *unpacker) create(name string, header *tar.Header, content io.Reader) error {
	if header.Typeflag == tar.TypeDir {
		_, err := u.makeFolder(name)
		return err
	}
	if usable, err := u.makeFolder(path.Dir(name)); !usable {
		return err
	}
	_, err := u.root.Lstat(name)
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if header.Typeflag == tar.TypeSymlink {
		err = u.root.Symlink(header.Linkname, name)
	} else {
		err = u.writeFile(name, header.Mode&0o100 != 0, content)
	}
	if err == nil {
		u.written = append(u.written, name)
	}
	return err
}

// makeFolder reports false if a file or a link is in the way.
func (u *unpacker) makeFolder(name string) (bool, error) {
	if usable, seen := u.folders[name]; seen {
		return usable, nil
	}
	usable, err := u.makeFolder(path.Dir(name))
	if usable {
		if err = u.root.Mkdir(name, 0o755); errors.Is(err, fs.ErrExist) {
			var info fs.FileInfo
			info, err = u.root.Lstat(name)
			usable = err == nil && info.IsDir()
		}
	}
	u.folders[name] = usable && err == nil
	return u.folders[name], err
}

// writeFile gives a file its name only when it is whole, as a later attempt would leave it alone.
func (u *unpacker) writeFile(name string, executable bool, content io.Reader) error {
	mode := fs.FileMode(0o644)
	if executable {
		mode = 0o755
	}
	file, err := u.root.OpenFile(u.partial, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = io.CopyBuffer(struct{ io.Writer }{file}, content, u.buffer) // os.File would bring its own buffer each time
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	return u.root.Rename(u.partial, name)
}
