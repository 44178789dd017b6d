package outputs

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/trainyard-ml/trainyard/internal/store"
)

// OpenPath reads the file that the tree lists under a path, and no other.
func (t *Tree) OpenPath(ctx context.Context, path string) (Entry, io.ReadCloser, error) {
	i := slices.IndexFunc(t.Files, func(entry Entry) bool { return entry.Path == path })
	if i < 0 {
		return Entry{}, nil, fmt.Errorf("%.200q is %w: it may have been replaced or removed", path, store.ErrNotFound)
	}
	content, err := t.source.Open(ctx, t.Files[i].Replica, t.Files[i].file)
	return t.Files[i], content, err
}

// Open is OpenPath for only the content.
func (t *Tree) Open(ctx context.Context, path string) (io.ReadCloser, error) {
	_, content, err := t.OpenPath(ctx, path)
	return content, err
}

// Listing gives the files under their paths in the tree.
func (t *Tree) Listing() (files []store.File) {
	for _, entry := range t.Files {
		entry.file.Path = entry.Path
		files = append(files, entry.file)
	}
	return files
}
