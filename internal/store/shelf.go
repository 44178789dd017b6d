package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
)

// shelf is one replica's list of files, and the folder of the content that it names.
type shelf struct {
	job     Job
	replica string
	// noun is what one of the files is called.
	noun         string
	list, folder string
}

// listHead is what all lists have.
type listHead struct {
	Attempt int `json:"attempt"`
}

func (listHead) Validate() error { return nil }

func (s *Store) receive(ctx context.Context, on shelf, blob Blob, content io.Reader) error {
	if err := s.begin(ctx, on.job.Validate(), ValidateReplica(on.replica), blob.Validate()); err != nil {
		return err
	}
	key := on.key(blob.Digest)
	return s.whileRegistered(ctx, on.job, key, func() error { return s.putBlob(ctx, key, blob, content) })
}

type fenceKey struct{}

// WithFence returns a context whose commits ask check at the last moment, and fail with its error.
func WithFence(ctx context.Context, check func() error) context.Context {
	return context.WithValue(ctx, fenceKey{}, check)
}

// commit replaces a shelf's list, and frees the content that its files do not name.
func (s *Store) commit(ctx context.Context, on shelf, attempt int, files []File, list []byte) error {
	if len(list) > MaxOutputsSize {
		return fmt.Errorf("%w: the list of %ss takes more than %d MiB; keep fewer files, or shorten their paths", ErrInvalid, on.noun, MaxOutputsSize>>20)
	}
	defer s.replicas.lock(on.list)()
	return s.whileRegistered(ctx, on.job, on.list, func() error {
		var stored listHead
		if err := s.readJSON(ctx, on.list, MaxOutputsSize, &stored); err != nil && !errors.Is(err, ErrNotFound) {
			return err
		}
		if stored.Attempt > attempt {
			return fmt.Errorf("%w: %s is at attempt %d, so the %ss of attempt %d are dropped", ErrSuperseded, on.replica, stored.Attempt, on.noun, attempt)
		}
		unnamed, err := s.unnamedContent(ctx, on, files)
		if err != nil {
			return err
		}
		if check, fenced := ctx.Value(fenceKey{}).(func() error); fenced {
			if err := check(); err != nil {
				return err
			}
		}
		if err := s.putBytes(ctx, on.list, list); err != nil {
			return err
		}
		return s.backend.Delete(ctx, unnamed...)
	})
}

// unnamedContent returns the keys that files have no use for, and fails if they lack one.
func (s *Store) unnamedContent(ctx context.Context, on shelf, files []File) ([]string, error) {
	objects, err := s.backend.List(ctx, on.folder)
	if err != nil {
		return nil, err
	}
	sizes := make(map[string]int64, len(objects))
	for _, object := range objects {
		sizes[object.Key] = object.Size
	}
	unnamed := maps.Clone(sizes)
	for _, file := range files {
		key := on.key(file.Digest)
		if size, ok := sizes[key]; !ok || size != file.Size {
			return nil, fmt.Errorf("the content of %s %q is %w; put it, and commit again", on.noun, file.Path, ErrNotFound)
		}
		delete(unnamed, key)
	}
	return slices.Collect(maps.Keys(unnamed)), nil
}

func (s *Store) open(ctx context.Context, on shelf, digest Digest) (io.ReadCloser, error) {
	if err := s.begin(ctx, on.job.Validate(), ValidateReplica(on.replica), digest.Validate()); err != nil {
		return nil, err
	}
	content, err := s.backend.Open(ctx, on.key(digest))
	if errors.Is(err, ErrNotFound) {
		return nil, fmt.Errorf("%s %s of %s is %w: the job has saved a newer one, or was removed; try again", on.noun, digest, on.replica, ErrNotFound)
	} else if err != nil {
		return nil, err
	}
	return Verify(content, digest), nil
}
