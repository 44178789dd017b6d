package notebook

import (
	"fmt"
	"time"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	"github.com/trainyard-ml/trainyard/api/trainyard"
)

const (
	// LookEvery is the longest time between two looks at a server.
	LookEvery = time.Minute
	// shortestTimeout leaves the server time to notice work that has begun.
	shortestTimeout = 5 * time.Second
)

// ParseIdleTimeout reads a duration. Zero is never.
func ParseIdleTimeout(text string) (time.Duration, error) {
	timeout, err := time.ParseDuration(text)
	if err != nil || timeout != 0 && timeout < shortestTimeout {
		return 0, fmt.Errorf("%.40q is no idle timeout; give %s or more, such as 30m or 12h, or 0 for never", text, shortestTimeout)
	}
	return timeout, nil
}

// IdleTimeout is the shorter of its own and the installation's, or zero for never.
func (n Notebook) IdleTimeout(installations time.Duration) (time.Duration, error) {
	text, has := n.Annotations[trainyard.IdleTimeout]
	if !has {
		return installations, nil
	}
	own, err := ParseIdleTimeout(text)
	if err != nil {
		return installations, fmt.Errorf("the annotation %s: %w", trainyard.IdleTimeout, err)
	} else if own == 0 || installations != 0 && installations < own {
		return installations, nil
	}
	return own, nil
}

// LastActivity is when it was last noted to be in use, or zero.
func (n Notebook) LastActivity() time.Time {
	at, _ := time.Parse(time.RFC3339, n.Annotations[kubeflowv1.NotebookLastActivity])
	return at
}

// Sighting is what a look at a running server has shown.
type Sighting struct {
	// Answered is false for one that is down, or too busy to answer.
	Answered bool
	// Guarded says that it has our extension, or otherwise refuses strangers.
	Guarded bool
	// Active is when it last did something, if it says.
	Active time.Time
}

// Watch is what to do about a running notebook's use.
type Watch struct {
	// Note, if set, is to be stored as its last activity.
	Note time.Time
	Cull bool
	// Again is when to look next.
	Again time.Duration
}

// WatchIdleness decides for a notebook whose server has run since a moment.
func (n Notebook) WatchIdleness(seen Sighting, since time.Time, timeout time.Duration, now time.Time) Watch {
	pace := LookEvery
	if timeout > 0 {
		pace = min(pace, timeout/4)
	}
	watch, noted := Watch{Again: pace}, n.LastActivity()
	last := since
	// The proxy's clock is somebody's laptop's, and may be far ahead.
	for _, at := range []time.Time{noted, seen.Active} {
		if at.After(last) && at.Before(now.Add(LookEvery)) {
			last = at
		}
	}
	// Each note brings another pass, so only a real advance is written.
	if last.Sub(noted).Abs() >= pace {
		watch.Note = last
	}
	watch.Cull = timeout > 0 && seen.Answered && now.Sub(last) >= timeout
	return watch
}
