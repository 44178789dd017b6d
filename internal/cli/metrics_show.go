package cli

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/term"

	"github.com/trainyard-ml/trainyard/internal/atomicfile"
	"github.com/trainyard-ml/trainyard/internal/metrics"
	"github.com/trainyard-ml/trainyard/internal/metrics/plot"
	"github.com/trainyard-ml/trainyard/internal/wording"
	"github.com/trainyard-ml/trainyard/internal/workload"
)

// The most charts that are drawn unasked, and in a picture.
const mostCharts, mostInPicture = 8, 40

func (a *app) showMetrics(all []*measured, o metricsOptions) error {
	var runs []metrics.Run
	for _, m := range all {
		if runs = append(runs, m.Run); !slices.ContainsFunc(m.Series, func(series metrics.Series) bool { return !isUsage(series.Name) }) && len(o.names) == 0 {
			a.sayf("%s has no metrics. Those are the numbers that it prints as name=value, in JSON lines or progress bars, or logs for TensorBoard.", m.Name)
		}
	}
	var out io.Writer = a
	var file bytes.Buffer
	if o.file != "" {
		out = &file
	}
	var err error
	switch charts := chartsOf(all, o); o.format {
	case "text":
		return a.printMetrics(all, charts, o)
	case "json":
		err = metrics.WriteJSON(out, runs)
	case "csv":
		err = metrics.WriteCSV(out, runs)
	default:
		if charts = a.someOf(charts, mostInPicture); len(charts) == 0 {
			return fmt.Errorf("there is no curve to draw; see the single values without -o, or name one with --metric")
		}
		err = map[string]func(io.Writer, []plot.Chart) error{"svg": plot.SVG, "png": plot.PNG}[o.format](out, charts)
	}
	if err != nil || o.file == "" {
		return err
	} else if err := atomicfile.Copy(o.file, &file, 0o644); err != nil {
		return fmt.Errorf("%s cannot be written: %w; name a file in a folder that you can write to", o.file, cmp.Or(errors.Unwrap(err), err))
	}
	a.sayf("Wrote %s.", o.file)
	return nil
}

func isUsage(name string) bool { return strings.Contains("/"+name, "/"+metrics.UsagePrefix) }

// chartsOf leaves out, unless they were asked for, what was used and what has only one value. Series that count in other units have charts of their own.
func chartsOf(all []*measured, o metricsOptions) (charts []plot.Chart) {
	differences, labels := differencesOf(all), []string{}
	for i, m := range all {
		for _, series := range m.Series {
			name, line := metricOf(series), plot.Line{Label: m.Name, Points: series.Points}
			if name != series.Name {
				line.Label += "/" + series.Replica
			}
			for _, argument := range differences[i] {
				line.Label += "  " + argument.String()
			}
			if !slices.Contains(labels, line.Label) {
				labels = append(labels, line.Label)
			}
			at := slices.IndexFunc(charts, func(c plot.Chart) bool { return c.Title == name && c.Unit == series.Unit })
			if line.Style = slices.Index(labels, line.Label); at < 0 {
				at, charts = len(charts), append(charts, plot.Chart{Title: name, Unit: series.Unit, Log: o.log})
			}
			charts[at].Lines = append(charts[at].Lines, line)
		}
	}
	charts = slices.DeleteFunc(charts, func(c plot.Chart) bool {
		isCurve := slices.ContainsFunc(c.Lines, func(line plot.Line) bool { return len(line.Points) > 1 })
		return len(o.names) == 0 && isUsage(c.Title) && !o.showsUsage || !isCurve && (len(o.names) == 0 || o.format == "text")
	})
	// What a source of lesser rank says again comes last.
	slices.SortStableFunc(charts, func(a, b plot.Chart) int { return cmp.Compare(metrics.Echoes(a.Title), metrics.Echoes(b.Title)) })
	return charts
}

// differencesOf returns each run's values of the arguments that not all share. It has none for one that lacks such an argument.
func differencesOf(all []*measured) [][]workload.Argument {
	differences := make([][]workload.Argument, len(all))
	for i, m := range all {
		for _, argument := range m.arguments {
			if slices.ContainsFunc(all, func(other *measured) bool {
				return other.arguments != nil && !slices.Contains(other.arguments, argument)
			}) {
				differences[i] = append(differences[i], argument)
			}
		}
	}
	return differences
}

func (a *app) someOf(charts []plot.Chart, most int) []plot.Chart {
	var left []string
	for _, c := range charts[min(len(charts), most):] {
		left = append(left, c.Title)
	}
	if len(left) > 0 {
		a.sayf("Not drawn: %s. Choose with --metric.", listSome(left))
	}
	return charts[:len(charts)-len(left)]
}

func (a *app) printMetrics(all []*measured, charts []plot.Chart, o metricsOptions) error {
	screen := plot.Terminal{Columns: 80, Rows: 10, Colour: a.colour}
	if file, _ := a.stdout.(*os.File); isTerminal(a.stdout) {
		columns, _, _ := term.GetSize(int(file.Fd()))
		screen.Columns = min(cmp.Or(columns, 80)-1, 140)
	}
	if len(o.names) == 0 && !o.showsUsage {
		charts = a.someOf(charts, mostCharts)
	}
	for _, c := range charts {
		a.printf("%s\n", c.Heading())
		_, _ = io.WriteString(a, screen.Draw(c))
		for i := 0; i < len(c.Lines) && (len(all) > 1 || o.replica == "all"); i++ {
			_, _ = fmt.Fprintf(a, "  %s %s\n", screen.Key(c.Lines[i].Style), printable(wording.Shorten(strings.ReplaceAll(c.Lines[i].Label, "\n", " "), 200)))
		}
		a.printf("\n")
	}
	rows, differences := [][]string{{"METRIC", "RUN", "LAST", "MIN", "MAX", "POINTS", "DIFFERS IN"}}, differencesOf(all)
	for i, m := range all {
		for _, series := range m.Series {
			sum := series.Summarize()
			rows = append(rows, []string{series.Name, m.Name, metrics.Brief(sum.Last), briefOrDash(sum.Min), briefOrDash(sum.Max), fmt.Sprint(len(series.Points)), wording.Shorten(strings.Trim(fmt.Sprint(differences[i]), "[]"), 80)})
		}
	}
	slices.SortStableFunc(rows[1:], func(a, b []string) int {
		return cmp.Or(cmp.Compare(metrics.Echoes(a[0]), metrics.Echoes(b[0])), cmp.Compare(a[0], b[0]))
	})
	for i := 0; i < len(rows) && len(all) == 1; i++ {
		rows[i] = slices.Delete(rows[i][:6], 1, 2)
	}
	if len(rows) == 1 {
		return nil
	}
	return a.printTable(rows)
}
