package outputs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"

	"github.com/trainyard-ml/trainyard/internal/atomicfile"
	"github.com/trainyard-ml/trainyard/internal/store"
	"github.com/trainyard-ml/trainyard/internal/workspace"
)

const parallelDownloads = 4

// ErrWouldOverwrite says that a download was not begun, as it would replace other content.
var ErrWouldOverwrite = errors.New("is there already, with other content")

// Download writes the tree into dir, and nowhere else. Each file appears whole,
// and those that are there already are not fetched again.
func (t *Tree) Download(ctx context.Context, dir string, overwrite bool) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return fmt.Errorf("%w; name a folder that you can write to", err)
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	var wanted []Entry
	for _, entry := range t.Files {
		switch present, same, err := t.compare(ctx, root, entry); {
		case err != nil:
			return fmt.Errorf("%w; name another folder", err)
		case present && !same && !overwrite:
			return fmt.Errorf("%s %w", path.Join(dir, entry.Path), ErrWouldOverwrite)
		case !same:
			wanted = append(wanted, entry)
		}
	}
	return store.InParallel(ctx, parallelDownloads, len(wanted), func(ctx context.Context, i int) error {
		entry := wanted[i]
		err := t.fetch(ctx, root, entry)
		switch {
		case atomicfile.DiskFull(err):
			return fmt.Errorf("the disk of %s has no room for %s; free some, or name a folder on another disk", dir, entry.Path)
		case errors.Is(err, store.ErrNotFound) || errors.Is(err, fs.ErrNotExist):
			return fmt.Errorf("the job has replaced %s meanwhile; run the command again", entry.Path)
		case err != nil:
			return fmt.Errorf("downloading %s: %w", entry.Path, err)
		}
		return nil
	})
}

func (t *Tree) compare(ctx context.Context, root *os.Root, entry Entry) (present, same bool, err error) {
	info, err := root.Lstat(entry.Path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return false, false, nil
	case err != nil || !info.Mode().IsRegular() || info.Size() != entry.Size:
		return true, false, err
	}
	file, err := root.Open(entry.Path)
	if err != nil {
		return true, false, err
	}
	defer func() { _ = file.Close() }()
	blob, err := store.Hash(file)
	err = errors.Join(err, t.digest(ctx, &entry))
	return true, blob.Digest == entry.file.Digest, err
}

func (t *Tree) fetch(ctx context.Context, root *os.Root, entry Entry) error {
	placed := entry.file
	placed.Path = entry.Path
	return workspace.Fetch(root, placed, func(store.File) (io.ReadCloser, error) { return t.source.Open(ctx, entry.Replica, entry.file) })
}
