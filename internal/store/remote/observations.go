package remote

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/trainyard-ml/trainyard/internal/observe"
	"github.com/trainyard-ml/trainyard/internal/store"
)

const toKeepReports = "to keep what is observed of jobs"

// PutReport implements store.Observations.
func (c *Client) PutReport(ctx context.Context, job store.Job, report observe.Report) error {
	to := jobRoute(job).below("observations", nil).below(report.Replica, store.ValidateReplica(report.Replica))
	return explainOldServer(c.call(ctx, http.MethodPut, to, report, nil), toKeepReports)
}

// Reports implements store.Observations.
func (c *Client) Reports(ctx context.Context, job store.Job) ([]observe.Report, error) {
	reports, err := list[observe.Report](ctx, c, jobRoute(job).below("observations", nil))
	return reports, explainOldServer(err, toKeepReports)
}

func explainOldServer(err error, purpose string) error {
	if errors.Is(err, store.ErrInvalid) && strings.Contains(err.Error(), NoRoute) {
		return fmt.Errorf("%w %s; ask the cluster's administrator to run trainyard install with this release", store.ErrUnsupported, purpose)
	}
	return err
}
