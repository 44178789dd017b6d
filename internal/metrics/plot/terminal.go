package plot

import (
	"fmt"
	"math"
	"strings"

	"github.com/trainyard-ml/trainyard/internal/metrics"
)

var (
	terminalColours = []int{34, 33, 32, 31, 35, 36, 94, 91}
	marks           = []rune("*o+x#@%=")
	// brailleDots holds the bit of each dot of a cell, by row and column.
	brailleDots = [4][2]rune{{0x01, 0x08}, {0x02, 0x10}, {0x04, 0x20}, {0x40, 0x80}}
)

// Styles is how many lines can be told apart.
const Styles = 8

// Terminal says how text is drawn.
type Terminal struct {
	Columns, Rows int
	// Colour tells lines apart. Without it, marks do.
	Colour bool
}

// Key is what stands for a style in a legend.
func (t Terminal) Key(style int) string {
	if t.Colour {
		return t.paint("━", style)
	}
	return string(marks[style%Styles])
}

func (t Terminal) paint(text string, style int) string {
	if !t.Colour {
		return text
	}
	return fmt.Sprintf("\x1b[%dm%s\x1b[0m", terminalColours[style%Styles], text)
}

// Draw returns a chart's lines of text, without its title. They hold nothing of the users'.
func (t Terminal) Draw(c Chart) string {
	f := c.frame()
	labels, margin := make([]string, t.Rows), 0
	for _, row := range []int{0, t.Rows / 2, t.Rows - 1} {
		share := 1 - float64(row)/float64(t.Rows-1)
		if f.y.high > f.y.low || row == t.Rows/2 {
			labels[row] = f.label(2 * (f.y.low + share*(f.y.high-f.y.low)))
		}
		margin = max(margin, len(labels[row]))
	}
	columns := max(t.Columns-margin-2, 10)
	cells, styles := make([]rune, t.Rows*columns), make([]int, t.Rows*columns)
	for _, line := range c.Lines {
		for _, part := range f.trace(line, float64(2*columns-1), float64(4*t.Rows-1)) {
			walk(part, func(x, y float64) {
				column, row := int(math.Round(x)), int(math.Round(y))
				i := row/4*columns + column/2
				cells[i], styles[i] = cells[i]|brailleDots[row%4][column%2], line.Style
			})
		}
	}
	var text strings.Builder
	for row, label := range labels {
		var drawn strings.Builder
		for i := row * columns; i < (row+1)*columns; i++ {
			switch {
			case cells[i] == 0:
				drawn.WriteByte(' ')
			case t.Colour || len(c.Lines) == 1:
				drawn.WriteString(t.paint(string(0x2800+cells[i]), styles[i]))
			default:
				drawn.WriteString(t.Key(styles[i]))
			}
		}
		edge := "│"
		if label != "" {
			edge = "┤"
		}
		fmt.Fprintf(&text, "%*s %s%s\n", margin, label, edge, strings.TrimRight(drawn.String(), " "))
	}
	first, last := metrics.Brief(2*f.x.low), string(c.Unit)+" "+metrics.Brief(2*f.x.high)
	fmt.Fprintf(&text, "%*s └%s\n%*s  %s%*s\n", margin, "", strings.Repeat("─", columns), margin, "", first, max(columns-len(first), len(last)+1), last)
	return text.String()
}
