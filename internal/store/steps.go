package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
)

const (
	// MaxBatchSize is the most bytes in one batch of a run's steps.
	MaxBatchSize = 128 << 20
	// batchesAtOnce bounds one answer, with MaxBatchSize more for its last batch.
	batchesAtOnce = 8 << 20
	// listTries is how often a reader starts again when batches are replaced under it.
	listTries = 5
)

// Batch is the records of some of a pipeline run's steps. Those of a later batch replace them.
type Batch struct {
	Number int             `json:"number"`
	Steps  json.RawMessage `json:"steps"`
}

// Steps is the part of Files that tells how a pipeline run stands.
type Steps interface {
	// Batches returns, in order, some of those after a number, and none only if there are no more.
	Batches(ctx context.Context, run Job, after int) ([]Batch, error)
}

// AppendBatch stores a run's next batch. A whole one holds all its steps, and so frees those before it.
func (s *Store) AppendBatch(ctx context.Context, run Job, batch Batch, whole bool) error {
	if err := s.begin(ctx, run.Validate()); err != nil {
		return err
	}
	if len(batch.Steps) > MaxBatchSize {
		return fmt.Errorf("%w: the steps' records take more than %d MiB; pass large values as artifacts", ErrInvalid, MaxBatchSize>>20)
	}
	key := run.batchKey(batch.Number)
	if err := s.whileRegistered(ctx, run, key, func() error { return s.putBytes(ctx, key, batch.Steps) }); err != nil || !whole {
		return err
	}
	if objects, err := s.backend.List(ctx, run.batchesFolder()); err == nil {
		_ = s.backend.Delete(ctx, slices.DeleteFunc(keysOf(objects), func(other string) bool { return other >= key })...) // or the next whole one does
	}
	return nil
}

// Batches implements Steps.
func (s *Store) Batches(ctx context.Context, run Job, after int) (batches []Batch, err error) {
	if err := s.begin(ctx, run.Validate()); err != nil {
		return nil, err
	}
	for range listTries {
		if batches, err = s.batches(ctx, run, after); !errors.Is(err, ErrNotFound) {
			break
		}
	}
	return batches, err
}

func (s *Store) batches(ctx context.Context, run Job, after int) ([]Batch, error) {
	objects, err := s.backend.List(ctx, run.batchesFolder())
	if err != nil {
		return nil, err
	}
	slices.SortFunc(objects, func(a, b Object) int { return strings.Compare(a.Key, b.Key) })
	var numbers []int
	var size int64
	for _, object := range objects {
		number, err := strconv.Atoi(strings.TrimSuffix(path.Base(object.Key), ".json"))
		if err != nil || number <= after || size > batchesAtOnce {
			continue
		}
		// A listing may miss a batch that was stored while it ran, and have the next.
		if last := len(numbers) - 1; last >= 0 && number != numbers[last]+1 {
			break
		}
		numbers, size = append(numbers, number), size+object.Size
	}
	if len(numbers) > 0 && numbers[0] != after+1 {
		if missed, err := s.has(ctx, run.batchKey(after+1)); err != nil {
			return nil, err
		} else if missed {
			numbers = []int{after + 1}
		}
	}
	return mapInParallel(numbers, func(number int) (Batch, error) {
		data, err := s.read(ctx, run.batchKey(number), MaxBatchSize)
		if err == nil && !json.Valid(data) {
			err = damaged(run.batchKey(number), errors.New("it is not JSON"))
		}
		return Batch{Number: number, Steps: data}, err
	})
}

// Replicas lists those that have committed outputs and whose names start with a prefix.
func (s *Store) Replicas(ctx context.Context, job Job, prefix string) (replicas []string, err error) {
	if err := s.begin(ctx, job.Validate()); err != nil {
		return nil, err
	}
	objects, err := s.backend.List(ctx, job.outputsFolder())
	for _, object := range objects {
		if name := strings.TrimSuffix(path.Base(object.Key), ".json"); strings.HasPrefix(name, prefix) {
			replicas = append(replicas, name)
		}
	}
	return replicas, err
}

// OnCommit has a function called whenever this process has stored a step's result. It replaces the one before.
func (s *Store) OnCommit(listener func(job Job, replica string)) { s.committed.Store(&listener) }
