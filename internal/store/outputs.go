package store

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
)

// PutOutput implements Files.
func (s *Store) PutOutput(ctx context.Context, job Job, replica string, blob Blob, content io.ReaderAt) error {
	return s.ReceiveOutput(ctx, job, replica, blob, io.NewSectionReader(content, 0, blob.Size))
}

// ReceiveOutput is PutOutput for content that can be read only once.
func (s *Store) ReceiveOutput(ctx context.Context, job Job, replica string, blob Blob, content io.Reader) error {
	if err := s.begin(ctx, job.Validate(), ValidateReplica(replica), blob.Validate()); err != nil {
		return err
	}
	key := job.contentKey(replica, blob.Digest)
	return s.whileRegistered(ctx, job, key, func() error { return s.putBlob(ctx, key, blob, content) })
}

// CommitOutputs implements Files. Content that is not stored gives ErrNotFound,
// and an attempt before the stored one ErrSuperseded.
func (s *Store) CommitOutputs(ctx context.Context, job Job, outputs Outputs) error {
	if err := s.begin(ctx, job.Validate(), outputs.Validate()); err != nil {
		return err
	}
	data, err := json.Marshal(outputs)
	if err != nil {
		return err
	}
	if len(data) > MaxOutputsSize {
		return fmt.Errorf("%w: the list of outputs takes more than %d MiB; keep fewer files, or shorten their paths", ErrInvalid, MaxOutputsSize>>20)
	}
	key := job.outputsKey(outputs.Replica)
	defer s.replicas.lock(key)()
	return s.whileRegistered(ctx, job, key, func() error {
		var stored Outputs
		if err := s.readJSON(ctx, key, MaxOutputsSize, &stored); err != nil && !errors.Is(err, ErrNotFound) {
			return err
		}
		if stored.Attempt > outputs.Attempt {
			return fmt.Errorf("%w: %s is at attempt %d, so those of attempt %d are dropped", ErrSuperseded, outputs.Replica, stored.Attempt, outputs.Attempt)
		}
		unnamed, err := s.unnamedContent(ctx, job, outputs)
		if err != nil {
			return err
		}
		if err := s.putBytes(ctx, key, data); err != nil {
			return err
		}
		return s.backend.Delete(ctx, unnamed...)
	})
}

// unnamedContent returns the keys that outputs have no use for, and fails if they lack one.
func (s *Store) unnamedContent(ctx context.Context, job Job, outputs Outputs) ([]string, error) {
	objects, err := s.backend.List(ctx, job.contentFolder(outputs.Replica))
	if err != nil {
		return nil, err
	}
	sizes := make(map[string]int64, len(objects))
	for _, object := range objects {
		sizes[object.Key] = object.Size
	}
	unnamed := maps.Clone(sizes)
	for _, file := range outputs.Files {
		key := job.contentKey(outputs.Replica, file.Digest)
		if size, ok := sizes[key]; !ok || size != file.Size {
			return nil, fmt.Errorf("the content of output %q is %w; put it, and commit again", file.Path, ErrNotFound)
		}
		delete(unnamed, key)
	}
	return slices.Collect(maps.Keys(unnamed)), nil
}

// Outputs implements Files. A replica that has saved nothing is left out.
func (s *Store) Outputs(ctx context.Context, job Job, replica string) ([]Outputs, error) {
	var all []Outputs
	err := s.EachOutputs(ctx, job, replica, func(outputs Outputs) error {
		all = append(all, outputs)
		return nil
	})
	return all, err
}

// EachOutputs is Outputs with one replica's in memory at a time.
func (s *Store) EachOutputs(ctx context.Context, job Job, replica string, visit func(Outputs) error) error {
	if err := s.begin(ctx, job.Validate(), ValidateReplica(cmp.Or(replica, "any"))); err != nil {
		return err
	}
	keys := []string{job.outputsKey(replica)}
	if replica == "" {
		objects, err := s.backend.List(ctx, job.outputsFolder())
		if err != nil {
			return err
		}
		keys = keysOf(objects)
		slices.Sort(keys)
	}
	for _, key := range keys {
		var outputs Outputs
		if err := s.readJSON(ctx, key, MaxOutputsSize, &outputs); errors.Is(err, ErrNotFound) {
			continue
		} else if err != nil {
			return err
		}
		if err := visit(outputs); err != nil {
			return err
		}
	}
	return nil
}

// OpenOutput implements Files.
func (s *Store) OpenOutput(ctx context.Context, job Job, replica string, digest Digest) (io.ReadCloser, error) {
	if err := s.begin(ctx, job.Validate(), ValidateReplica(replica), digest.Validate()); err != nil {
		return nil, err
	}
	content, err := s.backend.Open(ctx, job.contentKey(replica, digest))
	if errors.Is(err, ErrNotFound) {
		return nil, fmt.Errorf("output %s of %s is %w: the job has saved a newer one, or was removed; try again", digest, replica, ErrNotFound)
	} else if err != nil {
		return nil, err
	}
	return Verify(content, digest), nil
}
