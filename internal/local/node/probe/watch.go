package probe

import (
	"cmp"
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
)

const (
	defaultPeriodSeconds    = 10
	defaultFailureThreshold = 3
)

// Health is what hooks and probes have found out about one run.
type Health struct {
	// Started is set once the postStart hook and the startup probe have passed.
	Started bool
	Ready   bool
	// Fatal, if not empty, is why the run must be stopped.
	Fatal string
	// FatalGrace, if not nil, replaces the pod's grace period for that stop.
	FatalGrace *int64
}

// Initial returns the health of a run that has just begun.
func Initial(container *corev1.Container) Health {
	started := container.StartupProbe == nil && postStart(container) == nil
	return Health{Started: started, Ready: started && container.ReadinessProbe == nil}
}

func postStart(container *corev1.Container) *corev1.LifecycleHandler {
	if container.Lifecycle == nil {
		return nil
	}
	return container.Lifecycle.PostStart
}

// Watcher follows the health of one run.
type Watcher struct {
	Target    Target
	StartedAt time.Time
	// Changed receives each new health, one call at a time.
	Changed func(Health)
	// Warn receives each failure, with the reason for its event.
	Warn func(reason, message string)

	mutex  sync.Mutex
	health Health
}

// Watch goes on from a known health until ctx ends or nothing more can change.
func (w *Watcher) Watch(ctx context.Context, health Health) {
	w.health = health
	container := w.Target.Container
	if !health.Started && !w.start(ctx) {
		return
	}
	var probes sync.WaitGroup
	if probe := container.ReadinessProbe; probe != nil {
		probes.Go(func() {
			w.repeat(ctx, "Readiness", probe, func(passed bool) bool {
				w.update(func(health *Health) { health.Ready = passed })
				return true
			})
		})
	}
	if probe := container.LivenessProbe; probe != nil {
		w.repeat(ctx, "Liveness", probe, func(passed bool) bool {
			if !passed {
				w.fail("The container failed its liveness probe.", probe.TerminationGracePeriodSeconds)
			}
			return passed
		})
	}
	probes.Wait()
}

func (w *Watcher) start(ctx context.Context) bool {
	container := w.Target.Container
	if hook := postStart(container); hook != nil {
		if err := w.Target.Hook(ctx, hook); ctx.Err() != nil {
			return false
		} else if err != nil {
			w.Warn("FailedPostStartHook", "The postStart hook failed: "+err.Error())
			w.fail("The container's postStart hook failed.", nil)
			return false
		}
	}
	started := true
	if probe := container.StartupProbe; probe != nil {
		started = false
		w.repeat(ctx, "Startup", probe, func(passed bool) bool {
			if started = passed; !passed {
				w.fail("The container failed its startup probe.", probe.TerminationGracePeriodSeconds)
			}
			return false
		})
	}
	if started {
		w.update(func(health *Health) { health.Started, health.Ready = true, container.ReadinessProbe == nil })
	}
	return started
}

// repeat runs a probe and calls verdict whenever a threshold is met, for as long
// as that returns true.
func (w *Watcher) repeat(ctx context.Context, kind string, probe *corev1.Probe, verdict func(passed bool) bool) {
	period := time.Duration(cmp.Or(probe.PeriodSeconds, defaultPeriodSeconds)) * time.Second
	next := w.StartedAt.Add(time.Duration(probe.InitialDelaySeconds) * time.Second)
	var passes, failures int32
	for sleep(ctx, time.Until(next)) {
		next = time.Now().Add(period)
		if err := w.Target.check(ctx, probe); ctx.Err() != nil {
			return
		} else if err != nil {
			w.Warn("Unhealthy", kind+" probe failed: "+err.Error())
			passes, failures = 0, failures+1
		} else {
			passes, failures = passes+1, 0
		}
		decided := passes >= cmp.Or(probe.SuccessThreshold, 1) || failures >= cmp.Or(probe.FailureThreshold, defaultFailureThreshold)
		if decided && !verdict(passes > 0) {
			return
		}
	}
}

func (w *Watcher) fail(cause string, grace *int64) {
	w.update(func(health *Health) { health.Fatal, health.FatalGrace = cause, grace })
}

func (w *Watcher) update(change func(*Health)) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	before := w.health
	if change(&w.health); w.health != before {
		w.Changed(w.health)
	}
}
