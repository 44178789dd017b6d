package scaling

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

const barWidth = 48

// Table has a heading, and a row for each size.
func (r Result) Table() [][]string {
	rows := [][]string{{"WORKERS", strings.ToUpper(r.Unit) + "/S", "SPEED-UP", "EFFICIENCY", "STEP", "MEASURED"}}
	for _, size := range r.Sizes {
		row := []string{strconv.Itoa(size.Workers), "-", "-", "-", "-", "-"}
		if m := size.Measured; m != nil {
			row[1], row[4], row[5] = Number(size.Throughput), milliseconds(m.StepSeconds()), fmt.Sprintf("%.1f s", m.Seconds)
		}
		if size.SpeedUp != nil {
			row[2], row[3] = fmt.Sprintf("%.2fx", *size.SpeedUp), fmt.Sprintf("%.0f%%", *size.Efficiency*100)
		}
		rows = append(rows, row)
	}
	return rows
}

func (r Result) compared() []Size {
	return slices.DeleteFunc(slices.Clone(r.Sizes), func(size Size) bool { return size.SpeedUp == nil })
}

func (r Result) ideal(size Size) float64 { return float64(size.Workers) / float64(r.Baseline) }

// top is the highest speed-up that a plot must show.
func (r Result) top() (top float64) {
	for _, size := range r.compared() {
		top = max(top, *size.SpeedUp, r.ideal(size))
	}
	return top
}

// Bars plots the speed-ups for a terminal. It is empty if there is nothing to compare.
func (r Result) Bars() string {
	sizes := r.compared()
	if len(sizes) < 2 {
		return ""
	}
	text := "Speed-up (█ measured, · ideal)\n"
	for _, size := range sizes {
		length := func(speedUp float64) int { return int(math.Round(speedUp / r.top() * barWidth)) }
		measured := max(length(*size.SpeedUp), 1)
		text += fmt.Sprintf("%7d %s%s %.2fx\n", size.Workers, strings.Repeat("█", measured), strings.Repeat("·", max(length(r.ideal(size))-measured, 0)), *size.SpeedUp)
	}
	return text
}

// Advice is the recommendation, and what held the other sizes back.
func (r Result) Advice() string {
	var text strings.Builder
	switch sizes := r.compared(); {
	case len(sizes) < 2:
		text.WriteString("No size is recommended, as fewer than two could be compared.\n")
	case r.Recommended == r.Baseline:
		fmt.Fprintf(&text, "Recommended: %s. No larger size was faster at an efficiency of %.0f%% or more.\n", workers(r.Recommended), 100*GoodEfficiency)
	default:
		fmt.Fprintf(&text, "Recommended: %s, the largest size that was faster at an efficiency of %.0f%% or more.\n", workers(r.Recommended), 100*GoodEfficiency)
	}
	if r.Unit == Steps && r.Baseline > 0 {
		text.WriteString("Samples could not be counted, so this holds only if each worker's batch is the same at every size.\n")
	}
	said := map[string]bool{}
	for _, size := range r.Sizes {
		if size.Problem != "" {
			fmt.Fprintf(&text, "\nWith %s: %s\n", workers(size.Workers), size.Problem)
		}
		if size.Measured != nil && size.SpeedUp == nil {
			fmt.Fprintf(&text, "\nWith %s there is no speed-up to give, as their throughputs do not add up.\n", workers(size.Workers))
		}
		if len(size.Unknown) > 0 && size.Efficiency != nil && *size.Efficiency >= GoodEfficiency {
			open := size.Unknown[0]
			fmt.Fprintf(&text, "\nWith %s the speed-up is real only if they share one training, which is not known: %s\n", workers(size.Workers), open.Reason)
		}
		for _, cause := range size.Causes {
			fmt.Fprintf(&text, "\nWith %s [%s]: %s\n", workers(size.Workers), cause.ID, cause.Message)
			if !said[cause.Fix] {
				fmt.Fprintf(&text, "  Fix: %s\n", strings.ReplaceAll(cause.Fix, "\n", "\n  "))
			}
			said[cause.Fix] = true
		}
	}
	return text.String()
}

// SVG plots speed-up against workers. It is empty if there is nothing to compare.
func (r Result) SVG() string {
	const left, right, top, bottom = 70.0, 590.0, 50.0, 340.0
	sizes := r.compared()
	if len(sizes) < 2 {
		return ""
	}
	last := sizes[len(sizes)-1]
	x := func(size Size) float64 { return left + (right-left)*float64(size.Workers)/float64(last.Workers) }
	y := func(speedUp float64) float64 { return bottom - (bottom-top)*speedUp/r.top() }
	var svg strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }
	line(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 640 400" font-family="sans-serif" font-size="13" text-anchor="middle">`)
	line(`<rect width="640" height="400" fill="white"/>`)
	line(`<text x="330" y="24" font-size="15">Speed-up over %s (dashed: ideal; filled: recommended)</text>`, workers(r.Baseline))
	line(`<text x="330" y="385">Workers</text>`)
	for tick, step := 0.0, math.Ceil(r.top()/8); tick <= r.top(); tick += step {
		line(`<path d="M%g %.1fH%g" stroke="#ddd"/><text x="%g" y="%.1f" text-anchor="end">%gx</text>`, left, y(tick), right, left-8, y(tick)+4, tick)
	}
	line(`<path d="M%.1f %.1fL%.1f %.1f" stroke="#888" stroke-dasharray="5 5"/>`, x(sizes[0]), y(1), x(last), y(r.ideal(last)))
	var points []string
	for _, size := range sizes {
		points = append(points, fmt.Sprintf("%.1f,%.1f", x(size), y(*size.SpeedUp)))
	}
	line(`<polyline points="%s" fill="none" stroke="#1565c0" stroke-width="2"/>`, strings.Join(points, " "))
	for _, size := range sizes {
		fill := "white"
		if size.Workers == r.Recommended {
			fill = "#1565c0"
		}
		line(`<circle cx="%.1f" cy="%.1f" r="5" fill="%s" stroke="#1565c0" stroke-width="2"/>`, x(size), y(*size.SpeedUp), fill)
		line(`<text x="%.1f" y="%.1f">%.2fx</text>`, x(size), y(*size.SpeedUp)-12, *size.SpeedUp)
		line(`<text x="%.1f" y="360">%d</text>`, x(size), size.Workers)
	}
	line(`</svg>`)
	return svg.String()
}
