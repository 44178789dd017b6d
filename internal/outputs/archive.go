package outputs

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"path"
	"strings"
)

// Archive writes the tree as a tar.gz with one file or folder, of a name. That replaces the tree's own, if it has only one.
func (t *Tree) Archive(ctx context.Context, out io.Writer, top string) error {
	packed := gzip.NewWriter(out)
	archive := tar.NewWriter(packed)
	own := ""
	if names := t.TopLevel(); len(names) == 1 {
		own = names[0]
	}
	for _, entry := range t.Files {
		header := &tar.Header{Name: path.Join(top, strings.TrimPrefix(entry.Path, own)), Size: entry.Size, Mode: 0o644, ModTime: entry.file.ModifiedAt}
		if entry.file.Executable {
			header.Mode = 0o755
		}
		if err := archive.WriteHeader(header); err != nil {
			return err
		} else if err := t.copy(ctx, archive, entry); err != nil {
			return err
		}
	}
	return cmp.Or(archive.Close(), packed.Close())
}

// ReadOnlyFile returns the content of a tree that is one small file.
func (t *Tree) ReadOnlyFile(ctx context.Context, limit int64) ([]byte, error) {
	if len(t.Files) != 1 || t.Size() > limit {
		return nil, fmt.Errorf("it must be one file of at most %d KiB", limit>>10)
	}
	var content strings.Builder
	err := t.copy(ctx, &content, t.Files[0])
	return []byte(content.String()), err
}

func (t *Tree) copy(ctx context.Context, out io.Writer, entry Entry) error {
	content, err := t.source.Open(ctx, entry.Replica, entry.file)
	if err != nil {
		return err
	}
	defer func() { _ = content.Close() }()
	_, err = io.Copy(out, content)
	return err
}
