package logkeeper

import (
	"bytes"
	"context"
	"errors"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"github.com/trainyard-ml/trainyard/internal/logstream"
	"github.com/trainyard-ml/trainyard/internal/store"
)

const (
	// flushInterval is how much of a log a crash of this process may delay, or lose with its pod.
	flushInterval = 5 * time.Second
	// outagePatience is how long a copy waits for the store once its pod is gone.
	outagePatience = time.Hour
	// mostRedrawBytes keeps a line, with the redraws before it, below the length at which the store would cut it.
	mostRedrawBytes = 48 << 10
)

// copier copies one container's log.
type copier struct {
	files  *store.Store
	record store.Record
	log    store.Log
	reader logstream.Container

	// mu guards the writer, which is flushed beside the reading.
	mu     sync.Mutex
	writer *store.LogWriter
	line   []byte
}

func (c *copier) run(ctx context.Context, lookup logstream.Lookup) {
	defer c.reader.Opened()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	persist := func(work func() error) {
		if err := c.persist(ctx, lookup, work); err != nil {
			cancel()
		}
	}
	if persist(func() error { return c.open(ctx) }); ctx.Err() != nil {
		return
	}
	c.reader.Emit = func(time.Time, []byte) {}
	_ = c.reader.Replay(bytes.NewReader(c.writer.Last())) // it cannot fail on bytes
	var bars logstream.Sieve
	c.reader.Emit = func(at time.Time, text []byte) {
		bars.Take(text, true)
		c.line = append(append(at.UTC().AppendFormat(c.line[:0], time.RFC3339Nano), ' '), bars.Kept...)
		c.line, bars.Kept = append(append(c.line, text...), '\n'), bars.Kept[:0]
		persist(func() error { return c.writer.Write(ctx, c.line) })
	}
	c.reader.Skipped = func(at time.Time, text []byte) {
		if len(bars.Kept) > mostRedrawBytes {
			c.reader.Emit(at, text)
		} else {
			bars.Take(text, false)
		}
	}
	c.reader.Restarted = func(at time.Time) { c.reader.Emit(at, []byte(logstream.RestartMark)) }
	flush := func(context.Context) { persist(func() error { return c.writer.Flush(ctx) }) }
	go wait.JitterUntilWithContext(ctx, flush, flushInterval, 0.1, true)
	if err := c.reader.Follow(ctx, lookup); err != nil {
		klog.InfoS("A log could not be kept whole", "job", c.record.Job, "replica", c.log.Replica, "cause", err)
	}
	flush(ctx)
}

func (c *copier) open(ctx context.Context) (err error) {
	if _, err = c.files.Register(ctx, c.record); err == nil {
		c.writer, err = c.files.AppendLog(ctx, c.record.Job, c.log)
	}
	return err
}

// persist repeats work on the store through an outage, during which the log
// waits on its node. It fails once the job's files have been removed.
func (c *copier) persist(ctx context.Context, lookup logstream.Lookup, work func() error) error {
	var since time.Time
	for delay := time.Second; ; delay = min(2*delay, 15*time.Second) {
		c.mu.Lock()
		err := work()
		c.mu.Unlock()
		if err == nil || errors.Is(err, store.ErrNotFound) || ctx.Err() != nil {
			return err
		}
		if since.IsZero() {
			since = time.Now()
			klog.InfoS("Waiting for the file store to take a log", "job", c.record.Job, "replica", c.log.Replica, "cause", err)
		}
		if pod, _ := lookup(); pod == nil && time.Since(since) > outagePatience {
			return err
		}
		select {
		case <-ctx.Done():
		case <-time.After(delay):
		}
	}
}
