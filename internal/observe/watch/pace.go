package watch

import (
	"slices"
	"time"

	"github.com/trainyard-ml/trainyard/internal/observe"
)

const (
	shortestPause = 2 * time.Second
	longestPause  = 30 * time.Second
)

// pause is the time from one report to the next in a run of some age. News cuts it short, but
// not to nothing, since a process whose steps are slow becomes still in each.
func pause(age time.Duration, peers int, news bool) time.Duration {
	wait := min(max(age/10, shortestPause), longestPause)
	if news {
		wait /= 6
	}
	return max(wait, time.Duration(peers)*time.Second/observe.JobRate)
}

// isNews reports whether a process has come, or has changed in a way that somebody may be waiting to hear of.
func isNews(before, now []observe.Process) bool {
	return !slices.EqualFunc(before, now, func(a, b observe.Process) bool {
		return a.PID == b.PID && a.Ended == b.Ended && trains(a) == trains(b) && joining(a) == joining(b) && (a.Still == nil) == (b.Still == nil)
	})
}

func trains(process observe.Process) bool { return len(process.Progress) > 0 }

func joining(process observe.Process) bool { return process.Group != nil && process.Group.Joining }
