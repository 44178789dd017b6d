package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/trainyard-ml/trainyard/internal/atomicfile"
)

const (
	// partialFolder holds files while they are written.
	partialFolder = ".partial"
	// abandonedAfter is far longer than a transfer may stall.
	abandonedAfter = 15 * time.Minute
	// placeTries bounds how often a file's folder is made anew after another process pruned it.
	placeTries = 100
)

// Dir is a Backend in a folder, which several processes may use at once.
type Dir string

// ArchivePath is the file that holds an archive once it is stored.
func (d Dir) ArchivePath(namespace string, digest Digest) string {
	return d.path(archiveKey(namespace, digest))
}

func (d Dir) path(key string) string { return filepath.Join(string(d), filepath.FromSlash(key)) }

// Put implements Backend.
func (d Dir) Put(ctx context.Context, key string, content io.Reader, _ int64) error {
	d.removeAbandoned()
	if err := os.MkdirAll(d.path(partialFolder), 0o700); err != nil {
		return d.explain(err)
	}
	file, err := os.CreateTemp(d.path(partialFolder), "")
	if err != nil {
		return d.explain(err)
	}
	if _, err = io.Copy(file, cancellable{ctx, content}); err == nil {
		err = file.Sync()
	}
	if closeErr := file.Close(); err == nil {
		err = closeErr
	}
	if err == nil {
		err = place(file.Name(), d.path(key))
	}
	if err != nil {
		_ = os.Remove(file.Name())
		d.prune(key)
	}
	return d.explain(err)
}

// Link implements Linker. Stored files never change, so two keys can share one.
func (d Dir) Link(_ context.Context, from, to string) error {
	err := os.MkdirAll(filepath.Dir(d.path(to)), 0o700)
	if err == nil {
		err = os.Link(d.path(from), d.path(to))
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	} else if errors.Is(err, fs.ErrNotExist) {
		return ErrNotFound
	}
	return err
}

// place moves a finished file to where it belongs.
func place(from, to string) (err error) {
	for range placeTries {
		if err = os.MkdirAll(filepath.Dir(to), 0o700); err == nil {
			err = os.Rename(from, to)
		}
		if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrExist) {
			break
		}
	}
	if err != nil {
		return err
	}
	// Not every file system can sync a folder, and the file is whole either way.
	if folder, err := os.Open(filepath.Dir(to)); err == nil {
		_ = folder.Sync()
		_ = folder.Close()
	}
	return nil
}

// removeAbandoned frees what killed writers left.
func (d Dir) removeAbandoned() {
	entries, _ := os.ReadDir(d.path(partialFolder))
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > abandonedAfter {
			_ = os.Remove(filepath.Join(d.path(partialFolder), entry.Name()))
		}
	}
}

// Open implements Backend.
func (d Dir) Open(_ context.Context, key string) (io.ReadCloser, error) {
	file, err := os.Open(d.path(key))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, ErrNotFound
	} else if err != nil {
		return nil, d.explain(err)
	}
	return file, nil
}

// Stat implements Backend.
func (d Dir) Stat(_ context.Context, key string) (Object, error) {
	info, err := os.Stat(d.path(key))
	if errors.Is(err, fs.ErrNotExist) {
		return Object{}, ErrNotFound
	} else if err != nil {
		return Object{}, d.explain(err)
	}
	return Object{Key: key, Size: info.Size(), ModifiedAt: info.ModTime()}, nil
}

// List implements Backend.
func (d Dir) List(ctx context.Context, folder string) ([]Object, error) {
	var objects []Object
	root := d.path(folder)
	err := filepath.WalkDir(root, func(name string, entry fs.DirEntry, err error) error {
		// Dot files are the file system's own, such as .nfs0001 and .DS_Store.
		if err == nil && entry.Type().IsRegular() && !strings.HasPrefix(entry.Name(), ".") {
			var info fs.FileInfo
			if info, err = entry.Info(); err == nil {
				key := folder + filepath.ToSlash(strings.TrimPrefix(name, root))
				objects = append(objects, Object{Key: key, Size: info.Size(), ModifiedAt: info.ModTime()})
			}
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return ctx.Err()
	})
	return objects, d.explain(err)
}

// Delete implements Backend. A folder goes with its last file.
func (d Dir) Delete(_ context.Context, keys ...string) error {
	d.removeAbandoned()
	for _, key := range keys {
		if err := os.Remove(d.path(key)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return d.explain(err)
		}
		d.prune(key)
	}
	return nil
}

func (d Dir) prune(key string) {
	for folder := path.Dir(key); folder != "."; folder = path.Dir(folder) {
		if err := syscall.Rmdir(d.path(folder)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return
		}
	}
}

// explain adds the fix to the folder's own errors, and leaves those of a caller's content alone.
func (d Dir) explain(err error) error {
	var onPath *fs.PathError
	var onRename *os.LinkError
	switch {
	case atomicfile.DiskFull(err):
		return fmt.Errorf("%w: no space is left for %s; remove old jobs with trainyard rm, or make room on that disk", ErrFull, d)
	case errors.As(err, &onRename) || errors.As(err, &onPath) && strings.HasPrefix(onPath.Path, filepath.Dir(string(d))):
		return fmt.Errorf("cannot use the file store: %w; check that the disk works and that user %d may write to %s", err, os.Getuid(), d)
	}
	return err
}

type cancellable struct {
	ctx    context.Context
	source io.Reader
}

func (c cancellable) Read(buffer []byte) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	return c.source.Read(buffer)
}
