package metrics

import (
	"fmt"
	"slices"

	"github.com/trainyard-ml/trainyard/internal/observe"
)

// UsagePrefix starts the names of the series that say what a replica used.
const UsagePrefix = "system/"

// Usage makes series of one replica's reports. Their steps are the seconds since its first run began.
func Usage(reports []observe.Report) (all []Series) {
	slices.SortFunc(reports, func(a, b observe.Report) int { return a.Started.Compare(b.Started) })
	for _, report := range reports {
		for _, sample := range report.History {
			at := report.Started.UnixMilli() + int64(sample.Seconds*1000)
			add := func(name string, value float64) {
				i := slices.IndexFunc(all, func(series Series) bool { return series.Name == UsagePrefix+name })
				if i < 0 {
					i, all = len(all), append(all, Series{Name: UsagePrefix + name, Replica: report.Replica, Unit: Seconds})
				}
				all[i].Points = append(all[i].Points, Point{Step: float64(at-reports[0].Started.UnixMilli()) / 1000, Value: value, At: at})
			}
			if sample.Memory > 0 {
				add("cpu-cores", sample.Cores)
				add("memory-mib", float64(sample.Memory>>20))
			}
			for i, gpu := range sample.GPUs {
				if gpu.Percent >= 0 {
					add(fmt.Sprintf("gpu%d-percent", i), gpu.Percent)
				}
				add(fmt.Sprintf("gpu%d-memory-mib", i), float64(gpu.Memory>>20))
			}
		}
	}
	return all
}
