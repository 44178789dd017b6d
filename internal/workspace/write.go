package workspace

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"

	"github.com/trainyard-ml/trainyard/internal/store"
)

// Opener gives an output's content.
type Opener func(store.File) (io.ReadCloser, error)

// Fetch puts an output at its path under root, whole or not at all.
func Fetch(root *os.Root, file store.File, open Opener) error {
	content, err := open(file)
	if err != nil {
		return err
	}
	defer func() { _ = content.Close() }()
	if err := root.MkdirAll(path.Dir(file.Path), 0o777); err != nil {
		return err
	}
	mode := fs.FileMode(0o666)
	if file.Executable {
		mode = 0o777
	}
	name := path.Join(path.Dir(file.Path), ".partial-"+rand.Text())
	draft, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(draft, content)
	if err = errors.Join(err, draft.Close()); err == nil {
		err = errors.Join(root.Chtimes(name, file.ModifiedAt, file.ModifiedAt), root.Rename(name, file.Path))
	}
	if err != nil {
		_ = root.Remove(name)
	}
	return err
}
