// Package plot draws series for a terminal, as SVG and as PNG.
package plot

import (
	"math"
	"slices"
	"strconv"

	"github.com/trainyard-ml/trainyard/internal/metrics"
)

// Chart is one metric, with a line for each run or replica.
type Chart struct {
	Title string
	Unit  metrics.Unit
	Lines []Line
	// Log draws the values' logarithms, and leaves out those that have none.
	Log bool
}

// Line keeps its Style, which chooses a colour and a mark, from chart to chart.
type Line struct {
	Label  string
	Style  int
	Points []metrics.Point
}

// axis is the range that is drawn. It holds halves, as the difference of two finite values need not be finite.
type axis struct{ low, high float64 }

func (a *axis) include(value float64) { a.low, a.high = min(a.low, value/2), max(a.high, value/2) }

// share says how far along a value lies, from 0 to 1.
func (a axis) share(value float64) float64 {
	if a.high <= a.low {
		return 0.5
	}
	return (value/2 - a.low) / (a.high - a.low)
}

// ticks returns about count round values within the range.
func (a axis) ticks(count int) []float64 {
	low, high := 2*a.low, 2*a.high
	rough := (a.high - a.low) / float64(count) * 2
	step := math.Pow(10, math.Floor(math.Log10(rough)))
	for _, factor := range []float64{2, 2.5, 2} {
		if step < rough {
			step *= factor
		}
	}
	var ticks []float64
	for i := 0.0; i <= float64(count) && step > 0; i++ {
		if tick := (math.Ceil(low/step) + i) * step; tick <= high+step/1e6 {
			ticks = append(ticks, tick+0) // not -0
		}
	}
	if len(ticks) < 2 {
		return slices.Compact([]float64{low, high})
	}
	return ticks
}

// frame is a chart with its ranges.
type frame struct {
	Chart
	x, y axis
}

func (c Chart) height(value float64) float64 {
	if c.Log {
		return math.Log10(value)
	}
	return value
}

// label has digits enough to tell a height from others on the axis.
func (f frame) label(height float64) string {
	low, high := 2*f.y.low, 2*f.y.high
	if f.Log {
		height, low, high = math.Pow(10, height), math.Pow(10, low), math.Pow(10, high)
	}
	if closeness := math.Abs(high) / (high - low); closeness > 500 && closeness < 1e13 {
		rounded, _ := strconv.ParseFloat(strconv.FormatFloat(height, 'g', int(math.Log10(closeness))+4, 64), 64)
		return metrics.Format(rounded)
	}
	return metrics.Brief(height)
}

// heights are those of the ticks, which stand at round values on a logarithmic scale too.
func (f frame) heights() (heights []float64) {
	low, high := 2*f.y.low, 2*f.y.high
	switch {
	case !f.Log || high-low > 12:
		return f.y.ticks(5)
	case high-low < 1:
		for _, value := range (axis{math.Pow(10, low) / 2, math.Pow(10, high) / 2}).ticks(5) {
			heights = append(heights, math.Log10(value))
		}
		return heights
	}
	for decade := math.Floor(low); decade <= high; decade++ {
		for _, factor := range []float64{1, 2, 5} {
			if height := decade + math.Log10(factor); height >= low && height <= high && (factor == 1 || high-low < 3) {
				heights = append(heights, height)
			}
		}
	}
	return heights
}

// Heading is the title, and the scale if that is not the usual one.
func (c Chart) Heading() string {
	if c.Log {
		return c.Title + " (log scale)"
	}
	return c.Title
}

func (c Chart) frame() frame {
	f := frame{c, axis{math.Inf(1), math.Inf(-1)}, axis{math.Inf(1), math.Inf(-1)}}
	for _, line := range c.Lines {
		for _, point := range line.Points {
			if f.x.include(point.Step); metrics.IsFinite(c.height(point.Value)) {
				f.y.include(c.height(point.Value))
			}
		}
	}
	for _, a := range []*axis{&f.x, &f.y} {
		if a.high < a.low {
			*a = axis{}
		}
	}
	return f
}

// dot is a place in a picture, from its top left.
type dot struct{ x, y float64 }

// trace returns a line's unbroken parts in a picture of a size. Of the points in one column it keeps
// the first, the lowest, the highest and the last, which draw the same as all of them would.
func (f frame) trace(line Line, width, height float64) (parts [][]dot) {
	var part []dot
	var first, top, bottom, last dot
	open := false
	closeColumn := func() {
		if open {
			if bottom.x < top.x {
				top, bottom = bottom, top
			}
			part, open = append(part, slices.Compact([]dot{first, top, bottom, last})...), false
		}
	}
	gap := false
	for _, point := range line.Points {
		value := f.height(point.Value)
		if !metrics.IsFinite(value) {
			gap = true
			continue
		}
		here := dot{f.x.share(point.Step) * width, (1 - f.y.share(value)) * height}
		if !open || int(here.x) != int(first.x) {
			if closeColumn(); gap && len(part) > 0 {
				parts, part = append(parts, part), nil
			}
			first, top, bottom, open = here, here, here, true
		}
		if last, gap = here, false; here.y < top.y {
			top = here
		} else if here.y > bottom.y {
			bottom = here
		}
	}
	if closeColumn(); len(part) > 0 {
		parts = append(parts, part)
	}
	return parts
}

// walk visits places along a part, at most one unit apart.
func walk(part []dot, visit func(x, y float64)) {
	visit(part[0].x, part[0].y)
	for i, to := range part[1:] {
		from := part[i]
		steps := math.Ceil(max(math.Abs(to.x-from.x), math.Abs(to.y-from.y)))
		for step := 1.0; step <= steps; step++ {
			visit(from.x+(to.x-from.x)*step/steps, from.y+(to.y-from.y)*step/steps)
		}
	}
}
