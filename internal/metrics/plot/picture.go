package plot

import (
	"image/color"
	"math"

	"github.com/trainyard-ml/trainyard/internal/metrics"
)

// The sizes in a picture, in pixels.
const (
	chartWidth, plotHeight = 640.0, 240.0
	left, right, top       = 104.0, 24.0, 40.0
	below, legendRow       = 44.0, 18.0
	mostInLegend           = 12
)

var (
	// palette is Okabe and Ito's, which people with colour blindness can tell apart, with grey for its yellow.
	palette   = [Styles]color.RGBA{{0, 114, 178, 255}, {230, 159, 0, 255}, {0, 158, 115, 255}, {213, 94, 0, 255}, {204, 121, 167, 255}, {86, 180, 233, 255}, {0, 0, 0, 255}, {140, 140, 140, 255}}
	gridGrey  = color.RGBA{225, 225, 225, 255}
	textBlack = color.RGBA{40, 40, 40, 255}
)

// anchor is the share of a text's width that lies left of its place.
type anchor float64

const atStart, atMiddle, atEnd anchor = 0, 0.5, 1

// canvas is a format of picture.
type canvas interface {
	line(dots []dot, width float64, colour color.RGBA)
	text(at dot, where anchor, text string)
}

// grid lays charts out in one column or two.
func grid(charts []Chart) (columns int, cellHeight, width, height float64) {
	legend := 0
	for _, c := range charts {
		legend = max(legend, min(len(c.Lines), mostInLegend))
	}
	columns, cellHeight = min(max(len(charts), 1), 2), top+plotHeight+below+legendRow*float64(legend)
	return columns, cellHeight, float64(columns) * chartWidth, max(math.Ceil(float64(len(charts))/float64(columns)), 1) * cellHeight
}

func drawAll(on canvas, charts []Chart) {
	columns, cellHeight, _, _ := grid(charts)
	for i, c := range charts {
		c.frame().draw(on, dot{float64(i%columns)*chartWidth + left, float64(i/columns)*cellHeight + top})
	}
}

func (f frame) draw(on canvas, corner dot) {
	const width = chartWidth - left - right
	at := func(x, y float64) dot { return dot{corner.x + x, corner.y + y} }
	on.text(at(0, -14), atStart, shorten(f.Heading()))
	for _, tick := range f.heights() {
		y := (1 - f.y.share(tick)) * plotHeight
		on.line([]dot{at(0, y), at(width, y)}, 1, gridGrey)
		on.text(at(-8, y+4), atEnd, f.label(tick))
	}
	for _, tick := range f.x.ticks(6) {
		x := f.x.share(tick) * width
		on.line([]dot{at(x, 0), at(x, plotHeight)}, 1, gridGrey)
		on.text(at(x, plotHeight+18), atMiddle, metrics.Brief(tick))
	}
	on.text(at(width, plotHeight+36), atEnd, string(f.Unit))
	for i, line := range f.Lines {
		colour := palette[line.Style%Styles]
		for _, part := range f.trace(line, width, plotHeight) {
			for i := range part {
				part[i] = at(part[i].x, part[i].y)
			}
			if len(part) == 1 {
				on.line(append(part, part[0]), 6, colour)
			} else {
				on.line(part, 1.6, colour)
			}
		}
		if y := plotHeight + below + legendRow*float64(i); i < mostInLegend {
			on.line([]dot{at(0, y-4), at(18, y-4)}, 3, colour)
			on.text(at(26, y), atStart, shorten(line.Label))
		}
	}
}

func shorten(text string) string {
	const longest = 70
	if letters := []rune(text); len(letters) > longest {
		return string(letters[:longest-3]) + "..."
	}
	return text
}
