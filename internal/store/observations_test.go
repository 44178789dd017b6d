package store

import (
	"slices"
	"testing"

	"github.com/trainyard-ml/trainyard/internal/observe"
)

func TestAWideJobsLatestReportsAreReadFirst(t *testing.T) {
	want := []string{"master-0/2", "worker-2/2", "worker-10/1", "master-0/1", "worker-2/1"}
	for budget := range len(want) + 1 {
		objects := []Object{{Key: "worker-3/1", Size: observe.MaxReportSize + 1}}
		for _, key := range slices.Sorted(slices.Values(want)) {
			objects = append(objects, Object{Key: key, Size: 1})
		}
		if got := keysOf(worthReading(objects, int64(budget))); !slices.Equal(got, want[:budget]) {
			t.Errorf("a budget of %d reads %v", budget, got)
		}
	}
}
