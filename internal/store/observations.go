package store

import (
	"context"

	"github.com/trainyard-ml/trainyard/internal/observe"
)

// Observations is the part of the store that holds what was seen of replicas.
type Observations interface {
	// PutReport replaces the report of one run of a replica. Only those of its latest runs are kept.
	PutReport(ctx context.Context, job Job, report observe.Report) error
	// Reports returns a job's reports, in no particular order.
	Reports(ctx context.Context, job Job) ([]observe.Report, error)
}
