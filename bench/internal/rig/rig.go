// Package rig holds what the benchmarks share: giving up at an error, medians, a scratch home, and what a process uses.
package rig

import (
	"slices"
	"time"
)

// Check ends the benchmark at an error, by a panic so that what it started is stopped.
func Check(err error) {
	if err != nil {
		panic(err)
	}
}

// Must is Check for a call with a result.
func Must[T any](result T, err error) T {
	Check(err)
	return result
}

// Time says how long some work takes.
func Time(work func()) time.Duration {
	began := time.Now()
	work()
	return time.Since(began)
}

// Median returns the middle one of some values, or the mean of the two.
func Median[T float64 | time.Duration](values []T) T {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// Repeat takes a measure several times, and returns its median.
func Repeat[T float64 | time.Duration](rounds int, measure func() T) T {
	values := make([]T, rounds)
	for i := range values {
		values[i] = measure()
	}
	return Median(values)
}
