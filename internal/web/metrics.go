package web

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"golang.org/x/sync/semaphore"

	"github.com/trainyard-ml/trainyard/internal/metrics"
	"github.com/trainyard-ml/trainyard/internal/workload"
)

const (
	// A curve is sent as the least and greatest value of each of so many stretches.
	curveStretches = 400
	maxCurves      = 400
	// metricsAtOnce bounds the memory, as a reading may hold millions of points.
	metricsAtOnce = 2
)

// Measures are a run's metrics, and what it was run with.
type Measures struct {
	Series    []metrics.Series
	Arguments []workload.Argument
	Warnings  []string
}

// MetricCommands read metrics.
type MetricCommands interface {
	// MeasureJob takes a replica as the metrics command does.
	MeasureJob(ctx context.Context, ref Ref, replica string) (Measures, error)
}

func metricRoutes(s *server) {
	turns := semaphore.NewWeighted(metricsAtOnce)
	s.api("GET "+jobRoute+"/metrics", withRef(func(x *request, ref Ref) (any, error) {
		if err := turns.Acquire(x.ctx, 1); err != nil {
			return nil, err
		}
		defer turns.Release(1)
		return x.showMetrics(ref)
	}))
}

// measure is a number in JSON, or text if it is not finite.
type measure float64

func (m measure) MarshalJSON() ([]byte, error) {
	if !metrics.IsFinite(float64(m)) {
		return json.Marshal(metrics.Format(float64(m)))
	}
	return metrics.AppendNumber(nil, float64(m)), nil
}

type curve struct {
	Name    string       `json:"name"`
	Replica string       `json:"replica"`
	Unit    metrics.Unit `json:"unit"`
	Usage   bool         `json:"usage"`
	Count   int          `json:"count"`
	Min     measure      `json:"min"`
	Max     measure      `json:"max"`
	Last    measure      `json:"last"`
	Points  [][2]measure `json:"points"`
}

func (x *request) showMetrics(ref Ref) (any, error) {
	found, err := x.Commands.MeasureJob(x.ctx, ref, x.query("replica"))
	if err != nil {
		return nil, err
	}
	curves := []curve{}
	for _, series := range found.Series {
		if len(series.Points) == 0 {
			continue
		} else if len(curves) == maxCurves {
			found.Warnings = append(found.Warnings, "there are more series than a page shows; choose some with: trainyard metrics --metric")
			break
		}
		name, sum := strings.TrimSuffix(series.Name, "@"+series.Replica), series.Summarize()
		curves = append(curves, curve{
			name, series.Replica, series.Unit, strings.Contains("/"+name, "/"+metrics.UsagePrefix),
			len(series.Points), measure(sum.Min), measure(sum.Max), measure(sum.Last), thin(series.Points),
		})
	}
	slices.SortStableFunc(curves, func(a, b curve) int { return cmp.Compare(metrics.Echoes(a.Name), metrics.Echoes(b.Name)) })
	arguments := [][2]string{}
	for _, argument := range found.Arguments {
		arguments = append(arguments, [2]string{argument.Name, argument.Value})
	}
	return map[string]any{"series": curves, "arguments": arguments, "warnings": append([]string{}, found.Warnings...)}, nil
}

// thin keeps the ends, and in each stretch the extremes and one value that is not finite, so that no spike is lost.
func thin(points []metrics.Point) (kept [][2]measure) {
	size := (len(points) + curveStretches - 1) / curveStretches
	chosen := []int{0, len(points) - 1}
	for start := 0; start < len(points); start += size {
		least, most, odd := -1, -1, -1
		for i := start; i < min(start+size, len(points)); i++ {
			switch value := points[i].Value; {
			case !metrics.IsFinite(value):
				odd = i
			case least < 0:
				least, most = i, i
			case value < points[least].Value:
				least = i
			case value >= points[most].Value:
				most = i
			}
		}
		chosen = append(chosen, least, most, odd)
	}
	slices.Sort(chosen)
	for _, i := range slices.Compact(chosen) {
		if i >= 0 {
			kept = append(kept, [2]measure{measure(points[i].Step), measure(points[i].Value)})
		}
	}
	return kept
}
