package store

import (
	"context"

	"golang.org/x/sync/errgroup"
)

// parallelReads hides a bucket's latency from a namespace with thousands of jobs.
const parallelReads = 16

// mapInParallel returns the result for each item, or the first failure.
func mapInParallel[In, Out any](items []In, read func(In) (Out, error)) ([]Out, error) {
	results := make([]Out, len(items))
	group, failed := errgroup.WithContext(context.Background())
	group.SetLimit(parallelReads)
	for i := 0; i < len(items) && failed.Err() == nil; i++ {
		group.Go(func() (err error) {
			results[i], err = read(items[i])
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return results, nil
}
