// Package logstream reads one container's log through its restarts and through
// breaks in the connection, giving each line once.
package logstream

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/trainyard-ml/trainyard/internal/job"
)

const (
	// maxFailures is how often the log of a container that has ended is asked for.
	maxFailures = 5
	retryDelay  = time.Second
)

// RestartMark is the line that a stored log has before each later run of its container. Emit never gets it.
const RestartMark = "[trainyard: the container was restarted]"

// ErrGone says that a pod was deleted before any of its log was read.
var ErrGone = errors.New("was deleted before its log could be read")

// Container reads a container's log.
type Container struct {
	Pods typedcorev1.PodsGetter
	Name string
	// Tail, if set, is how many earlier lines are given.
	Tail *int64
	// Emit gets each line. The text is valid only during the call.
	Emit func(at time.Time, text []byte)
	// Skipped, if set, gets in their turn the redraws of a bar that Emit does not.
	Skipped func(at time.Time, text []byte)
	// Exact says that the node ends a stream only when its run has ended, as local mode's does.
	Exact bool
	// Opened, if set, is called whenever the node has begun to send the log.
	Opened func()
	// Restarted, if set, is called before the first line of each later run, with a time between the two.
	Restarted func(at time.Time)

	position cursor
}

// Lookup returns a pod, or nil once it is gone, and a channel that closes when that may have changed.
type Lookup func() (*corev1.Pod, <-chan struct{})

// Replay gives the lines of a stored copy of the log. Later reads go on from its end.
func (c *Container) Replay(stored io.Reader) error {
	return c.position.copyLines(stored, func(at time.Time, text []byte) {
		if string(text) != RestartMark {
			c.Emit(at, text)
		} else if c.Restarted != nil {
			c.Restarted(at)
		}
	}, c.Skipped)
}

// noticeRestart looks at a stream's first line. One of the run that has been read so far starts with a line that is known.
func (c *Container) noticeRestart(log io.Reader) io.Reader {
	buffered := bufio.NewReader(log)
	stamp, _ := buffered.ReadSlice(' ')
	if at, err := time.Parse(time.RFC3339Nano, strings.TrimSpace(string(stamp))); err == nil && at.After(c.position.at) {
		c.Restarted(at.Add(-time.Nanosecond))
	}
	return io.MultiReader(strings.NewReader(string(stamp)), buffered)
}

// Print gives what has been logged so far.
func (c *Container) Print(ctx context.Context, pod *corev1.Pod) error {
	// The run before is the one that shows why the container was restarted.
	if statusOf(pod, c.Name).RestartCount > 0 && c.Tail == nil {
		_ = c.read(ctx, pod, corev1.PodLogOptions{Previous: true}) // the node may have dropped it
	}
	return c.read(ctx, pod, corev1.PodLogOptions{TailLines: c.Tail})
}

// Follow gives the log until the container will log no more.
func (c *Container) Follow(ctx context.Context, lookup Lookup) error {
	options := corev1.PodLogOptions{Follow: true, TailLines: c.Tail}
	opened, restarts := false, int32(0)
	// whole says that the run of that restart count has been read to its end.
	whole := false
	for failures := 0; ; {
		pod, changed := lookup()
		status := statusOf(pod, c.Name)
		switch {
		case status == nil && opened:
			return nil
		case status == nil:
			return ErrGone
		case status.RestartCount > restarts && options.TailLines == nil: // a short run may have come and gone unseen
			_ = c.read(ctx, pod, corev1.PodLogOptions{Previous: true})
		}
		var err error
		if !whole || status.RestartCount != restarts {
			before := c.position
			if err = c.read(ctx, pod, options); err == nil || !c.position.at.Equal(before.at) || c.position.count != before.count {
				options.TailLines, opened = nil, true
			}
			whole, restarts = c.Exact && err == nil && status.State.Waiting == nil, status.RestartCount
		}
		ended := Over(pod, status)
		if ended && err != nil {
			failures++
		}
		switch {
		case ctx.Err() != nil, ended && (err == nil || opened && apierrors.IsNotFound(err)):
			return nil
		case failures >= maxFailures, apierrors.IsForbidden(err):
			return err
		}
		var retry <-chan time.Time
		if err != nil || status.State.Running != nil && !whole {
			retry = time.After(retryDelay)
		}
		select {
		case <-ctx.Done():
		case <-changed:
		case <-retry:
		}
	}
}

func (c *Container) read(ctx context.Context, pod *corev1.Pod, options corev1.PodLogOptions) error {
	if options.Container, options.Timestamps = c.Name, true; !c.position.at.IsZero() {
		options.SinceTime = &metav1.Time{Time: c.position.at}
	}
	log, err := c.Pods.Pods(pod.Namespace).GetLogs(pod.Name, &options).Stream(ctx)
	if err == nil {
		defer func() { _ = log.Close() }()
		if c.Opened != nil && !options.Previous {
			c.Opened()
		}
		if c.Restarted != nil && options.SinceTime != nil && statusOf(pod, c.Name).RestartCount > 0 {
			err = c.Replay(c.noticeRestart(log))
		} else {
			err = c.Replay(log)
		}
	}
	if err != nil {
		return fmt.Errorf("reading the log of pod %s: %w", pod.Name, err)
	}
	return nil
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

// Begun reports whether a container has a log.
func Begun(status corev1.ContainerStatus) bool {
	return status.State.Waiting == nil && status.State != (corev1.ContainerState{}) || status.LastTerminationState.Terminated != nil
}

// Over reports whether a container will log no more.
func Over(pod *corev1.Pod, status *corev1.ContainerStatus) bool {
	exit := status.State.Terminated
	if job.Ended(pod) || exit == nil {
		return job.Ended(pod)
	}
	i := slices.IndexFunc(pod.Spec.InitContainers, func(container corev1.Container) bool { return container.Name == status.Name })
	if i >= 0 {
		return exit.ExitCode == 0 && !job.IsSidecar(&pod.Spec.InitContainers[i])
	}
	return pod.Spec.RestartPolicy == corev1.RestartPolicyNever || pod.Spec.RestartPolicy == corev1.RestartPolicyOnFailure && exit.ExitCode == 0
}
