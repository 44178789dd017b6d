package tune

import (
	"encoding/csv"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/util/validation/field"

	katibv1 "github.com/trainyard-ml/trainyard/api/katib/v1beta1"
)

const longestName = 63

var (
	// A counted repetition of all letters would take every command milliseconds to compile.
	parameterName = regexp.MustCompile(`^[\pL_][\pL\d_.-]*$`)
	// missedRange matches how other tools write one, which would be a list of odd texts here.
	missedRange = regexp.MustCompile(`^(int|log):|^[-+.\de]*\d\.\.[-+.\de]+$|^(\[[^\]]*|\([^)]*|\w+\([^)]*),`)
)

// ParseParameter reads NAME=LOW:HIGH, with int: or log: before and :STEP behind, or NAME=A,B,C. A value in a list may be in double quotes.
func ParseParameter(text string) (katibv1.Parameter, error) {
	name, values, given := strings.Cut(text, "=")
	p := katibv1.Parameter{Name: name, ParameterType: "double"}
	if !given || values == "" || !parameterName.MatchString(name) || utf8.RuneCountInString(name) > longestName || !utf8.ValidString(text) {
		return p, errors.New("write NAME=LOW:HIGH, NAME=int:LOW:HIGH, NAME=log:LOW:HIGH or NAME=A,B,C, with the name of the script's flag and no dashes before it")
	}
	parts, space := strings.Split(values, ":"), &p.FeasibleSpace
	_, startsWithNumber := Number(parts[0])
	if len(parts) > 1 && !strings.ContainsAny(values, `,"`) && (startsWithNumber || len(parts) > 2 && !strings.Contains(values, "/") || parts[0] == "int" || parts[0] == "log") {
		for ; len(parts) > 0 && (parts[0] == "int" || parts[0] == "log"); parts = parts[1:] {
			if parts[0] == "int" {
				p.ParameterType = "int"
			} else {
				space.Distribution = "logUniform"
			}
		}
		if _, numeric := Number(append(parts, "")[0]); len(parts) < 2 || len(parts) > 3 || !numeric {
			return p, errors.New(`a range is LOW:HIGH, int:LOW:HIGH or log:LOW:HIGH, perhaps with :STEP; put any other value with colons in double quotes`)
		}
		space.Min, space.Max, space.Step = parts[0], parts[1], append(parts, "")[2]
	} else {
		reader := csv.NewReader(strings.NewReader(values))
		reader.TrimLeadingSpace, reader.LazyQuotes = true, true
		rows, err := reader.ReadAll()
		if err != nil || len(rows) != 1 || slices.Contains(rows[0], "") && !strings.Contains(values, `""`) {
			return p, errors.New(`a list is one line of values between commas; write "" for an empty one, and put one with a comma in double quotes`)
		}
		if missedRange.MatchString(values) {
			return p, errors.New(`write a range as LOW:HIGH, int:LOW:HIGH or log:LOW:HIGH, and a list as A,B,C; put values that only look like a range in double quotes`)
		}
		if space.List, p.ParameterType = rows[0], "discrete"; slices.ContainsFunc(space.List, func(value string) bool { _, numeric := Number(value); return !numeric }) {
			p.ParameterType = "categorical"
		}
	}
	if _, err := readDimension(p, field.NewPath("")); err != nil {
		return p, fmt.Errorf("%v: %s", err.BadValue, strings.Replace(err.Detail, "make the type double", "leave out int:", 1))
	}
	return p, nil
}

// Combinations counts those of parameters that ParseParameter has read, which may be infinite.
func Combinations(parameters []katibv1.Parameter) float64 {
	var all space
	for _, p := range parameters {
		d, _ := readDimension(p, nil)
		all = append(all, d)
	}
	return all.size()
}

// Examples returns values from the ends and the inside of a range that ParseParameter has read.
func Examples(p katibv1.Parameter) []string {
	d, _ := readDimension(p, nil)
	return []string{d.at(0), d.at(0.37), d.at(1)}
}
