package scaling

import (
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/trainyard-ml/trainyard/internal/diagnose"
)

// muchWaiting is the part of its time from which a rank counts as starved of data.
const muchWaiting = 0.3

var (
	// falseSums are the findings under which the workers repeat each other's work.
	falseSums = []string{"workers-not-synchronised", "data-not-sharded"}
	slowing   = []string{"cpu-throttled", "gpu-idle"}
)

// Cause is a likely reason for poor scaling. Its JSON form is a promise.
type Cause struct {
	ID      string `json:"id"`
	Message string `json:"message"`
	Fix     string `json:"fix"`
}

func causesAmong(findings []diagnose.Finding, ids []string) []Cause {
	causes := []Cause{}
	for _, finding := range findings {
		if slices.Contains(ids, finding.ID) {
			causes = append(causes, Cause{finding.ID, finding.Message, finding.Fix})
		}
	}
	return causes
}

// explain says why a size is not efficient. It blames the exchange between workers only when nothing else
// is seen, since every synchronous step sends bytes.
func explain(size, base *Size, cores int) []Cause {
	m, causes := size.Measured, causesAmong(size.Findings, slowing)
	if m.Replicas < size.Workers {
		causes = append(causes, Cause{"idle-workers", fmt.Sprintf("Only %d of the %d workers took training steps.", m.Replicas, size.Workers),
			"Have every worker run the training loop."})
	}
	if needed := base.Measured.BusyCores * float64(size.Workers) / float64(base.Workers); cores > 0 && needed*GoodEfficiency > float64(cores) {
		causes = append(causes, Cause{"too-few-cores",
			fmt.Sprintf("At full speed %d workers would need %.1f cores, and this machine has %d.", size.Workers, needed, cores),
			"Test on a cluster with --context, or on a larger machine."})
	}
	if m.DataWait >= muchWaiting && m.DataWait*m.StepSeconds() > worthwhile*base.Measured.DataWait*base.Measured.StepSeconds()/GoodEfficiency {
		causes = append(causes, Cause{"waiting-for-data",
			fmt.Sprintf("A rank waited for batches for %.0f%% of its time, against %.0f%% with %s.", 100*m.DataWait, 100*base.Measured.DataWait, workers(base.Workers)),
			"Give the data loader more workers, or keep the data where reading it is not shared."})
	}
	if len(causes) > 0 {
		return causes
	}
	steps := fmt.Sprintf("A step took %s, against %s with %s", milliseconds(m.StepSeconds()), milliseconds(base.Measured.StepSeconds()), workers(base.Workers))
	if m.BytesPerStep > 0 {
		causes = append(causes, Cause{"communication", fmt.Sprintf("%s, and a rank sent %s in each.", steps, humanize.IBytes(uint64(m.BytesPerStep))),
			"Do more work between exchanges, with a larger batch for each worker or by accumulating gradients; or use a faster network."})
	}
	if cores == 0 && size.Nodes > 0 && size.Nodes < size.Workers {
		causes = append(causes, Cause{"shared-nodes", fmt.Sprintf("The %d workers ran on %s, and may have competed for cores.", size.Workers, count(size.Nodes, "node")),
			"Reserve cores for each with --cpus."})
	}
	if len(causes) == 0 {
		causes = append(causes, Cause{"unknown", steps + ". What the ranks exchanged could not be measured, as it did not go over TCP.",
			"Try a larger batch for each worker, and profile a step."})
	}
	return causes
}

func milliseconds(seconds float64) string { return Number(1000*seconds) + " ms" }

func workers(n int) string { return count(n, "worker") }

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Number gives at least three digits, and no exponent.
func Number(value float64) string {
	switch {
	case value >= 100:
		return humanize.Comma(int64(value + 0.5))
	case value >= 10:
		return fmt.Sprintf("%.1f", value)
	case value >= 0.1:
		return fmt.Sprintf("%.2f", value)
	}
	return fmt.Sprintf("%.4f", value)
}
