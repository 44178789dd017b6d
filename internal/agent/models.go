package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/trainyard-ml/trainyard/internal/store"
	"github.com/trainyard-ml/trainyard/internal/workspace"
)

// fetchModel gives the replica its own copy of a model, which is NAME:VERSION on a cluster and a folder on one machine.
func (r *replica) fetchModel(ctx context.Context, source, folder string) error {
	read, open := store.ModelFolder(source).Read, store.ModelFolder(source).Open
	if r.saver != nil {
		ref, err := store.ParseModelRef(r.saver.job.Namespace, source)
		if err != nil {
			return err
		}
		read = func() (store.Model, error) { return r.saver.files.Model(ctx, ref) }
		open = func(file store.File) (io.ReadCloser, error) {
			return r.saver.files.OpenModelFile(ctx, ref, file.Digest)
		}
	}
	model, err := read()
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(folder)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	err = store.InParallel(ctx, parallelTransfers, len(model.Files), func(_ context.Context, i int) error { return workspace.Fetch(root, model.Files[i], open) })
	if errors.Is(err, store.ErrChecksum) {
		return fmt.Errorf("%w: a file of model %s is damaged in the store or on its way; try again, or save the model anew", store.ErrChecksum, model.ModelRef)
	}
	return err
}
