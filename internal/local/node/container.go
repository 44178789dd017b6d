package node

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/trainyard-ml/trainyard/internal/local/node/lifecycle"
	"github.com/trainyard-ml/trainyard/internal/local/node/podlog"
	"github.com/trainyard-ml/trainyard/internal/local/node/probe"
	"github.com/trainyard-ml/trainyard/internal/local/node/shim"
	"github.com/trainyard-ml/trainyard/internal/observe/watch"
)

const (
	maxMessageBytes = 4096
	logMessageLines = 80
	logMessageBytes = 2048
)

// container is a worker's knowledge of one container.
type container struct {
	lifecycle.Container
	spec *corev1.Container
	// giveUp cancels the attempt to start that is under way.
	giveUp context.CancelFunc

	// The rest is about the current run.
	awaited    bool
	stopProbes context.CancelFunc
	killAt     time.Time
	// watched says that the run has had its watcher, if it is to have one.
	watched bool
	watcher *watch.Watcher
}

// recall finds a container's last two runs, on disk or else in the pod's status.
func (w *worker) recall(c *container, pod *corev1.Pod) {
	for _, number := range w.dir.runNumbers(c.spec.Name) {
		if run := w.readRun(c, number); c.Current == nil {
			c.Current = run
		} else if c.Previous == nil {
			c.Previous = run
		}
	}
	c.Health = probe.Initial(c.spec)
	status := containerStatus(pod, c.spec.Name)
	switch {
	case status.ContainerID == "":
	case c.Current == nil || c.Current.Number < status.RestartCount:
		// Its files are lost, but it did run, and so must not start as if it had not.
		c.Current, c.Previous = lostRun(status.RestartCount), c.Current
		if ended := status.State.Terminated; ended != nil {
			c.Current.StartedAt = ended.StartedAt.Time
			c.Current.Exit = &shim.Exit{Code: ended.ExitCode, At: ended.FinishedAt.Time, Reason: ended.Reason, Message: ended.Message}
		}
	case c.Current.Number == status.RestartCount && status.Started != nil && *status.Started:
		c.Health = probe.Health{Started: true, Ready: status.Ready || c.spec.ReadinessProbe == nil}
	}
}

// containerSpec returns the init or main container of that name, or nil.
func containerSpec(pod *corev1.Pod, name string) *corev1.Container {
	for _, spec := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		if spec.Name == name {
			return &spec
		}
	}
	return nil
}

func containerStatus(pod *corev1.Pod, name string) corev1.ContainerStatus {
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if status.Name == name {
			return status
		}
	}
	return corev1.ContainerStatus{}
}

func lostRun(number int32) *lifecycle.Run {
	return &lifecycle.Run{Number: number, Exit: &shim.Exit{Code: 137, At: time.Now(), Reason: shim.ReasonLost,
		Message: "The files that record this container's run are gone, so the exit code is unknown."}}
}

// readRun returns nil for a run that never began.
func (w *worker) readRun(c *container, number int32) *lifecycle.Run {
	state, err := w.dir.run(c.spec.Name, number).State()
	if err != nil {
		return nil
	}
	if state.Exit != nil && state.Exit.Message == "" {
		state.Exit.Message = w.terminationMessage(c, number, state.Exit.Code != 0)
	}
	notes := state.Spec.Notes
	return &lifecycle.Run{Number: number, ImageID: notes.ImageID, Streak: notes.Streak, StartedAt: state.StartedAt, Exit: state.Exit}
}

func (w *worker) terminationMessage(c *container, number int32, failed bool) string {
	var message strings.Builder
	if file, err := os.OpenFile(w.dir.message(c.spec.Name, number), os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0); err == nil {
		_, _ = io.CopyN(&message, file, maxMessageBytes)
		_ = file.Close()
	}
	text := message.String()
	if text == "" && failed && c.spec.TerminationMessagePolicy == corev1.TerminationMessageFallbackToLogsOnError {
		_ = podlog.Copy(context.Background(), &message, string(w.dir.run(c.spec.Name, number)), podlog.Options{TailLines: new(int64(logMessageLines))})
		text = strings.Clone(message.String()[max(0, message.Len()-logMessageBytes):])
	}
	return strings.ToValidUTF8(text, "?")
}

// observe refreshes a live run, and has the worker woken when it or its health changes.
func (w *worker) observe(ctx context.Context, c *container, pod *corev1.Pod) {
	if c.Current == nil || c.Current.Exit != nil {
		return
	}
	number, wasStarted := c.Current.Number, !c.Current.StartedAt.IsZero()
	if c.Current = w.readRun(c, number); c.Current == nil {
		c.Current = lostRun(number)
	}
	if !wasStarted && !c.Current.StartedAt.IsZero() {
		w.event(pod, c.spec, corev1.EventTypeNormal, "Started", "Started container "+c.spec.Name)
	}
	if exit := c.Current.Exit; exit != nil {
		if exit.Reason == shim.ReasonStartError || exit.Reason == shim.ReasonLost {
			w.event(pod, c.spec, corev1.EventTypeWarning, "Failed", exit.Message)
		}
		if c.stopProbes != nil {
			c.stopProbes()
		}
		return
	}
	if !c.awaited {
		c.awaited = true
		ended := w.dir.run(c.spec.Name, number).Ended()
		w.tasks.Go(func() {
			select {
			case <-ended:
				w.wake()
			case <-ctx.Done():
			}
		})
	}
	if c.stopProbes == nil && !c.Current.StartedAt.IsZero() {
		w.watchHealth(ctx, c, pod)
	}
}

func (w *worker) watchHealth(ctx context.Context, c *container, pod *corev1.Pod) {
	ctx, c.stopProbes = context.WithCancel(ctx)
	spec, number, health := c.spec, c.Current.Number, c.Health
	watcher := &probe.Watcher{
		Target:    w.target(c),
		StartedAt: c.Current.StartedAt,
		Warn:      func(reason, message string) { w.event(pod, spec, corev1.EventTypeWarning, reason, message) },
		Changed: func(health probe.Health) {
			w.post(ctx, func() {
				if c.Current.Number == number {
					c.Health = health
				}
			})
		},
	}
	w.tasks.Go(func() { watcher.Watch(ctx, health) })
}

func (w *worker) target(c *container) probe.Target {
	run := w.dir.run(c.spec.Name, c.Current.Number)
	return probe.Target{Container: c.spec, Exec: func(ctx context.Context, argv []string) error {
		return run.Exec(ctx, w.node.Executable, argv)
	}}
}

func (w *worker) start(ctx context.Context, c *container, pod *corev1.Pod, start lifecycle.Start) {
	attempt, giveUp := context.WithCancel(ctx)
	c.Starting, c.giveUp = true, giveUp
	if start.Number > 0 && c.Blocked == nil {
		w.event(pod, c.spec, corev1.EventTypeWarning, "BackOff", "Restarting container "+c.spec.Name+" after a back-off")
	}
	spec := containerSpec(pod, c.spec.Name) // The image may have been corrected since.
	c.spec = spec
	w.tasks.Go(func() {
		defer giveUp()
		err := w.launch(attempt, pod, spec, start)
		givenUp := attempt.Err() != nil
		w.post(ctx, func() {
			c.Starting = false
			if err == nil {
				w.begin(c, start.Number)
			} else if !givenUp {
				w.block(c, pod, err)
			}
		})
	})
}

// begin makes a run that was just launched the current one, for observe to read.
func (w *worker) begin(c *container, number int32) {
	facts := lifecycle.Container{Current: &lifecycle.Run{Number: number}, Previous: c.Current, Health: probe.Initial(c.spec)}
	*c = container{spec: c.spec, Container: facts}
	w.dir.prune(c.spec.Name, number-1)
}

func (w *worker) block(c *container, pod *corev1.Pod, err error) {
	blocked := &lifecycle.Blocked{Reason: lifecycle.ReasonConfigError, Message: err.Error(), At: time.Now(), Count: 1}
	event := "Failed"
	if failure, ok := errors.AsType[*startError](err); ok {
		blocked.Reason = failure.reason
	} else if errors.As(err, &mountError{}) {
		event = "FailedMount"
	}
	if c.Blocked != nil && c.Blocked.Reason == blocked.Reason {
		blocked.Count += c.Blocked.Count
	}
	if c.Blocked == nil || c.Blocked.Message != blocked.Message {
		w.event(pod, c.spec, corev1.EventTypeWarning, event, blocked.Message)
	}
	c.Blocked = blocked
}

// stop runs the preStop hook and signals the run, once; a repeated request counts
// only if it brings the deadline forward.
func (w *worker) stop(ctx context.Context, c *container, pod *corev1.Pod, stop lifecycle.Stop) {
	killAt, first := stop.Since.Add(stop.Grace), c.killAt.IsZero()
	if !first && !killAt.Before(c.killAt) {
		return
	}
	c.killAt = killAt
	var hook *corev1.LifecycleHandler
	if first {
		w.event(pod, c.spec, corev1.EventTypeNormal, "Killing", strings.TrimSpace("Stopping container "+c.spec.Name+". "+stop.Cause))
		if c.spec.Lifecycle != nil && stop.Grace > 0 {
			hook = c.spec.Lifecycle.PreStop
		}
	}
	spec, target, run := c.spec, w.target(c), w.dir.run(c.spec.Name, c.Current.Number)
	w.tasks.Go(func() {
		if hook != nil {
			limited, cancel := context.WithDeadline(ctx, killAt)
			defer cancel()
			if err := target.Hook(limited, hook); ctx.Err() != nil {
				return // Whoever takes over the pod stops it.
			} else if err != nil {
				w.event(pod, spec, corev1.EventTypeWarning, "FailedPreStopHook", "The preStop hook failed: "+err.Error())
			}
		}
		for ctx.Err() == nil {
			err := run.Stop(max(time.Until(killAt), lifecycle.MinimumGrace), stop.Cause)
			if err == nil {
				return
			}
			slog.Warn("cannot stop a container", "pod", w.key, "container", spec.Name, "error", err)
			time.Sleep(retryDelay)
		}
	})
}
