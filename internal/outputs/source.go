// Package outputs makes one tree of what a job's replicas have saved, and downloads it.
package outputs

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/trainyard-ml/trainyard/internal/store"
	"github.com/trainyard-ml/trainyard/internal/workspace"
)

// Source holds a job's outputs.
type Source interface {
	// Sets returns each replica's files. A file may lack its digest.
	Sets(ctx context.Context) ([]store.Outputs, error)
	opener
}

type opener interface {
	Open(ctx context.Context, replica string, file store.File) (io.ReadCloser, error)
}

// Stored is the outputs that a job's agents have put in the file store.
type Stored struct {
	Files store.Files
	Job   store.Job
}

// Sets implements Source.
func (s Stored) Sets(ctx context.Context) ([]store.Outputs, error) {
	sets, err := s.Files.Outputs(ctx, s.Job, "")
	if errors.Is(err, store.ErrNotFound) {
		return nil, nil
	}
	return sets, err
}

// Open implements Source.
func (s Stored) Open(ctx context.Context, replica string, file store.File) (io.ReadCloser, error) {
	return s.Files.OpenOutput(ctx, s.Job, replica, file.Digest)
}

// Folder holds a workspace for each replica. On one machine those are the outputs, with no copy made.
type Folder string

// Sets implements Source.
func (f Folder) Sets(context.Context) ([]store.Outputs, error) {
	replicas, err := os.ReadDir(string(f))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var sets []store.Outputs
	for _, replica := range replicas {
		if replica.IsDir() {
			changes, changesErr := workspace.Workspace(filepath.Join(string(f), replica.Name())).ChangesInPlace()
			sets, err = append(sets, store.Outputs{Replica: replica.Name(), Files: changes.Files, Omitted: changes.Omitted}), errors.Join(err, changesErr)
		}
	}
	return sets, err
}

// Open implements Source.
func (f Folder) Open(_ context.Context, replica string, file store.File) (io.ReadCloser, error) {
	return os.Open(filepath.Join(string(f), replica, file.Path))
}
