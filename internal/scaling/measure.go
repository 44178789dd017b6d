// Package scaling works out how well a script uses more workers, from what was
// observed of short runs. It is all arithmetic; see docs/scaling.md.
package scaling

import (
	"cmp"
	"maps"
	"slices"

	"github.com/trainyard-ml/trainyard/internal/observe"
)

// warmUp is the part of a process's time since its first step that does not count.
const warmUp = 0.2

// Measurement is the steady training of one job. Its JSON form is a promise.
type Measurement struct {
	// Ranks is how many processes trained, and Replicas in how many replicas.
	Ranks    int `json:"ranks"`
	Replicas int `json:"replicas"`
	// Seconds is the shortest time for which one of them was measured.
	Seconds float64 `json:"seconds"`
	// These are summed over the ranks. SamplesPerSecond is 0 if a rank's samples could not be counted.
	SamplesPerSecond float64 `json:"samplesPerSecond"`
	StepsPerSecond   float64 `json:"stepsPerSecond"`
	BusyCores        float64 `json:"busyCores"`
	// DataWait is the largest part of its time that a rank waited for batches.
	DataWait float64 `json:"dataWait"`
	// BytesPerStep is the most that a rank sent over TCP in a step, or 0 if that is not known.
	BytesPerStep float64 `json:"bytesPerStep"`
}

// StepSeconds is how long a rank's step took.
func (m Measurement) StepSeconds() float64 { return float64(m.Ranks) / m.StepsPerSecond }

// Measure reads a job's reports. It returns nil until a process has been seen at two of its steps.
func Measure(reports []observe.Report) *Measurement {
	var m Measurement
	countsSamples := true
	for _, report := range latestRuns(reports) {
		before := m.Ranks
		for _, process := range trainers(report.Processes) {
			from, to := steady(process.Progress)
			seconds, steps := to.At-from.At, float64(to.Steps-from.Steps)
			if seconds <= 0 || steps <= 0 {
				continue
			}
			if m.Ranks++; m.Ranks == 1 || seconds < m.Seconds {
				m.Seconds = seconds
			}
			countsSamples = countsSamples && to.Samples > from.Samples
			m.SamplesPerSecond += float64(to.Samples-from.Samples) / seconds
			m.StepsPerSecond += steps / seconds
			m.BusyCores += (to.CPU - from.CPU) / seconds
			m.DataWait = max(m.DataWait, (to.DataWait-from.DataWait)/seconds)
			if from.Sent != nil && to.Sent != nil {
				m.BytesPerStep = max(m.BytesPerStep, float64(*to.Sent-*from.Sent)/steps)
			}
		}
		if m.Ranks > before {
			m.Replicas++
		}
	}
	if m.Ranks == 0 {
		return nil
	}
	if !countsSamples {
		m.SamplesPerSecond = 0
	}
	return &m
}

func latestRuns(reports []observe.Report) []observe.Report {
	latest := map[string]observe.Report{}
	for _, report := range reports {
		if known, seen := latest[report.Replica]; !seen || cmp.Or(cmp.Compare(report.Attempt, known.Attempt), report.Started.Compare(known.Started)) > 0 {
			latest[report.Replica] = report
		}
	}
	return slices.SortedFunc(maps.Values(latest), func(a, b observe.Report) int { return cmp.Compare(a.Replica, b.Replica) })
}

// trainers leaves out a replica's programs that had finished before its last one began, as their rates do not add up.
func trainers(processes []observe.Process) []observe.Process {
	processes = slices.DeleteFunc(slices.Clone(processes), func(p observe.Process) bool { return p.Launcher || len(p.Progress) < 2 })
	var lastStart float64
	for _, process := range processes {
		lastStart = max(lastStart, process.Started)
	}
	return slices.DeleteFunc(processes, func(p observe.Process) bool { return p.Progress[len(p.Progress)-1].At < lastStart })
}

// steady returns the first point after the warm-up, and the last. There are at least two.
func steady(points []observe.Point) (from, to observe.Point) {
	to = points[len(points)-1]
	warm := points[0].At + warmUp*(to.At-points[0].At)
	for _, from = range points[:len(points)-1] {
		if from.At >= warm {
			break
		}
	}
	return from, to
}
