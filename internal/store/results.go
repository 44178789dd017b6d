package store

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"time"
)

// Result is what a pipeline's step gave, for later steps that are the same.
type Result struct {
	Run      Job             `json:"run"`
	StoredAt time.Time       `json:"storedAt"`
	Outputs  json.RawMessage `json:"outputs"`
}

// Validate refuses a result that names no run.
func (r Result) Validate() error { return r.Run.Validate() }

// Remember keeps a result under a key, until its run is removed or another takes its place.
func (s *Store) Remember(ctx context.Context, key string, result Result) error {
	data, err := json.Marshal(result)
	if err := s.begin(ctx, err, result.Validate(), validateName("cache key", key, 64)); err != nil {
		return err
	}
	// The run's own folder says which results go with it.
	mark := path.Join(result.Run.resultsFolder(), key)
	if err := s.whileRegistered(ctx, result.Run, mark, func() error { return s.putBytes(ctx, mark, nil) }); err != nil {
		return err
	}
	return s.putBytes(ctx, resultKey(result.Run.Namespace, key), data)
}

// Recall returns the result under a key, or ErrNotFound.
func (s *Store) Recall(ctx context.Context, namespace, key string) (Result, error) {
	var result Result
	if err := s.begin(ctx, ValidateNamespace(namespace), validateName("cache key", key, 64)); err != nil {
		return result, err
	}
	if err := s.readJSON(ctx, resultKey(namespace, key), MaxOutputsSize, &result); err != nil {
		return result, err
	}
	return result, s.requireRecord(ctx, result.Run)
}

// forgetResults removes those that are still a run's.
func (s *Store) forgetResults(ctx context.Context, run Job) error {
	marks, err := s.backend.List(ctx, run.resultsFolder())
	if err != nil {
		return err
	}
	_, err = mapInParallel(marks, func(mark Object) (struct{}, error) {
		var result Result
		key := resultKey(run.Namespace, path.Base(mark.Key))
		if s.readJSON(ctx, key, MaxOutputsSize, &result) == nil && result.Run != run {
			return struct{}{}, nil
		}
		return struct{}{}, s.backend.Delete(ctx, key)
	})
	return err
}

// Linker is a Backend that can give a key the bytes of another without reading them.
type Linker interface {
	// Link gives ErrNotFound if the source is absent.
	Link(ctx context.Context, from, to string) error
}

// Share gives one job's replica the outputs of another's, so that either can be removed.
// It gives ErrNotFound if any of them is gone, or is not of its size.
func (s *Store) Share(ctx context.Context, from Job, holder string, to Job, outputs Outputs) error {
	sets, err := s.Outputs(ctx, from, holder)
	if err != nil || len(sets) == 0 {
		return cmp.Or(err, fmt.Errorf("the outputs of %s are %w", holder, ErrNotFound))
	}
	outputs.Files = sets[0].Files
	source := outputShelf(from, holder)
	if _, err := s.unnamedContent(ctx, source, outputs.Files); err != nil {
		return err
	}
	return s.commitLinks(ctx, source.key, to, outputs)
}

// commitLinks commits outputs whose content is elsewhere in the store.
func (s *Store) commitLinks(ctx context.Context, keyOf func(Digest) string, to Job, outputs Outputs) error {
	if err := cmp.Or(to.Validate(), outputs.Validate(), s.requireRecord(ctx, to)); err != nil {
		return err
	}
	_, err := mapInParallel(outputs.Files, func(file File) (struct{}, error) {
		return struct{}{}, s.link(ctx, keyOf(file.Digest), outputShelf(to, outputs.Replica).key(file.Digest), file.Blob)
	})
	if err != nil {
		return err
	}
	return s.CommitOutputs(ctx, to, outputs)
}

func (s *Store) link(ctx context.Context, from, to string, blob Blob) error {
	if linker, can := s.backend.(Linker); can {
		if err := linker.Link(ctx, from, to); err == nil || errors.Is(err, ErrNotFound) {
			return err
		}
	}
	content, err := s.backend.Open(ctx, from) // not every file system has links
	if err != nil {
		return err
	}
	defer content.Close()
	return s.putBlob(ctx, to, blob, content)
}
