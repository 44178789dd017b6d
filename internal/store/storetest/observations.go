package storetest

import (
	"slices"
	"strings"
	"time"

	"github.com/trainyard-ml/trainyard/internal/observe"
	"github.com/trainyard-ml/trainyard/internal/store"
)

func reportOf(replica string, attempt int, began time.Duration) observe.Report {
	return observe.Report{Format: observe.Format, Replica: replica, Attempt: attempt, Started: epoch.Add(began), At: epoch.Add(began)}
}

func (s scene) reports() []observe.Report {
	s.Helper()
	all, err := s.files.Reports(s.Context(), Job)
	s.ok(err)
	slices.SortFunc(all, func(a, b observe.Report) int { return a.Started.Compare(b.Started) })
	return all
}

func observations(s scene) {
	ctx := s.Context()
	first := reportOf("worker-0", 9, time.Hour)
	s.fails(s.files.PutReport(ctx, Job, first), store.ErrNotFound)
	s.register(Job)
	s.equal(s.reports(), []observe.Report(nil))
	s.ok(s.files.PutReport(ctx, Job, first))
	first.At, first.CPU = first.At.Add(time.Second), &observe.CPU{Limit: 0.5}
	first.Processes = []observe.Process{{PID: 7, Program: "학습.py", Progress: []observe.Point{{Steps: 3}}}}
	s.ok(s.files.PutReport(ctx, Job, first))
	s.equal(s.reports(), []observe.Report{first})

	// A later attempt counts as later even where its node's clock is behind.
	other := reportOf("worker-1", 0, 0)
	later := []observe.Report{reportOf("worker-0", 10, time.Second), reportOf("worker-0", 10, 2*time.Second), reportOf("worker-0", 11, 3*time.Second)}
	for _, report := range slices.Concat(later, []observe.Report{other, first}) {
		s.ok(s.files.PutReport(ctx, Job, report))
	}
	s.equal(s.reports(), append([]observe.Report{other}, later...))
	s.ok(s.files.Remove(ctx, Job))
	s.equal(s.reports(), []observe.Report(nil))
}

func untrustedReports(s scene) {
	s.register(Job)
	for _, spoil := range []func(*observe.Report){
		func(r *observe.Report) { r.Replica = "../worker-1" },
		func(r *observe.Report) { r.Format++ },
		func(r *observe.Report) { r.Attempt = -1 },
		func(r *observe.Report) { r.Started = time.Time{} },
		func(r *observe.Report) { r.Processes = make([]observe.Process, observe.MaxProcesses+1) },
		func(r *observe.Report) { r.Pod = strings.Repeat("x", observe.MaxReportSize) },
	} {
		report := reportOf("worker-0", 0, 0)
		spoil(&report)
		s.fails(s.files.PutReport(s.Context(), Job, report), store.ErrInvalid)
	}
	report := reportOf("worker-0", 0, 0)
	process := func(program, text string) []observe.Process {
		return []observe.Process{{Program: program, Versions: map[string]string{text: text}, Still: &observe.Still{Stack: []observe.Frame{{File: text}}}}}
	}
	report.Processes = process(strings.Repeat("한", observe.MaxText), "a\x1b[2J\n\u202e")
	s.ok(s.files.PutReport(s.Context(), Job, report))
	report.Processes = process(strings.Repeat("한", observe.MaxText/3), "a [2J  ")
	s.equal(s.reports(), []observe.Report{report})
}
