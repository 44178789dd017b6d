package store

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
)

// PutOutput implements Files.
func (s *Store) PutOutput(ctx context.Context, job Job, replica string, blob Blob, content io.ReaderAt) error {
	return s.ReceiveOutput(ctx, job, replica, blob, io.NewSectionReader(content, 0, blob.Size))
}

// ReceiveOutput is PutOutput for content that can be read only once.
func (s *Store) ReceiveOutput(ctx context.Context, job Job, replica string, blob Blob, content io.Reader) error {
	return s.receive(ctx, outputShelf(job, replica), blob, content)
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
	err = s.commit(ctx, outputShelf(job, outputs.Replica), outputs.Attempt, outputs.Files, data)
	if listener := s.committed.Load(); listener != nil && err == nil && outputs.Result != nil {
		(*listener)(job, outputs.Replica)
	}
	return err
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
	return s.open(ctx, outputShelf(job, replica), digest)
}
