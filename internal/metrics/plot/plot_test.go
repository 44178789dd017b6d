package plot

import (
	"bytes"
	"encoding/xml"
	"image/png"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/trainyard-ml/trainyard/internal/metrics"
)

func chartOf(values ...float64) Chart {
	line := Line{Label: `</text><script>&"`}
	for i, value := range values {
		line.Points = append(line.Points, metrics.Point{Step: float64(i), Value: value})
	}
	return Chart{Title: "<loss>", Unit: metrics.Steps, Lines: []Line{line}}
}

func TestSpikesSurviveAMillionPoints(t *testing.T) {
	values := make([]float64, 1_000_000)
	values[250_001], values[750_003] = 9, -9
	c := chartOf(values...)
	rows := strings.Split(Terminal{Columns: 44, Rows: 7}.Draw(c), "\n")
	isDrawn := func(r rune) bool { return r > 0x2800 && r <= 0x28ff }
	if top, bottom := slices.IndexFunc([]rune(rows[0]), isDrawn), slices.IndexFunc([]rune(rows[6]), isDrawn); top < 12 || top > 14 || bottom < 32 || bottom > 34 {
		t.Errorf("the spikes are at %d and %d in:\n%s", top, bottom, strings.Join(rows, "\n"))
	}
	if dots := c.frame().trace(c.Lines[0], 500, 100)[0]; len(dots) > 4*501 || !slices.ContainsFunc(dots, func(d dot) bool { return d.y == 0 }) {
		t.Errorf("%d dots, perhaps without the spike", len(dots))
	}
}

func TestOddValuesAreDrawnInEveryFormat(t *testing.T) {
	for _, values := range [][]float64{{1}, {2, 2}, {math.NaN()}, {1, math.Inf(1), 3, math.NaN(), 2}, {-math.MaxFloat64, math.MaxFloat64}, {0, 5e-324}, {1, 1 + 1e-15}, {0, -1}} {
		for _, log := range []bool{false, true} {
			c := chartOf(values...)
			c.Log = log
			var drawing, picture bytes.Buffer
			var parsed struct {
				Texts []string `xml:"text"`
			}
			if err := SVG(&drawing, []Chart{c}); err != nil || xml.Unmarshal(drawing.Bytes(), &parsed) != nil || !slices.Contains(parsed.Texts, c.Lines[0].Label) || strings.Contains(drawing.String(), "NaN") {
				t.Errorf("%v: %v in %s", values, err, &drawing)
			}
			if err := PNG(&picture, []Chart{c}); err != nil {
				t.Error(err)
			} else if _, err := png.Decode(&picture); err != nil {
				t.Error(err)
			}
			if text := (Terminal{Columns: 40, Rows: 5}).Draw(c); strings.Count(text, "\n") != 7 {
				t.Errorf("%v gives:\n%s", values, text)
			}
		}
	}
}
