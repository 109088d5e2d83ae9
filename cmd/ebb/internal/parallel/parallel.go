// Package parallel spreads independent runs over the cores.
package parallel

import (
	"context"
	"runtime"

	"golang.org/x/sync/errgroup"
)

// Map computes job(0) to job(n−1) on every core, and returns the results in
// that order. The first error cancels the rest.
func Map[T any](ctx context.Context, n int, job func(ctx context.Context, i int) (T, error)) ([]T, error) {
	results := make([]T, n)
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i := 0; i < n && groupCtx.Err() == nil; i++ {
		group.Go(func() (err error) {
			results[i], err = job(groupCtx, i)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return results, nil
}
