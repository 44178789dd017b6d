package metrics

import (
	"bufio"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"
)

// Run is the series of one job, trial or pipeline's run.
type Run struct {
	Name   string
	Series []Series
}

// WriteJSON maps each run's name to its series, each a list of step and value. Its form is a promise.
func WriteJSON(out io.Writer, runs []Run) error {
	buffered := bufio.NewWriterSize(out, 64<<10)
	member := func(i int, margin, name, opening string) {
		quoted, _ := json.Marshal(name) // any string can be
		_, _ = fmt.Fprintf(buffered, "%s\n%s%s: %s", ","[:min(i, 1)], margin, quoted, opening)
	}
	_ = buffered.WriteByte('{')
	for i, run := range runs {
		member(i, "  ", run.Name, "{")
		for i, series := range run.Series {
			member(i, "    ", series.Name, "[")
			for i, point := range series.Points {
				text := AppendNumber(append(append(buffered.AvailableBuffer(), ","[:min(i, 1)]...), "\n      {\"step\": "...), point.Step)
				if text = append(text, `, "value": `...); IsFinite(point.Value) {
					text = AppendNumber(text, point.Value)
				} else {
					text = fmt.Appendf(text, `null, "text": %q`, Format(point.Value))
				}
				_, _ = buffered.Write(append(text, '}'))
			}
			_, _ = buffered.WriteString("\n    ]")
		}
		_, _ = buffered.WriteString("\n  }")
	}
	_, _ = buffered.WriteString("\n}\n")
	return buffered.Flush() // it has kept the first error
}

// WriteCSV writes a row for each point.
func WriteCSV(out io.Writer, runs []Run) error {
	rows := csv.NewWriter(out)
	_ = rows.Write([]string{"run", "replica", "metric", "unit", "step", "value", "time"})
	for _, run := range runs {
		for _, series := range run.Series {
			row := []string{asText(run.Name), asText(series.Replica), asText(series.Name), string(series.Unit), "", "", ""}
			for _, point := range series.Points {
				if row[4], row[5], row[6] = Format(point.Step), strings.TrimPrefix(Format(point.Value), "+"), ""; point.At != 0 {
					row[6] = time.UnixMilli(point.At).UTC().Format("2006-01-02T15:04:05.000Z")
				}
				_ = rows.Write(row)
			}
		}
	}
	rows.Flush()
	return rows.Error()
}

// asText keeps a spreadsheet from taking a name for a formula.
func asText(name string) string {
	if strings.IndexAny(strings.TrimLeft(name, " "), "=+-@") == 0 {
		return "'" + name
	}
	return name
}
