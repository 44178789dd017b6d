// Package journal keeps a run's steps in the file store, as batches of changed records.
package journal

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/trainyard-ml/trainyard/internal/pipeline"
	"github.com/trainyard-ml/trainyard/internal/store"
)

// fewestBetweenWholes is how many batches may pile up in a small run. A large one lets a quarter
// of its number of steps do so, which keeps the bytes written in proportion to the steps.
const fewestBetweenWholes = 64

// Journal is a run's steps, as far as they have been read or changed.
type Journal struct {
	Run   store.Job
	Steps pipeline.Steps

	last, piled int
	unsaved     map[string]bool
}

// New returns a journal that has yet to be read.
func New(run store.Job) *Journal {
	return &Journal{Run: run, Steps: pipeline.Steps{}, unsaved: map[string]bool{}}
}

// Read returns all of a run's steps.
func Read(ctx context.Context, files store.Steps, run store.Job) (pipeline.Steps, error) {
	j := New(run)
	_, err := j.Refresh(ctx, files)
	return j.Steps, err
}

// Refresh reads what has been stored since the last time, and returns those records in order.
func (j *Journal) Refresh(ctx context.Context, files store.Steps) (read []pipeline.Step, _ error) {
	for {
		batches, err := files.Batches(ctx, j.Run, j.last)
		if errors.Is(err, store.ErrNotFound) || err == nil && len(batches) == 0 {
			return read, nil
		} else if err != nil {
			return read, err
		}
		for _, batch := range batches {
			var steps []pipeline.Step
			if err := pipeline.Unmarshal(batch.Steps, &steps); err != nil {
				return read, fmt.Errorf("the records of the steps of %s are damaged (%w); restore the file store from a backup, or run the pipeline again", j.Run.Name, err)
			}
			for _, step := range steps {
				j.Steps[step.Name] = step
			}
			read, j.last, j.piled = append(read, steps...), batch.Number, j.piled+1
		}
	}
}

// Put changes records, which the next Save stores.
func (j *Journal) Put(steps ...pipeline.Step) {
	for _, step := range steps {
		j.Steps[step.Name], j.unsaved[step.Name] = step, true
	}
}

// Save stores the changed records, all or none.
func (j *Journal) Save(ctx context.Context, files *store.Store) error {
	if len(j.unsaved) == 0 {
		return nil
	}
	names := slices.Collect(maps.Keys(j.unsaved))
	whole := j.piled > max(fewestBetweenWholes, len(j.Steps)/4) || j.piled > 1 && j.Steps[""].State.Final()
	if whole {
		names = slices.Collect(maps.Keys(j.Steps))
	}
	steps := make([]pipeline.Step, len(names))
	for i, name := range names {
		steps[i] = j.Steps[name]
	}
	slices.SortFunc(steps, func(a, b pipeline.Step) int { return a.Order - b.Order })
	data, err := json.Marshal(steps)
	if err == nil {
		err = files.AppendBatch(ctx, j.Run, store.Batch{Number: j.last + 1, Steps: data}, whole)
	}
	if err != nil {
		return err
	}
	if j.last, j.piled = j.last+1, j.piled+1; whole {
		j.piled = 1
	}
	clear(j.unsaved)
	return nil
}
