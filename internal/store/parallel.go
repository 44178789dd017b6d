package store

import (
	"context"

	"golang.org/x/sync/errgroup"
)

// parallelReads hides a bucket's latency from a namespace with thousands of jobs.
const parallelReads = 16

// InParallel works on count items, limit at a time. It starts none after a failure or the end of ctx, and returns the first failure.
func InParallel(ctx context.Context, limit, count int, work func(ctx context.Context, i int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(limit)
	for i := range count {
		group.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return work(ctx, i)
		})
	}
	return group.Wait()
}

// mapInParallel returns the result for each item, or the first failure.
func mapInParallel[In, Out any](items []In, read func(In) (Out, error)) ([]Out, error) {
	results := make([]Out, len(items))
	err := InParallel(context.Background(), parallelReads, len(items), func(_ context.Context, i int) (err error) {
		results[i], err = read(items[i])
		return err
	})
	if err != nil {
		return nil, err
	}
	return results, nil
}
