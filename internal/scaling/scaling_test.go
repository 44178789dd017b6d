package scaling

import (
	"encoding/xml"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/trainyard-ml/trainyard/internal/diagnose"
	"github.com/trainyard-ml/trainyard/internal/observe"
)

// trainer starts at some time, takes 2 s for its second step, and then 10 steps of some samples a second for 8 s.
func trainer(start float64, batch int64) observe.Process {
	point := func(after float64, steps int64) observe.Point {
		return observe.Point{At: start + after, Steps: steps, Samples: batch * steps, CPU: after / 2, DataWait: after / 4, Sent: new(1000 * steps)}
	}
	return observe.Process{Started: start - 30, Progress: []observe.Point{point(0, 1), point(2, 2), point(6, 42), point(10, 82)}}
}

func TestMeasure(t *testing.T) {
	report := func(replica string, attempt int, processes ...observe.Process) observe.Report {
		return observe.Report{Replica: replica, Attempt: attempt, Processes: processes}
	}
	ranks := func(ranks, replicas int, samples float64) *Measurement {
		n := float64(ranks)
		return &Measurement{Ranks: ranks, Replicas: replicas, Seconds: 8, SamplesPerSecond: samples, StepsPerSecond: 10 * n, BusyCores: n / 2, DataWait: 0.25, BytesPerStep: 1000}
	}
	for name, test := range map[string]struct {
		reports []observe.Report
		want    *Measurement
	}{
		"no steps":                     {[]observe.Report{report("a", 0, observe.Process{})}, nil},
		"one step":                     {[]observe.Report{report("a", 0, observe.Process{Progress: trainer(100, 8).Progress[:1]})}, nil},
		"no time passes":               {[]observe.Report{report("a", 0, observe.Process{Progress: []observe.Point{{Steps: 1}, {Steps: 2}}})}, nil},
		"start-up and warm-up are out": {[]observe.Report{report("a", 0, trainer(100, 8))}, ranks(1, 1, 80)},
		"clocks need not agree":        {[]observe.Report{report("a", 0, trainer(100, 8), trainer(101, 8)), report("b", 0, trainer(900, 8)), report("ps", 0)}, ranks(3, 2, 240)},
		"only the latest attempt":      {[]observe.Report{report("a", 1, trainer(100, 8)), report("a", 0, trainer(50, 4))}, ranks(1, 1, 80)},
		"programs in turn":             {[]observe.Report{report("a", 0, trainer(100, 4), trainer(200, 8))}, ranks(1, 1, 80)},
		"a rank without samples":       {[]observe.Report{report("a", 0, trainer(100, 8), trainer(100, 0))}, ranks(2, 1, 0)},
	} {
		if diff := cmp.Diff(test.want, Measure(test.reports), cmpopts.EquateApprox(1e-9, 0)); diff != "" {
			t.Errorf("%s: -want +got:\n%s", name, diff)
		}
	}
}

func size(workers int, samples float64, changes ...func(*Size)) Size {
	s := Size{Workers: workers, Nodes: workers, Measured: &Measurement{Ranks: workers, Replicas: workers, SamplesPerSecond: samples, StepsPerSecond: samples / 10, BusyCores: float64(workers)}}
	for _, change := range changes {
		change(&s)
	}
	return s
}

func TestCompare(t *testing.T) {
	finding := func(id string) func(*Size) { return func(s *Size) { s.Findings = []diagnose.Finding{{ID: id}} } }
	sends := func(s *Size) { s.Measured.BytesPerStep = 1 << 20 }
	waits := func(part float64) func(*Size) { return func(s *Size) { s.Measured.DataWait = part } }
	for _, test := range []struct {
		name  string
		sizes []Size
		cores int
		want  string
	}{
		{"it scales", []Size{size(1, 100), size(2, 190), size(4, 300)}, 0, "4 by samples: 1.00x 100%, 1.90x 95%, 3.00x 75%"},
		{"it stops scaling", []Size{size(1, 100), size(2, 190), size(4, 200, sends)}, 0, "2 by samples: 1.00x 100%, 1.90x 95%, 2.00x 50% communication"},
		{"efficient but no faster", []Size{size(4, 100), size(5, 105)}, 0, "4 by samples: 1.00x 100%, 1.05x 84%"},
		{"too few cores", []Size{size(1, 100), size(2, 120, sends), size(4, 110, sends)}, 2, "1 by samples: 1.00x 100%, 1.20x 60% communication, 1.10x 28% too-few-cores"},
		{"repeated work is no speed-up", []Size{size(1, 100), size(2, 200, finding("data-not-sharded"))}, 0, "1 by samples: 1.00x 100%, - - data-not-sharded"},
		{"nothing is shared", []Size{size(2, 200, finding("workers-not-synchronised"))}, 0, "0 by samples: - - workers-not-synchronised"},
		{"throttled", []Size{size(1, 100), size(2, 100, sends, finding("cpu-throttled"))}, 0, "1 by samples: 1.00x 100%, 1.00x 50% cpu-throttled"},
		{"starved", []Size{size(1, 100, waits(0.1)), size(2, 100, sends, waits(0.5))}, 0, "1 by samples: 1.00x 100%, 1.00x 50% waiting-for-data"},
		{"starved no more than before", []Size{size(1, 100, waits(0.8)), size(2, 100, sends, waits(0.4))}, 0, "1 by samples: 1.00x 100%, 1.00x 50% communication"},
		{"one node", []Size{size(1, 100), size(2, 100, func(s *Size) { s.Nodes = 1 })}, 0, "1 by samples: 1.00x 100%, 1.00x 50% shared-nodes"},
		{"one trains", []Size{size(1, 100), size(2, 100, func(s *Size) { s.Measured.Replicas = 1 })}, 0, "1 by samples: 1.00x 100%, 1.00x 50% idle-workers"},
		{"no signal", []Size{size(1, 100), size(2, 100)}, 0, "1 by samples: 1.00x 100%, 1.00x 50% unknown"},
		{"steps for all if one lacks samples", []Size{size(1, 100), size(2, 180, func(s *Size) { s.Measured.SamplesPerSecond = 0 })}, 0, "2 by steps: 1.00x 100%, 1.80x 90%"},
		{"a size did not run", []Size{size(2, 100), size(4, 200), {Workers: 8, Problem: "no room"}}, 0, "4 by samples: 1.00x 100%, 2.00x 100%, - -"},
	} {
		result := Compare(test.sizes, test.cores)
		var rows []string
		for i, row := range result.Table()[1:] {
			words := row[2:4]
			for _, cause := range result.Sizes[i].Causes {
				words = append(words, cause.ID)
			}
			rows = append(rows, strings.Join(words, " "))
		}
		if got := fmt.Sprintf("%d by %s: %s", result.Recommended, result.Unit, strings.Join(rows, ", ")); got != test.want {
			t.Errorf("%s: got %q, want %q", test.name, got, test.want)
		}
	}
}

func TestPlots(t *testing.T) {
	result := Compare([]Size{size(1, 100), size(4, 200)}, 0)
	if want := "      4 " + strings.Repeat("█", 24) + strings.Repeat("·", 24) + " 2.00x\n"; !strings.HasSuffix(result.Bars(), want) {
		t.Errorf("got:\n%s", result.Bars())
	}
	var svg struct {
		Line struct {
			Points string `xml:"points,attr"`
		} `xml:"polyline"`
	}
	if err := xml.Unmarshal([]byte(result.SVG()), &svg); err != nil || svg.Line.Points != "200.0,267.5 590.0,195.0" {
		t.Errorf("got %v in:\n%s", err, result.SVG())
	}
}

func TestADoubtAboutTheSumIsPassedOn(t *testing.T) {
	doubted := size(2, 200, func(s *Size) {
		s.Unknown = []diagnose.Unknown{{IDs: []string{"gpu-idle"}, Reason: "a slice"}, {IDs: []string{"data-not-sharded"}, Reason: "too few steps"}}
	})
	if advice := Compare([]Size{size(1, 100), doubted}, 0).Advice(); !strings.Contains(advice, "too few steps") || strings.Contains(advice, "a slice") {
		t.Errorf("got:\n%s", advice)
	}
}
