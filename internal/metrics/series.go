// Package metrics reads the numbers that training scripts print and log. Nothing is parsed while a job
// runs: its log and its outputs are the record, so a later release reads an old job better too.
package metrics

import (
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Unit is what a series' steps count.
type Unit string

// The units. Reports counts the values of a script that does not say where it is.
const (
	Steps   Unit = "step"
	Epochs  Unit = "epoch"
	Reports Unit = "report"
	Seconds Unit = "second"
)

// Point is one value, which may be NaN or infinite. At is in Unix milliseconds, and 0 if it is not known.
type Point struct {
	Step, Value float64
	At          int64
}

// Series is what one replica has reported under one name, in the order of its steps.
type Series struct {
	Name, Replica string
	Unit          Unit
	Points        []Point
}

// IsFinite reports whether a value is neither NaN nor infinite.
func IsFinite(value float64) bool { return value-value == 0 }

// Summary sums a series up. Min and Max are of its finite values, and NaN if it has none.
type Summary struct{ Min, Max, Last float64 }

// Summarize needs at least one point.
func (s Series) Summarize() Summary {
	sum := Summary{Min: math.NaN(), Max: math.NaN(), Last: s.Points[len(s.Points)-1].Value}
	for _, point := range s.Points {
		if value := point.Value; IsFinite(value) && math.IsNaN(sum.Min) {
			sum.Min, sum.Max = value, value
		} else if IsFinite(value) {
			sum.Min, sum.Max = min(sum.Min, value), max(sum.Max, value)
		}
	}
	return sum
}

// Lead keeps the first series of each name.
func Lead(all []Series) []Series {
	seen := map[string]bool{}
	return slices.DeleteFunc(slices.Clone(all), func(series Series) bool {
		defer func() { seen[series.Name] = true }()
		return seen[series.Name]
	})
}

// Names lists the series' names, each once.
func Names(all []Series) (names []string) {
	for _, series := range Lead(all) {
		names = append(names, series.Name)
	}
	return names
}

// Answers reports whether a series' name is the wanted one, perhaps in another case or behind a folder or a step.
func Answers(name, wanted string) bool {
	start := len(name) - len(wanted)
	return start >= 0 && strings.EqualFold(name[start:], wanted) && (start == 0 || name[start-1] == '/' || name[start-1] == '.')
}

// Find returns the series of exactly a name or, if there is none, those that answer to it.
func Find(all []Series, wanted string) []Series {
	if exact := slices.DeleteFunc(slices.Clone(all), func(series Series) bool { return series.Name != wanted }); len(exact) > 0 {
		return exact
	}
	return slices.DeleteFunc(slices.Clone(all), func(series Series) bool { return !Answers(series.Name, wanted) })
}

// AppendNumber writes a value in full, and as Python reads it.
func AppendNumber(text []byte, value float64) []byte {
	if size := math.Abs(value); size == 0 || size >= 1e-6 && size < 1e15 {
		return strconv.AppendFloat(text, value, 'f', -1, 64)
	}
	return strconv.AppendFloat(text, value, 'g', -1, 64)
}

// Format is AppendNumber for one value.
func Format(value float64) string { return string(AppendNumber(nil, value)) }

// Brief writes a value for people.
func Brief(value float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'g', 5, 64), 64)
	if value == math.Trunc(value) {
		rounded = value
	}
	return Format(rounded)
}

// JSONNumber is a value as JSON holds it, which is null if it is not finite.
func JSONNumber(value float64) json.RawMessage {
	if !IsFinite(value) {
		return json.RawMessage("null")
	}
	return AppendNumber(nil, value)
}
