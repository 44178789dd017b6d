package store

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/trainyard-ml/trainyard/internal/observe"
)

const (
	// KeptRuns is how many runs of a replica keep their reports.
	KeptRuns = 3
	// MaxReportsSize is the most bytes of a job's reports that are read.
	MaxReportsSize = 32 << 20
)

// Observations is the part of the store that holds what was seen of replicas.
// An installation from before it gives ErrUnsupported.
type Observations interface {
	// PutReport replaces the report of one run of a replica. Only those of its latest runs are kept.
	PutReport(ctx context.Context, job Job, report observe.Report) error
	// Reports returns a job's reports, in no particular order. Their text is safe to print.
	// Beyond MaxReportsSize it leaves out earlier runs, and then the replicas with the highest numbers.
	Reports(ctx context.Context, job Job) ([]observe.Report, error)
}

// storedReport is a report as it is checked on its way in and out.
type storedReport struct{ observe.Report }

func (r storedReport) Validate() error {
	if err := r.Check(); err != nil {
		return fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	return ValidateReplica(r.Replica)
}

// PutReport implements Observations.
func (s *Store) PutReport(ctx context.Context, job Job, report observe.Report) error {
	if err := s.begin(ctx, job.Validate(), storedReport{report}.Validate()); err != nil {
		return err
	}
	data, err := json.Marshal(report)
	if err != nil || len(data) > observe.MaxReportSize {
		return fmt.Errorf("%w: a report must be JSON of at most %d KiB; leave some of it out", ErrInvalid, observe.MaxReportSize>>10)
	}
	key := job.reportKey(report)
	defer s.replicas.lock(path.Dir(key))()
	return s.whileRegistered(ctx, job, key, func() error {
		if err := s.putBytes(ctx, key, data); err != nil {
			return err
		}
		runs, err := s.backend.List(ctx, path.Dir(key))
		if err != nil || len(runs) <= KeptRuns {
			return err
		}
		keys := slices.Sorted(slices.Values(keysOf(runs)))
		return s.backend.Delete(ctx, keys[:len(keys)-KeptRuns]...)
	})
}

// Reports implements Observations.
func (s *Store) Reports(ctx context.Context, job Job) ([]observe.Report, error) {
	if err := s.begin(ctx, job.Validate()); err != nil {
		return nil, err
	}
	objects, err := s.backend.List(ctx, job.reportsFolder())
	if err != nil {
		return nil, err
	}
	reports, err := mapInParallel(worthReading(objects, MaxReportsSize), func(object Object) (observe.Report, error) {
		data, err := s.read(ctx, object.Key, observe.MaxReportSize)
		if err != nil && !errors.Is(err, ErrNotFound) {
			return observe.Report{}, err
		}
		// One that has gone since it was listed, or is damaged, must not hide the others.
		var stored storedReport
		if json.Unmarshal(data, &stored) != nil || stored.Validate() != nil {
			return observe.Report{}, nil
		}
		stored.Clean()
		return stored.Report, nil
	})
	return slices.DeleteFunc(reports, func(report observe.Report) bool { return report.Replica == "" }), err
}

// worthReading picks the reports that fit a budget: every replica's latest run before any earlier one.
func worthReading(objects []Object, budget int64) []Object {
	objects = slices.DeleteFunc(objects, func(object Object) bool { return object.Size > observe.MaxReportSize })
	slices.SortFunc(objects, func(a, b Object) int { return cmp.Compare(b.Key, a.Key) })
	laterRuns, seen := map[string]int{}, map[string]int{}
	for _, object := range objects {
		laterRuns[object.Key] = seen[path.Dir(object.Key)]
		seen[path.Dir(object.Key)]++
	}
	slices.SortFunc(objects, func(a, b Object) int { // by length, so that worker-2 comes before worker-10
		return cmp.Or(cmp.Compare(laterRuns[a.Key], laterRuns[b.Key]), cmp.Compare(len(a.Key), len(b.Key)), cmp.Compare(a.Key, b.Key))
	})
	for i, object := range objects {
		if budget -= object.Size; budget < 0 {
			return objects[:i]
		}
	}
	return objects
}
