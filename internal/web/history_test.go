package web

import (
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trainyard-ml/trainyard/internal/observe"
	"github.com/trainyard-ml/trainyard/internal/store"
	"github.com/trainyard-ml/trainyard/internal/workload"
)

func TestAttemptsArePutTogether(t *testing.T) {
	log := func(attempt int, replica string, created int64) listedLog {
		return listedLog{Log: store.Log{Attempt: attempt, Replica: replica, PodCreated: created}}
	}
	reports := []observe.Report{{Attempt: 0, At: time.Unix(15, 0)}}
	setbacks := setbacksIn([]event{{Message: "PyTorchJob t is restarting (attempt 1): it crashed."}})
	for _, c := range []struct {
		logs    []listedLog
		summary workload.Summary
		want    string
	}{
		{
			[]listedLog{log(2, "master-0", 30), log(0, "worker-0", 11), log(0, "master-0", 10), log(1, "master-0", 20)}, workload.Summary{Attempt: 2, State: workload.Running},
			"0 Failed 10-15 it crashed; 1 Ended 20-20; 2 Running 30-0",
		},
		{
			[]listedLog{log(0, "bcdfg", 10), log(0, "hjklm", 20)}, workload.Summary{Kind: "Job", Attempt: 1, State: workload.Succeeded, FinishedAt: new(metav1.Unix(25, 0))},
			"0 Failed 10-10 it crashed; 1 Succeeded 20-25",
		},
		{[]listedLog{log(0, "master-0", 10)}, workload.Summary{State: workload.Suspended}, "0 Suspended 10-15"},
		{nil, workload.Summary{State: workload.Queued}, ""},
	} {
		var got []string
		for _, a := range attemptsOf(c.logs, reports, c.summary, setbacks) {
			got = append(got, strings.TrimSpace(fmt.Sprintf("%d %s %d-%d %s", a.Number, a.State, a.StartedAt.Unix(), max(a.EndedAt.Unix(), 0), a.Message)))
		}
		if strings.Join(got, "; ") != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}
