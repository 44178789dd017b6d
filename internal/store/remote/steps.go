package remote

import (
	"context"
	"strconv"

	"github.com/trainyard-ml/trainyard/internal/store"
)

// Batches implements store.Steps.
func (c *Client) Batches(ctx context.Context, run store.Job, after int) ([]store.Batch, error) {
	return list[store.Batch](ctx, c, jobRoute(run).below("steps", nil).below(strconv.Itoa(after), nil))
}
