//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trainyard-ml/trainyard/test/chaos"
)

// harm is a kind of fault and the way to cause it.
type harm struct {
	chaos.Kind
	// part is what it hits. Faults on one part take turns, and all others overlap.
	part string
	// strike fails if there is no victim yet. It may return what heals the fault.
	strike func(chaos.Fault) (heal func(), _ error)
}

var errNoVictim = errors.New("there is no victim")

func (c *chaosRun) strikeAll(schedule []chaos.Fault, pace time.Duration, harms []harm) {
	limit := 2*pace*time.Duration(len(schedule)) + settleTimeout
	ctx, cancel := context.WithTimeout(c.Context(), limit)
	defer cancel()
	byKind, byPart := map[string]harm{}, map[string][]chaos.Fault{}
	for _, harm := range harms {
		byKind[harm.Name] = harm
	}
	for _, fault := range schedule {
		part := byKind[fault.Kind].part
		byPart[part] = append(byPart[part], fault)
	}
	var parts sync.WaitGroup
	for _, faults := range byPart {
		parts.Go(func() {
			for _, fault := range faults {
				if err := c.strike(ctx, fault, byKind[fault.Kind]); err != nil {
					c.Errorf("fault %s did not strike within the run's %s: %v", fault, limit, err)
					return
				}
			}
		})
	}
	parts.Wait()
}

func (c *chaosRun) strike(ctx context.Context, fault chaos.Fault, harm harm) error {
	if !pause(ctx, time.Until(c.began.Add(fault.At))) {
		return ctx.Err()
	}
	heal, err := harm.strike(fault)
	for ; err != nil; heal, err = harm.strike(fault) {
		if !pause(ctx, 300*time.Millisecond) {
			return err
		}
	}
	c.note(chaos.Event{What: chaos.Struck, Fault: fault.Number, Name: fault.Kind})
	if heal != nil {
		pause(ctx, fault.Hold)
		heal()
		c.note(chaos.Event{What: chaos.Healed, Fault: fault.Number})
	}
	return nil
}

// aim is told before a fault that may end a pod's processes, which excuses their running again.
func (c *chaosRun) aim(fault chaos.Fault, pod string) {
	c.note(chaos.Event{What: chaos.Aim, Fault: fault.Number, Name: fault.Kind, Pod: pod})
}

// podHarms are the same on both targets.
func (c *chaosRun) podHarms() []harm {
	return []harm{
		{chaos.Kind{Name: "delete-pod", Weight: 13}, "running pods", c.deletePods(deletion{}, corev1.PodPending, corev1.PodRunning)},
		{chaos.Kind{Name: "force-delete-pod", Weight: 8}, "running pods", c.deletePods(deletion{force: true}, corev1.PodRunning)},
		{chaos.Kind{Name: "force-delete-pods-of-job", Weight: 7}, "running pods", c.deletePods(deletion{force: true, withSiblings: true}, corev1.PodRunning)},
		{chaos.Kind{Name: "delete-finished-pod", Weight: 6}, "finished pods", c.deletePods(deletion{}, corev1.PodSucceeded)},
		{chaos.Kind{Name: "kill-rank", Weight: 12}, "processes", c.killWorkload(func(rank process) process { return rank })},
	}
}

type deletion struct{ force, withSiblings bool }

func (c *chaosRun) deletePods(how deletion, phases ...corev1.PodPhase) func(chaos.Fault) (func(), error) {
	return func(fault chaos.Fault) (func(), error) {
		pods, err := c.listPods(c.namespace)
		pods = slices.DeleteFunc(pods, func(pod corev1.Pod) bool {
			return pod.DeletionTimestamp != nil || !slices.Contains(phases, pod.Status.Phase)
		})
		if len(pods) == 0 {
			return nil, errors.Join(err, errNoVictim)
		}
		// The newest belong to runs that are under way.
		slices.SortStableFunc(pods, func(a, b corev1.Pod) int { return b.CreationTimestamp.Compare(a.CreationTimestamp.Time) })
		victim := pods[fault.Pick%min(len(pods), 10)]
		if err := c.deletePod(fault, victim, how.force); err != nil {
			return nil, err
		}
		for _, pod := range pods {
			if how.withSiblings && pod.UID != victim.UID && pod.OwnerReferences[0].UID == victim.OwnerReferences[0].UID {
				_ = c.deletePod(fault, pod, how.force) // its controller may have been quicker
			}
		}
		return nil, nil
	}
}

func (c *chaosRun) deletePod(fault chaos.Fault, pod corev1.Pod, force bool) error {
	options := metav1.NewPreconditionDeleteOptions(string(pod.UID))
	if force {
		options.GracePeriodSeconds = new(int64(0))
	}
	c.aim(fault, pod.Name)
	err := c.api.CoreV1().Pods(c.namespace).Delete(c.Context(), pod.Name, *options)
	// Local mode's fence is the next attempt, which it holds back until the pod's processes have ended.
	if err == nil && force && c.isCluster {
		c.note(chaos.Event{What: chaos.Gone, Fault: fault.Number})
	}
	return err
}

func (c *chaosRun) listPods(namespace string) ([]corev1.Pod, error) {
	list, err := c.api.CoreV1().Pods(namespace).List(c.Context(), metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

// killWorkload sends SIGKILL to a rank, or to a process that is found from it.
func (c *chaosRun) killWorkload(victimOf func(rank process) process) func(chaos.Fault) (func(), error) {
	kills := map[string]int{}
	return func(fault chaos.Fault) (func(), error) {
		// Each failure doubles the delay before a job's next attempt, so no run gets many.
		ranks := slices.DeleteFunc(c.ownProcesses(), func(p process) bool {
			return !p.isRank() || p.parent().isRank() || kills[p.env["CHAOS_RUN"]] >= 2
		})
		if len(ranks) == 0 {
			return nil, errNoVictim
		}
		rank := ranks[fault.Pick%len(ranks)]
		victim := victimOf(rank)
		if victim.pid == 0 {
			return nil, errNoVictim
		}
		c.aim(fault, rank.env["HOSTNAME"])
		kills[rank.env["CHAOS_RUN"]]++
		return nil, syscall.Kill(victim.pid, syscall.SIGKILL)
	}
}

// fillDisk takes all room on the small disk, and also what comes free, until it is healed.
func (c *chaosRun) fillDisk(chaos.Fault) (func(), error) {
	ballast, err := os.Create(filepath.Join(c.disk, "ballast"))
	if err != nil {
		return nil, err
	}
	block := make([]byte, 1<<20)
	fill := func() (err error) {
		for err == nil {
			_, err = ballast.Write(block)
		}
		return err
	}
	free := func() { c.check(errors.Join(ballast.Close(), os.Remove(ballast.Name()))) }
	if err := fill(); !errors.Is(err, syscall.ENOSPC) {
		free()
		return nil, fmt.Errorf("filling %s: %w", c.disk, err)
	}
	ctx, stop := context.WithCancel(c.Context())
	var filler sync.WaitGroup
	filler.Go(func() {
		for pause(ctx, 50*time.Millisecond) {
			_ = fill()
		}
	})
	return func() { stop(); filler.Wait(); free() }, nil
}
