package diagnose

import (
	"fmt"
	"time"
)

// A job is slower than another only by this share and this time, as runs differ by chance.
const (
	slowerShare = 0.1
	slowerTime  = 5 * time.Second
)

func slowerWithMoreWorkers(f *Facts) Diagnosis {
	best := f.Took
	for _, other := range f.Relatives {
		if other.Workers < f.Took.Workers && other.Duration < best.Duration {
			best = other
		}
	}
	if lost := f.Took.Duration - best.Duration; lost < slowerTime || lost.Seconds() < slowerShare*best.Duration.Seconds() {
		return Diagnosis{}
	}
	describe := func(t Timing) string {
		return fmt.Sprintf("%s ran for %s on %s.", t.Name, seconds(t.Duration.Seconds()), plural(t.Workers, "worker"))
	}
	return found(Finding{
		ID: "faster-with-fewer-workers", Severity: Warning, Message: fmt.Sprintf("The same code ran faster on %s than here on %d.", plural(best.Workers, "worker"), f.Took.Workers),
		Evidence: lines(describe(f.Took), describe(best), "Both have the same "+f.either("code", "image")+", command, variables and resources for each worker."),
		Fix:      fmt.Sprintf("Mend any other finding first. Otherwise use %s, or measure more sizes with trainyard scale-test.", plural(best.Workers, "worker")),
	})
}
