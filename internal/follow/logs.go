package follow

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trainyard-ml/trainyard/internal/job"
	"github.com/trainyard-ml/trainyard/internal/target"
	"github.com/trainyard-ml/trainyard/internal/workload"
)

// maxFailures is how often the log of a container that has ended is asked for.
const maxFailures = 5

// Line is one line of a container's log. Text is valid only during the call that gets it.
type Line struct {
	Replica string
	// Container is set unless it is the pod's main one.
	Container string
	Text      []byte
}

// Logs reads the logs of a job's containers.
type Logs struct {
	Target *target.Target
	// Replica, if set, selects one.
	Replica string
	// Tail, if set, is how many of each container's earlier lines are shown.
	Tail *int64
	// Emit and Warn are called from several goroutines.
	Emit func(Line)
	Warn func(error)

	streams map[streamKey]chan struct{}
}

type streamKey struct {
	pod       types.UID
	container string
}

func (l *Logs) selects(pod *corev1.Pod) bool {
	return l.Replica == "" || l.Replica == workload.ReplicaName(pod) || l.Replica == pod.Name
}

func hasLog(status corev1.ContainerStatus) bool {
	return status.State.Waiting == nil && status.State != (corev1.ContainerState{}) || status.LastTerminationState.Terminated != nil
}

// Print emits what the pods have logged so far, one container after another,
// and returns how many containers have a log.
func (l *Logs) Print(ctx context.Context, pods []*corev1.Pod) (int, error) {
	workload.SortPods(pods)
	count := 0
	var errs []error
	for _, pod := range pods {
		for _, status := range job.ContainerStatuses(pod) {
			if l.selects(pod) && hasLog(status) {
				count++
				var position cursor
				// The run before is the one that shows why the container was restarted.
				if status.RestartCount > 0 && l.Tail == nil {
					_ = l.read(ctx, pod, &position, corev1.PodLogOptions{Container: status.Name, Previous: true}) // the node may have dropped it
				}
				errs = append(errs, l.read(ctx, pod, &position, corev1.PodLogOptions{Container: status.Name, TailLines: l.Tail}))
			}
		}
	}
	return count, errors.Join(errs...)
}

// Start begins to follow those of the view's containers that have begun to log.
func (l *Logs) Start(ctx context.Context, watcher *Watcher, view View) {
	if l.streams == nil {
		l.streams = map[streamKey]chan struct{}{}
	}
	for _, pod := range view.Pods {
		for _, status := range job.ContainerStatuses(pod) {
			if key := (streamKey{pod.UID, status.Name}); l.selects(pod) && hasLog(status) && l.streams[key] == nil {
				done := make(chan struct{})
				l.streams[key] = done
				go func() {
					defer close(done)
					l.stream(ctx, watcher, key, pod.Name, status.RestartCount)
				}()
			}
		}
	}
}

// stream follows one container through its restarts.
func (l *Logs) stream(ctx context.Context, watcher *Watcher, key streamKey, podName string, restarts int32) {
	if l.Tail == nil {
		restarts = 0
	}
	opened := false
	var position cursor
	options := corev1.PodLogOptions{Container: key.container, Follow: true, TailLines: l.Tail}
	for failures := 0; ; {
		pod, changed := watcher.pod(key.pod)
		status := statusOf(pod, key.container)
		if status == nil {
			if !opened {
				l.Warn(fmt.Errorf("pod %s was deleted before its log could be read", podName))
			}
			return
		}
		if status.RestartCount > restarts { // a short run may have come and gone unseen
			restarts = status.RestartCount
			_ = l.read(ctx, pod, &position, corev1.PodLogOptions{Container: key.container, Previous: true})
		}
		err := l.read(ctx, pod, &position, options)
		if err == nil || !position.at.IsZero() {
			options.TailLines, opened = nil, true
		}
		ended := over(pod, status)
		if ended && err != nil {
			failures++
		}
		switch {
		case ctx.Err() != nil, ended && (err == nil || opened && apierrors.IsNotFound(err)):
			return
		case failures >= maxFailures, apierrors.IsForbidden(err):
			l.Warn(err)
			return
		}
		select {
		case <-ctx.Done():
		case <-changed:
		case <-time.After(tick):
		}
	}
}

func statusOf(pod *corev1.Pod, container string) *corev1.ContainerStatus {
	if pod == nil {
		return nil
	}
	statuses := job.ContainerStatuses(pod)
	if i := slices.IndexFunc(statuses, func(status corev1.ContainerStatus) bool { return status.Name == container }); i >= 0 {
		return &statuses[i]
	}
	return nil
}

// over reports whether a container will log no more.
func over(pod *corev1.Pod, status *corev1.ContainerStatus) bool {
	exit := status.State.Terminated
	if job.Ended(pod) || exit == nil {
		return job.Ended(pod)
	}
	i := slices.IndexFunc(pod.Spec.InitContainers, func(container corev1.Container) bool { return container.Name == status.Name })
	if i >= 0 {
		return exit.ExitCode == 0 && pod.Spec.InitContainers[i].RestartPolicy == nil
	}
	return pod.Spec.RestartPolicy == corev1.RestartPolicyNever || pod.Spec.RestartPolicy == corev1.RestartPolicyOnFailure && exit.ExitCode == 0
}

func (l *Logs) read(ctx context.Context, pod *corev1.Pod, position *cursor, options corev1.PodLogOptions) error {
	if options.Timestamps = true; !position.at.IsZero() {
		options.SinceTime = &metav1.Time{Time: position.at}
	}
	line := Line{Replica: workload.ReplicaName(pod)}
	if options.Container != workload.MainContainer(pod) {
		line.Container = options.Container
	}
	log, err := l.Target.Clientset.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, &options).Stream(ctx)
	if err == nil {
		defer func() { _ = log.Close() }()
		err = position.copyLines(log, func(text []byte) {
			line.Text = text
			l.Emit(line)
		})
	}
	if err != nil {
		return fmt.Errorf("reading the log of pod %s: %w", pod.Name, err)
	}
	return nil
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
			live[streamKey{pod.UID, status.Name}] = !over(pod, &status)
		}
	}
	for key, done := range l.streams {
		if !live[key] {
			<-done
		}
	}
	return view
}
