// Package watch turns what the hook writes, and what a container uses, into
// reports. It links nothing of Kubernetes, because the agent must stay small.
package watch

import (
	"context"
	"encoding/json"
	"sync"
	"sync/atomic"
	"time"

	"github.com/trainyard-ml/trainyard/internal/observe"
)

const (
	lookInterval = 500 * time.Millisecond
	sendTimeout  = 15 * time.Second
	// Patience is the longest that the end of a process or a pod waits for its last report.
	Patience = 2 * time.Second
)

// Config says what to watch, and where its reports go.
type Config struct {
	// Folder is where the hook writes. Files from before Since are an earlier run's.
	Folder string
	Since  time.Time
	// Run names the run in each report.
	Run observe.Report
	// Peers is how many replicas report to the same store.
	Peers int
	Meter Meter
	Put   func(context.Context, observe.Report) error
}

// Watcher sends reports until it is stopped. A report that fails is only tried again later.
type Watcher struct {
	config  Config
	flushes chan chan struct{}
	cancel  context.CancelFunc
	done    chan struct{}
	failing atomic.Bool

	// mutex guards what is known of the folder and of the container.
	mutex  sync.Mutex
	folder folder
	meter  *meter
}

// Start begins to watch. The end of ctx stops that without a last report.
func Start(ctx context.Context, config Config) *Watcher {
	w := &Watcher{
		config: config, flushes: make(chan chan struct{}), done: make(chan struct{}),
		folder: folder{path: config.Folder, since: config.Since}, meter: &meter{Meter: config.Meter},
	}
	ctx, w.cancel = context.WithCancel(ctx)
	go w.meter.follow(ctx)
	go w.loop(ctx)
	return w
}

func (w *Watcher) loop(ctx context.Context) {
	defer close(w.done)
	ticker := time.NewTicker(lookInterval)
	defer ticker.Stop()
	var sent observe.Report
	for {
		var flushed chan struct{}
		select {
		case <-ctx.Done():
			return
		case flushed = <-w.flushes:
		case <-ticker.C:
		}
		report := w.look()
		wait := pause(report.At.Sub(report.Started), w.config.Peers, !w.failing.Load() && isNews(sent.Processes, report.Processes))
		if !isEmpty(report) && (flushed != nil || report.At.Sub(sent.At) >= wait) {
			limited, cancel := context.WithTimeout(ctx, sendTimeout)
			w.failing.Store(w.config.Put(limited, fit(report)) != nil)
			cancel()
			sent = report
			sent.At = time.Now()
		}
		if flushed != nil {
			close(flushed)
		}
	}
}

func (w *Watcher) look() observe.Report {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	report := w.config.Run
	report.Format, report.Processes, report.Usage, report.At = observe.Format, w.folder.read(), w.meter.measure(time.Since(report.Started)), time.Now()
	return report
}

// Flush returns once a report of this moment is stored, or after Patience.
// It does not wait for a store that is known to be failing.
func (w *Watcher) Flush() {
	if w.failing.Load() {
		return
	}
	flushed, late := make(chan struct{}), time.After(Patience)
	select {
	case w.flushes <- flushed:
		select {
		case <-flushed:
		case <-late:
			w.failing.Store(true)
		}
	case <-late:
		w.failing.Store(true)
	}
}

// Stop sends the last report. It returns within Patience, even if the store hangs.
func (w *Watcher) Stop() {
	w.cancel()
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	go func() {
		defer cancel()
		<-w.done
		// Even an empty one tells which files are from after a restart.
		if report := w.look(); !isEmpty(report) || report.Attempt > 0 {
			_ = w.config.Put(ctx, fit(report)) // nobody may fail for want of a report
		}
	}()
	<-ctx.Done()
}

func isEmpty(report observe.Report) bool {
	return len(report.Processes) == 0 && report.CPU == nil && report.Memory == nil && report.SharedMemory == nil && len(report.GPUs) == 0 && len(report.History) == 0
}

// fit leaves out the history's start, and then the last processes, until the store would take the report.
func fit(report observe.Report) observe.Report {
	const mostReadings = 16 * observe.MaxSamples
	report.History = report.History[max(len(report.History)-mostReadings/max(len(report.GPUs), 1), 0):]
	for len(report.Processes) > 0 {
		if data, _ := json.Marshal(report); len(data) <= observe.MaxReportSize {
			break
		}
		report.Processes = report.Processes[:len(report.Processes)-1]
	}
	return report
}
