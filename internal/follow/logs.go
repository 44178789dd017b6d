package follow

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trainyard-ml/trainyard/internal/job"
	"github.com/trainyard-ml/trainyard/internal/logstream"
	"github.com/trainyard-ml/trainyard/internal/naming"
	"github.com/trainyard-ml/trainyard/internal/target"
	"github.com/trainyard-ml/trainyard/internal/workload"
)

// Line is one line of a container's log. Text is valid only during the call that gets it.
type Line struct {
	Attempt int
	Replica string
	// Container is set unless it is the pod's main one.
	Container string
	Text      []byte
}

// Logs reads the logs of a job's containers.
type Logs struct {
	Target *target.Target
	// Replica and Attempt, if set, select one.
	Replica string
	Attempt *int
	// Admits, if set, selects among the pods that exist.
	Admits func(*corev1.Pod) bool
	// Tail, if set, is how many of each container's earlier lines are shown.
	Tail *int64
	// Stored holds what nodes no longer have.
	Stored Stored
	// Emit and Warn are called from several goroutines.
	Emit func(Line)
	Warn func(error)

	streams map[streamKey]chan struct{}
}

type streamKey struct {
	pod       types.UID
	container string
}

func (l *Logs) selects(attempt int, replica, podName string) bool {
	return (l.Attempt == nil || *l.Attempt == attempt) && (l.Replica == "" || l.Replica == replica || l.Replica == podName)
}

// containers lists the selected containers of a pod that have a log.
func (l *Logs) containers(pod *corev1.Pod) []string {
	var names []string
	for _, status := range job.ContainerStatuses(pod) {
		if l.selects(job.AttemptOf(pod), naming.ReplicaName(pod), pod.Name) && logstream.Begun(status) && (l.Admits == nil || l.Admits(pod)) {
			names = append(names, status.Name)
		}
	}
	return names
}

// open returns a reader of a container's log that has given the stored part,
// as a node keeps only the end of a log, and only that of the last two runs.
func (l *Logs) open(ctx context.Context, pod *corev1.Pod, container string) *logstream.Container {
	line := Line{Attempt: job.AttemptOf(pod), Replica: naming.ReplicaName(pod)}
	if container != naming.MainContainer(pod) {
		line.Container = container
	}
	reader := &logstream.Container{Pods: l.Target.Clientset.CoreV1(), Name: container, Tail: l.Tail, Exact: l.Target.IsLocal(), Emit: func(_ time.Time, text []byte) {
		line.Text = text
		l.Emit(line)
	}}
	if log, found := l.Stored.find(pod.UID, container); found && l.Tail == nil {
		if err := l.Stored.Replay(ctx, log, reader); err != nil {
			l.Warn(err)
		}
	}
	return reader
}

// Print emits what the pods have logged so far, one container after another,
// and returns how many containers have a log.
func (l *Logs) Print(ctx context.Context, pods []*corev1.Pod) (int, error) {
	workload.SortPods(pods)
	count := 0
	var errs []error
	for _, pod := range pods {
		for _, container := range l.containers(pod) {
			count++
			errs = append(errs, l.open(ctx, pod, container).Print(ctx, pod))
		}
	}
	return count, errors.Join(errs...)
}

// PrintAll is PrintPast and Print, an attempt at a time, as a step's failed pods outlast its later ones.
func (l *Logs) PrintAll(ctx context.Context, pods []*corev1.Pod) (count int, err error) {
	var attempts []int
	for _, log := range l.Stored.Logs {
		attempts = append(attempts, log.Attempt)
	}
	for _, pod := range pods {
		attempts = append(attempts, job.AttemptOf(pod))
	}
	slices.Sort(attempts)
	for _, attempt := range slices.Compact(attempts) {
		if one := *l; l.Attempt == nil || *l.Attempt == attempt {
			one.Attempt = &attempt
			past, pastErr := one.PrintPast(ctx, pods)
			present, presentErr := one.Print(ctx, pods)
			count, err = count+past+present, errors.Join(err, pastErr, presentErr)
		}
	}
	return count, err
}

// Start begins to follow those of the view's containers that have begun to log.
func (l *Logs) Start(ctx context.Context, watcher *Watcher, view View) {
	if l.streams == nil {
		l.streams = map[streamKey]chan struct{}{}
	}
	for _, pod := range view.Pods {
		for _, container := range l.containers(pod) {
			if key := (streamKey{pod.UID, container}); l.streams[key] == nil {
				done := make(chan struct{})
				l.streams[key] = done
				go func() {
					defer close(done)
					l.stream(ctx, watcher, pod, container)
				}()
			}
		}
	}
}

func (l *Logs) stream(ctx context.Context, watcher *Watcher, pod *corev1.Pod, container string) {
	err := l.open(ctx, pod, container).Follow(ctx, func() (*corev1.Pod, <-chan struct{}) { return watcher.pod(pod.UID) })
	if errors.Is(err, logstream.ErrGone) {
		err = fmt.Errorf("pod %s %w; trainyard logs may have it", pod.Name, err)
	}
	if err != nil {
		l.Warn(err)
	}
}

// Drain gives a job's last replicas some time to end, and then waits until the
// logs of all that have ended are shown. It returns the last view.
func (l *Logs) Drain(ctx context.Context, watcher *Watcher, patience time.Duration, awaited func(*corev1.Pod) bool) View {
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var view View
	_ = watcher.Until(limited, func(string) {}, func(current View) bool {
		view = current
		l.Start(ctx, watcher, view)
		return !slices.ContainsFunc(view.Pods, func(pod *corev1.Pod) bool { return !job.Ended(pod) && awaited(pod) })
	})
	live := map[streamKey]bool{}
	for _, pod := range view.Pods {
		for _, status := range job.ContainerStatuses(pod) {
			live[streamKey{pod.UID, status.Name}] = !logstream.Over(pod, &status)
		}
	}
	for key, done := range l.streams {
		if !live[key] {
			<-done
		}
	}
	return view
}
