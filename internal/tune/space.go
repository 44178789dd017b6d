package tune

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/util/validation/field"

	katibv1 "github.com/trainyard-ml/trainyard/api/katib/v1beta1"
	"github.com/trainyard-ml/trainyard/internal/metrics"
)

const (
	// largestInteger is the last that a float64 tells from its neighbours, and largestDouble leaves room to compute.
	largestInteger, largestDouble = 1 << 53, 1e300
	// A list has at most mostChoices values, of at most longestChoice bytes.
	mostChoices, longestChoice = 10_000, 4096
	// deviations is how many of a normal distribution's lie between its middle and either end.
	deviations = 3
)

// dimension maps a parameter's values to the numbers from 0 to 1, evenly by its distribution. The algorithms see only those.
type dimension struct {
	name string
	list []string
	// unordered says that neighbours in the list are no more alike than any others.
	unordered       bool
	low, high, step float64
	log, normal     bool
	integer         bool
}

// MoveLists puts the values of katib.search.categorical where they belong, and reports whether there were any.
// Left where they are, they would come back garbled when KatibClient edits the Experiment.
func MoveLists(parameters []katibv1.Parameter) (moved bool) {
	for i := range parameters {
		moved = moveList(&parameters[i].FeasibleSpace) || moved
	}
	return moved
}

func moveList(space *katibv1.FeasibleSpace) bool {
	values := gjson.Parse(string(space.Distribution))
	if !values.IsArray() || len(space.List) > 0 {
		return false
	}
	space.Distribution = ""
	for _, value := range values.Array() {
		space.List = append(space.List, value.String())
	}
	return true
}

func readDimension(p katibv1.Parameter, path *field.Path) (dimension, *field.Error) {
	d, space, at := dimension{name: p.Name, integer: p.ParameterType == "int"}, p.FeasibleSpace, path.Child("feasibleSpace")
	switch p.ParameterType {
	case "discrete", "categorical":
		moveList(&space)
		if space.Min+space.Max+space.Step != "" || cmp.Or(space.Distribution, "uniform") != "uniform" {
			return d, field.Forbidden(at, "has min, max, step or a distribution, which a list does not take; remove those, or make the type int or double")
		}
		return d, d.readList(space.List, p.ParameterType == "categorical", at.Child("list"))
	case "int", "double":
		if len(space.List) > 0 {
			return d, field.Forbidden(at.Child("list"), "is not for a range; remove it, or make the type discrete or categorical")
		}
		return d, d.readRange(space, at)
	}
	return d, field.NotSupported(path.Child("parameterType"), p.ParameterType, []string{"double", "int", "discrete", "categorical"})
}

func (d *dimension) readList(list []string, categorical bool, path *field.Path) *field.Error {
	if len(list) == 0 {
		return field.Required(path, "give at least one value")
	} else if len(list) > mostChoices {
		return field.TooMany(path, len(list), mostChoices)
	}
	seen := map[string]bool{}
	for i, value := range list {
		if len(value) > longestChoice || strings.ContainsRune(value, 0) {
			return field.Forbidden(path.Index(i), fmt.Sprintf("has a zero byte, or more than %d bytes; pass such a value in a file", longestChoice))
		} else if !seen[value] {
			d.list, seen[value] = append(d.list, value), true
		}
		_, numeric := Number(value)
		categorical = categorical || !numeric
	}
	if d.unordered = categorical; !categorical {
		slices.SortStableFunc(d.list, func(a, b string) int {
			x, _ := Number(a)
			y, _ := Number(b)
			return cmp.Compare(x, y)
		})
	}
	return nil
}

// Number reads a finite one, in decimal.
func Number(text string) (float64, bool) {
	value, err := strconv.ParseFloat(text, 64)
	return value, err == nil && metrics.IsFinite(value) && !strings.ContainsAny(text, "xX_")
}

func (d *dimension) readRange(space katibv1.FeasibleSpace, path *field.Path) *field.Error {
	if d.integer {
		d.step = 1
	}
	for _, bound := range []struct {
		name, text string
		into       *float64
	}{{"min", space.Min, &d.low}, {"max", space.Max, &d.high}, {"step", space.Step, &d.step}} {
		switch value, valid := Number(strings.TrimSpace(bound.text)); {
		case bound.text == "" && bound.name == "step":
		case bound.text == "":
			return field.Required(path.Child(bound.name), "a range needs min and max")
		case !valid || math.Abs(value) > largestDouble:
			return field.Invalid(path.Child(bound.name), bound.text, `not a number of up to 300 digits; write one such as "0.01" or "1e-4"`)
		case d.integer && (value != math.Trunc(value) || math.Abs(value) > largestInteger):
			return field.Invalid(path.Child(bound.name), bound.text, "not a whole number of up to 15 digits; correct it, or make the type double")
		case bound.name == "step" && (value <= 0 || (d.high-d.low)/value > largestInteger):
			return field.Invalid(path.Child(bound.name), bound.text, "too small a step; give a larger one, or none")
		default:
			*bound.into = value
		}
	}
	distributions := []katibv1.Distribution{"uniform", "logUniform", "normal", "logNormal"}
	d.log, d.normal = strings.HasPrefix(string(space.Distribution), "log"), strings.HasSuffix(string(space.Distribution), "ormal")
	switch {
	case !slices.Contains(distributions, cmp.Or(space.Distribution, "uniform")):
		return field.NotSupported(path.Child("distribution"), space.Distribution, distributions)
	case d.low > d.high:
		return field.Invalid(path.Child("min"), space.Min, "above the upper end, "+space.Max+"; swap the two")
	case d.log && d.low <= 0:
		return field.Invalid(path.Child("min"), space.Min, "it has no logarithm; start above 0")
	case d.low < d.high && d.step > (d.high-d.low)*(1+1e-9):
		return field.Invalid(path.Child("step"), space.Step, "a step is added, and this one is larger than the range; give a smaller one, or none")
	case d.low == d.high:
		d.list = []string{d.format(d.low, 17)}
	}
	return nil
}

// size is the number of its values, which is infinite for a double without a step.
func (d dimension) size() float64 {
	if d.list != nil {
		return float64(len(d.list))
	}
	return math.Floor((d.high-d.low)/d.step+1e-9) + 1
}

func (d dimension) nth(i float64) string {
	if d.list != nil {
		return d.list[int(i)]
	}
	value := d.low + i*d.step
	if math.Abs(value) < d.step*1e-9 { // what rounding has left of 0
		value = 0
	}
	return d.format(min(value, d.high), 14)
}

// format avoids exponents, as argparse takes -1e-05 for a flag.
func (d dimension) format(value float64, digits int) string {
	if !d.integer {
		value, _ = strconv.ParseFloat(strconv.FormatFloat(value, 'g', digits, 64), 64)
		value = min(max(value, d.low), d.high)
	}
	if size := math.Abs(value); size != 0 && (size < 1e-20 || size > 1e20) {
		return strconv.FormatFloat(value, 'g', -1, 64)
	}
	return strconv.FormatFloat(value+0, 'f', -1, 64)
}

// edges gives the values at either end their whole share, on the scale that is searched.
func (d dimension) edges() (low, high float64) {
	if low, high = d.low, d.high; d.step > 0 {
		low, high = low-d.step/2, low+(d.size()-0.5)*d.step
	}
	if d.log {
		return math.Log(max(low, d.low/2)), math.Log(high)
	}
	return low, high
}

// at returns the value at a place from 0 to 1.
func (d dimension) at(unit float64) string {
	if unit = min(max(unit, 0), 1); d.list != nil {
		return d.nth(min(math.Floor(unit*d.size()), d.size()-1))
	}
	if d.normal {
		unit = 0.5 + math.Erfinv((2*unit-1)*math.Erf(deviations/math.Sqrt2))*math.Sqrt2/(2*deviations)
	}
	low, high := d.edges()
	value := low + unit*(high-low)
	if d.log {
		value = math.Exp(value)
	}
	if d.step > 0 {
		return d.nth(min(max(math.Round((value-d.low)/d.step), 0), d.size()-1))
	}
	// Six digits are easy to read. A narrow range needs those below the ones that its ends share.
	shared := max(math.Log10(math.Abs(value)/(d.high-d.low)), 0)
	return d.format(value, min(6+int(shared), 17))
}

// unit is the reverse of at.
func (d dimension) unit(text string) (_ float64, within bool) {
	if d.list != nil {
		i := slices.Index(d.list, text)
		return (float64(i) + 0.5) / d.size(), i >= 0
	}
	value, valid := Number(text)
	if !valid || value < d.low || value > d.high {
		return 0, false
	} else if d.log {
		value = math.Log(value)
	}
	low, high := d.edges()
	if high == low { // the ends are too near for their logarithms to differ
		return 0.5, true
	}
	unit := (value - low) / (high - low)
	if d.normal {
		unit = (1 + math.Erf((unit-0.5)*2*deviations/math.Sqrt2)/math.Erf(deviations/math.Sqrt2)) / 2
	}
	return unit, true
}

// space is all of a search's dimensions.
type space []dimension

func (s space) size() float64 {
	size := 1.0
	for _, d := range s {
		size *= d.size()
	}
	return size
}

func (s space) at(units []float64) []string {
	values := make([]string, len(s))
	for i, d := range s {
		values[i] = d.at(units[i])
	}
	return values
}

// units returns nil for values that lie outside.
func (s space) units(values []string) []float64 {
	units := make([]float64, len(s))
	for i, d := range s {
		var within bool
		if units[i], within = d.unit(values[i]); !within {
			return nil
		}
	}
	return units
}

// nth counts through a finite space, with the last dimension turning fastest.
func (s space) nth(n float64) []string {
	values := make([]string, len(s))
	for i, d := range slices.Backward(s) {
		values[i], n = d.nth(math.Mod(n, d.size())), math.Floor(n/d.size())
	}
	return values
}
