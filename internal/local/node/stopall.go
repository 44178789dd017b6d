package node

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/trainyard-ml/trainyard/internal/local/node/lifecycle"
	"github.com/trainyard-ml/trainyard/internal/local/node/shim"
)

const causeShutdown = "The container was stopped because local mode was shut down."

// Busy reports whether any process or container of the pods under dir lives.
func Busy(dir string) bool {
	dirs, _ := podDirs(dir)
	return slices.ContainsFunc(dirs, func(pod podDir) bool { return slices.ContainsFunc(pod.runs(), shim.Run.Busy) })
}

// StopAll ends every process and container of the pods under dir, each pod within
// its grace period and its sidecars last, and waits. If ctx ends first, it kills
// them. It needs no API server, and no node may be running, as that would restart them.
func StopAll(ctx context.Context, dir string) error {
	dirs, err := podDirs(dir)
	if err != nil {
		return err
	}
	errs := make([]error, len(dirs))
	var pods sync.WaitGroup
	for index, pod := range dirs {
		pods.Go(func() {
			if errs[index] = stopPod(ctx, pod, false); errs[index] != nil {
				for _, run := range pod.runs() {
					_ = run.Stop(0, causeShutdown)
				}
			}
		})
	}
	pods.Wait()
	return cmp.Or(errs...)
}

// stopPod ends a pod's runs from what is on disk alone. A forced stop gives all of
// them the minimum grace period, at once.
func stopPod(ctx context.Context, dir podDir, forced bool) error {
	type liveRun struct {
		shim.Run
		spec shim.Spec
	}
	var live []liveRun
	for _, run := range dir.runs() {
		if state, err := run.State(); err == nil && state.Exit == nil {
			if forced {
				state.Spec = shim.Spec{}
			}
			live = append(live, liveRun{run, state.Spec})
		}
	}
	slices.SortFunc(live, func(a, b liveRun) int { return cmp.Compare(b.spec.Notes.StopRank, a.spec.Notes.StopRank) })
	for began := time.Now(); len(live) > 0; {
		var err error
		count := 0
		for ; count < len(live) && live[count].spec.Notes.StopRank == live[0].spec.Notes.StopRank; count++ {
			grace := max(live[count].spec.Grace-time.Since(began), lifecycle.MinimumGrace)
			err = errors.Join(err, live[count].Stop(grace, causeShutdown))
		}
		if err != nil {
			return err
		}
		for _, run := range live[:count] {
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-run.Ended():
				_, _ = run.State() // Cleans up if the supervisor was killed meanwhile.
			}
		}
		live = live[count:]
	}
	return nil
}
