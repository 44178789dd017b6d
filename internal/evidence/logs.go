package evidence

import (
	"context"
	"io"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/trainyard-ml/trainyard/internal/diagnose"
	"github.com/trainyard-ml/trainyard/internal/logstream"
	"github.com/trainyard-ml/trainyard/internal/observe"
)

const (
	// Of mostLogs replicas, the last tailLines are kept, each cut at longestLine. A limit on the bytes would cut off the end.
	mostLogs, tailLines, longestLine = 64, 400, 2000
	parallelLogs                     = 8
)

// mayHaveFailed is true of a run that is gone, too, as its log may tell.
func (r *run) mayHaveFailed() bool {
	return !r.Stopped && (r.Exit != nil && r.Exit.ExitCode != 0 || r.Pod == nil || r.Pod.Status.Phase == corev1.PodFailed)
}

// mayWait reports whether one of its ranks has stood still for longer than a step takes.
func (r *run) mayWait() bool {
	return !r.started.IsZero() && r.Report != nil && slices.ContainsFunc(r.Report.Processes, func(p observe.Process) bool {
		return p.Group != nil && p.Still != nil && p.At-p.Still.Since > diagnose.SettlingTime.Seconds()
	})
}

// worthReading chooses among runs. If one has failed or waits, the cause may be in the log of any.
func (g *gathering) worthReading(runs []*run) []*run {
	runs = slices.DeleteFunc(slices.Clone(runs), func(r *run) bool { return r.Pod != nil && r.Exit == nil && r.started.IsZero() && r.stored == nil })
	if !slices.ContainsFunc(runs, (*run).mayHaveFailed) && !slices.ContainsFunc(runs, (*run).mayWait) {
		return nil
	}
	end := func(r *run) time.Time {
		if r.Exit == nil || r.Exit.ExitCode == 0 {
			return g.Now
		}
		return r.Exit.FinishedAt.Time
	}
	slices.SortStableFunc(runs, func(a, b *run) int { return end(a).Compare(end(b)) })
	return runs[:min(len(runs), mostLogs)]
}

func (g *gathering) readLogs(ctx context.Context) {
	chosen := g.worthReading(g.latest)
	if len(chosen) == 0 && (g.Thorough || g.Job.Ended) { // for the loss that it prints
		if i := slices.IndexFunc(g.latest, func(r *run) bool {
			return r.Role != "ps" && r.Role != "evaluator" && (r.Exit != nil || !r.started.IsZero())
		}); i >= 0 {
			chosen = g.latest[i : i+1]
		}
	}
	var group errgroup.Group
	var mu sync.Mutex
	group.SetLimit(parallelLogs)
	for _, r := range slices.Concat(chosen, g.worthReading(g.earlier)) {
		group.Go(func() error {
			if err := g.readLog(ctx, r); err != nil {
				mu.Lock()
				defer mu.Unlock()
				g.unread("A log", err, "first-failure")
			}
			return nil
		})
	}
	_ = group.Wait()
}

// readLog asks the node, which is never behind, and otherwise the store.
func (g *gathering) readLog(ctx context.Context, r *run) (err error) {
	if r.Pod != nil {
		options := &corev1.PodLogOptions{Container: r.Container, Previous: r.previous, Timestamps: true, TailLines: new(int64(tailLines))}
		if err = r.keepTail(g.Core.Pods(r.Pod.Namespace).GetLogs(r.Pod.Name, options).Stream(ctx)); err == nil && len(r.Log) > 0 {
			return nil
		}
	}
	if r.stored != nil {
		return r.keepTail(g.Files.OpenLog(ctx, g.job, *r.stored))
	}
	return err
}

func (r *run) keepTail(log io.ReadCloser, err error) error {
	if r.Log = nil; err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	reader := logstream.Container{Emit: func(at time.Time, text []byte) {
		// What has no time is the kubelet's, and a stored log goes on into later runs.
		if !at.IsZero() && (!r.previous || at.Before(r.Exit.FinishedAt.Add(stampError))) {
			r.Log = append(r.Log[max(len(r.Log)+1-tailLines, 0):], diagnose.Line{At: at, Text: string(text[:min(len(text), longestLine)])})
		}
	}}
	return reader.Replay(log)
}
