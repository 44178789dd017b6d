package scaling

import (
	"slices"

	"github.com/trainyard-ml/trainyard/internal/diagnose"
)

const (
	// GoodEfficiency is the least at which a size is recommended.
	GoodEfficiency = 0.7
	// worthwhile is how much faster than the smaller sizes it must also be.
	worthwhile = 1.1
)

// The units of throughput.
const (
	Samples = "samples"
	Steps   = "steps"
)

// Size is the trial of one number of workers. Its JSON form is a promise.
type Size struct {
	Workers int `json:"workers"`
	// Measured is nil if there is a Problem.
	Measured *Measurement       `json:"measured"`
	Problem  string             `json:"problem"`
	Findings []diagnose.Finding `json:"findings"`
	// Unknown is narrowed by Compare to what leaves open whether the throughputs add up.
	Unknown []diagnose.Unknown `json:"unknown"`
	// Nodes is how many its workers ran on.
	Nodes int `json:"nodes"`

	// Compare fills in the rest. SpeedUp and Efficiency are nil where the workers did not share one training.
	Throughput float64  `json:"throughput"`
	SpeedUp    *float64 `json:"speedUp"`
	Efficiency *float64 `json:"efficiency"`
	Causes     []Cause  `json:"causes"`
}

// Result is what a test found. Its JSON form is a promise.
type Result struct {
	// Unit is what Throughput counts in a second.
	Unit  string `json:"unit"`
	Sizes []Size `json:"sizes"`
	// Baseline is the number of workers that the others are compared with. It and Recommended are 0 if there is none.
	Baseline    int `json:"baseline"`
	Recommended int `json:"recommended"`
}

// Compare completes sizes that are in rising order. On one machine, cores is how many they all shared; otherwise it is 0.
func Compare(sizes []Size, cores int) Result {
	result := Result{Unit: Samples, Sizes: slices.Clone(sizes)}
	if slices.ContainsFunc(sizes, func(size Size) bool { return size.Measured != nil && size.Measured.SamplesPerSecond == 0 }) {
		result.Unit = Steps
	}
	var base *Size
	var fastest float64
	for i := range result.Sizes {
		size := &result.Sizes[i]
		size.Findings, size.Causes = append([]diagnose.Finding{}, size.Findings...), []Cause{}
		size.Unknown = slices.DeleteFunc(append([]diagnose.Unknown{}, size.Unknown...), func(open diagnose.Unknown) bool {
			return size.Measured == nil || !slices.ContainsFunc(open.IDs, func(id string) bool { return slices.Contains(falseSums, id) })
		})
		if size.Measured == nil {
			continue
		}
		if size.Throughput = size.Measured.SamplesPerSecond; result.Unit == Steps {
			size.Throughput = size.Measured.StepsPerSecond
		}
		if size.Causes = causesAmong(size.Findings, falseSums); len(size.Causes) > 0 {
			continue
		}
		if base == nil {
			base, result.Baseline = size, size.Workers
		}
		size.SpeedUp = new(size.Throughput / base.Throughput)
		size.Efficiency = new(*size.SpeedUp * float64(base.Workers) / float64(size.Workers))
		if *size.Efficiency < GoodEfficiency {
			size.Causes = explain(size, base, cores)
		} else if size.Throughput >= worthwhile*fastest {
			result.Recommended = size.Workers
		}
		fastest = max(fastest, size.Throughput)
	}
	return result
}
