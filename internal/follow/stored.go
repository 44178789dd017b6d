package follow

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trainyard-ml/trainyard/internal/logstream"
	"github.com/trainyard-ml/trainyard/internal/naming"
	"github.com/trainyard-ml/trainyard/internal/store"
)

// Stored is a job's logs in the file store. The zero value has none.
type Stored struct {
	files store.Files
	job   store.Job
	// Logs are in the order of attempts, and then of replicas.
	Logs []store.Log
}

// ListStored finds a job's stored logs.
func ListStored(ctx context.Context, files store.Files, job store.Job) (Stored, error) {
	logs, err := files.Logs(ctx, job)
	if errors.Is(err, store.ErrNotFound) {
		err = nil
	}
	slices.SortFunc(logs, func(a, b store.Log) int {
		return cmp.Or(cmp.Compare(a.Attempt, b.Attempt), naming.CompareReplicas(a.Replica, b.Replica),
			cmp.Compare(a.PodCreated, b.PodCreated), cmp.Compare(a.Pod, b.Pod), cmp.Compare(a.Container, b.Container))
	})
	return Stored{files: files, job: job, Logs: logs}, err
}

func (s Stored) find(pod types.UID, container string) (store.Log, bool) {
	i := slices.IndexFunc(s.Logs, func(log store.Log) bool { return log.Pod == string(pod) && log.Container == container })
	if i < 0 {
		return store.Log{}, false
	}
	return s.Logs[i], true
}

// Replay has a reader emit one of the logs.
func (s Stored) Replay(ctx context.Context, log store.Log, reader *logstream.Container) error {
	content, err := s.files.OpenLog(ctx, s.job, log)
	if err == nil {
		defer func() { _ = content.Close() }()
		err = reader.Replay(content)
	}
	if err != nil {
		return fmt.Errorf("reading the stored log of %s: %w", log.Replica, err)
	}
	return nil
}

// PrintPast emits the stored logs of the pods that are gone, and returns how many there are.
func (l *Logs) PrintPast(ctx context.Context, pods []*corev1.Pod) (int, error) {
	count := 0
	var errs []error
	for _, log := range l.Stored.Logs {
		if l.selects(log.Attempt, log.Replica, l.Stored.job.Name+"-"+log.Replica) &&
			!slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return string(pod.UID) == log.Pod }) {
			count++
			errs = append(errs, l.printStored(ctx, log))
		}
	}
	return count, errors.Join(errs...)
}

func (l *Logs) printStored(ctx context.Context, log store.Log) error {
	line := Line{Attempt: log.Attempt, Replica: log.Replica}
	if !log.Main {
		line.Container = log.Container
	}
	emit := func(text []byte) {
		line.Text = text
		l.Emit(line)
	}
	var last [][]byte
	err := l.Stored.Replay(ctx, log, &logstream.Container{Emit: func(_ time.Time, text []byte) {
		if l.Tail == nil {
			emit(text)
		} else if last = append(last, bytes.Clone(text)); int64(len(last)) > *l.Tail {
			last = last[1:]
		}
	}})
	for _, text := range last {
		emit(text)
	}
	return err
}
