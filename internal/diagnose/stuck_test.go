package diagnose

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/trainyard-ml/trainyard/internal/observe"
)

// standingAt is a replica of a group of two that has stood for some seconds at a line, which called a library's file unless that is empty.
func standingAt(line int, library string, stillFor, cpu float64) Replica {
	now := float64(noon.Add(10 * time.Minute).Unix())
	still := &observe.Still{Since: now - stillFor, CPU: cpu, Stack: []observe.Frame{{File: "train.py", Line: line, Function: "main"}}}
	if library != "" {
		still.Stack = append(still.Stack, observe.Frame{File: "/lib/python3.12/" + library, Line: 1, Function: "wait"})
	}
	return using(alive(), observe.Usage{}, observe.Process{At: now, Group: &observe.Group{Backend: "gloo", Size: 2}, Still: still})
}

func inProcess(r Replica, edit func(*observe.Process)) Replica {
	edit(&r.Report.Processes[0])
	return r
}

func TestAHangIsRanksThatWaitWhileNoneWorks(t *testing.T) {
	waiting := func(line int) Replica { return standingAt(line, "site-packages/torch/distributed/c10d.py", 90, 0) }
	onGPU := func(p *observe.Process) { p.Group.Backend = "nccl" }
	cases := map[string]verdict{
		"for one that sleeps":    says(jobOf(waiting(5), standingAt(9, "", 90, 0)), "hang", "worker-0 has waited 1m30s at train.py:5 (wait) for worker-1, standing idle at train.py:9"),
		"in different calls":     says(jobOf(waiting(5), waiting(8)), "hang", "different calls", "train.py:8"),
		"for one that has ended": says(jobOf(waiting(5), exited(0, 1, "")), "hang", "for worker-1, which exited with code 0"),
		"for one that is frozen": says(jobOf(waiting(5), inProcess(waiting(5), func(p *observe.Process) { p.At, p.Still = p.At-90, nil })), "hang", "no longer answers"),
		"spinning on a GPU":      says(jobOf(inProcess(standingAt(5, "", 90, 90), onGPU), inProcess(standingAt(9, "", 90, 0), onGPU)), "hang", "worker-0 has waited"),
		"alone, for its loader":  says(jobOf(standingAt(5, "site-packages/torch/utils/data/dataloader.py", 90, 0)), "hang", "num_workers=0"),
		"alone, for a future":    says(jobOf(standingAt(5, "threading.py", 90, 0)), ""),
		"stalled": says(amended(jobOf(waiting(5), standingAt(9, "", 90, 0)), func(f *Facts) { f.Job = Job{Ended: true, Stalled: true, StallTimeout: time.Minute} }), "hang",
			"no replica has printed anything for 1m0s", "for worker-1"),

		"not for long":                says(jobOf(standingAt(5, "site-packages/torch/distributed/c10d.py", 30, 0), standingAt(9, "", 30, 0)), ""),
		"while one evaluates":         says(jobOf(waiting(5), inProcess(waiting(5), func(p *observe.Process) { p.Still = nil })), ""),
		"while one polls and says so": says(jobOf(waiting(5), edited(standingAt(9, "", 90, 0), func(r *Replica) { r.Log = exited(0, 595, "staging").Log })), ""),
		"while one computes":          says(jobOf(waiting(5), standingAt(9, "", 90, 85)), ""),
		"while one downloads":         says(jobOf(waiting(5), inProcess(standingAt(9, "socket.py", 90, 0), func(p *observe.Process) { p.Still.IO = 1 << 30 })), ""),
		"in one long step":            says(jobOf(standingAt(5, "site-packages/tensorflow/python/execute.py", 90, 170), standingAt(5, "site-packages/tensorflow/python/execute.py", 90, 170)), ""),
		"all asleep":                  says(jobOf(standingAt(9, "", 90, 0), standingAt(9, "", 90, 0)), ""),
		"servers after a success":     says(amended(jobOf(exited(0, 1, ""), waiting(5)), func(f *Facts) { f.Job.Ended = true }), ""),
	}
	judge(t, cases)
	evaluating := cases["while one evaluates"].facts
	if open := Diagnose(&evaluating).Unknown; len(open) == 0 || !strings.Contains(open[0].Reason, "for worker-1, which may be at work") {
		t.Errorf("want the wait to be told, got %+v", open)
	}
}

func TestARendezvousSaysWhoIsMissing(t *testing.T) {
	joining := func(size int) Replica {
		return inProcess(standingAt(5, "site-packages/torch/distributed/rendezvous.py", 90, 0), func(p *observe.Process) { p.Group.Joining, p.Group.Size = true, size })
	}
	before := func(cpu float64) Replica {
		return inProcess(standingAt(2, "", 90, cpu), func(p *observe.Process) { p.Group = nil })
	}
	judge(t, map[string]verdict{
		"it has ended":         says(jobOf(joining(2), exited(0, 1, "")), "rendezvous", "worker-0 has waited 1m30s", "worker-1 exited with code 0"),
		"it sleeps":            says(jobOf(joining(2), before(0)), "rendezvous", "worker-1 runs, but has not come", `File "train.py", line 2`),
		"too large a world":    says(jobOf(joining(4), joining(4)), "rendezvous", "expects 4 ranks, and the job has 2"),
		"a wrong address":      says(jobOf(joining(2), joining(2)), "rendezvous", "do not reach each other", "NetworkPolicy"),
		"it prepares its data": says(jobOf(joining(2), before(85)), ""),
		"it installs packages": says(jobOf(joining(2), alive()), ""),
		"it pulls its image":   says(jobOf(joining(2), edited(alive(), func(r *Replica) { r.Pod.Status.Phase = corev1.PodPending })), ""),
	})
}
