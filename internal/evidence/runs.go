package evidence

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/trainyard-ml/trainyard/internal/diagnose"
	"github.com/trainyard-ml/trainyard/internal/job"
	"github.com/trainyard-ml/trainyard/internal/naming"
	"github.com/trainyard-ml/trainyard/internal/observe"
	"github.com/trainyard-ml/trainyard/internal/store"
)

// run is one run of a replica's container, and where its log is.
type run struct {
	diagnose.Replica
	uid     string
	created int64
	// previous says that the node has begun another run since, or is about to.
	previous bool
	// started is zero unless it is known to be running.
	started time.Time
	stored  *store.Log
}

func roleOf(replica string) string { return replica[:max(strings.LastIndexByte(replica, '-'), 0)] }

// arrange returns each replica's latest run, and those that the last restart ended.
func arrange(pods []*corev1.Pod, logs []store.Log, jobFailed bool) (latest, earlier []*run) {
	places, newest := map[string][]*run{}, 0
	add := func(place string, r *run) { places[place], newest = append(places[place], r), max(newest, r.Attempt) }
	known := map[string]bool{}
	for _, pod := range pods {
		known[string(pod.UID)] = true
		for _, r := range runsOf(pod) {
			if i := slices.IndexFunc(logs, func(log store.Log) bool { return log.Pod == r.uid && log.Container == r.Container }); i >= 0 {
				r.stored = &logs[i]
			}
			add(placeOf(pod, pods), r)
		}
	}
	for i, log := range logs {
		if log.Main && !known[log.Pod] {
			// Unless the job has failed, or says otherwise, a pod that is gone was told to go.
			replica := diagnose.Replica{Name: log.Replica, Role: roleOf(log.Replica), Attempt: log.Attempt, Container: log.Container, Stopped: !jobFailed}
			add(log.Replica, &run{Replica: replica, uid: log.Pod, created: log.PodCreated, stored: &logs[i]})
		}
	}
	for _, place := range slices.SortedFunc(maps.Keys(places), naming.CompareReplicas) {
		runs := places[place]
		slices.SortStableFunc(runs, func(a, b *run) int {
			return cmp.Or(cmp.Compare(a.Attempt, b.Attempt), cmp.Compare(a.created, b.created))
		})
		if last := runs[len(runs)-1]; last.Pod != nil || last.Attempt == newest {
			latest, runs = append(latest, last), runs[:len(runs)-1]
		}
		if len(runs) > 0 {
			before := runs[len(runs)-1]
			before.Stopped = before.Stopped || before.Pod == nil
			earlier = append(earlier, before)
		}
	}
	lastEnded := 0
	for _, r := range earlier {
		lastEnded = max(lastEnded, r.Attempt)
	}
	return latest, slices.DeleteFunc(earlier, func(r *run) bool { return r.Attempt < lastEnded })
}

// placeOf is the replica that a pod fills. A plain Job without indexes has none, so a pod that failed is put in that of the next one made.
func placeOf(pod *corev1.Pod, pods []*corev1.Pod) string {
	_, indexed := pod.Annotations[batchv1.JobCompletionIndexAnnotation]
	if pod.Labels[batchv1.JobNameLabel] == "" || indexed || pod.Status.Phase != corev1.PodFailed {
		return naming.ReplicaName(pod)
	}
	return naming.ReplicaName(slices.MaxFunc(append([]*corev1.Pod{pod}, pods...), func(a, b *corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) }))
}

// runsOf returns a pod's current run, after the one before if that failed.
func runsOf(pod *corev1.Pod) []*run {
	name, status := naming.ReplicaName(pod), telling(pod)
	current := &run{uid: string(pod.UID), created: pod.CreationTimestamp.Unix(), Replica: diagnose.Replica{
		Name: name, Role: roleOf(name), Attempt: job.AttemptOf(pod), Pod: pod, Container: status.Name, Exit: status.State.Terminated,
		Stopped: pod.DeletionTimestamp != nil || ptr.Deref(pod.Spec.ActiveDeadlineSeconds, 0) == job.StopDeadline || pod.Status.Reason == "DeadlineExceeded",
	}}
	last := status.LastTerminationState.Terminated
	if status.State.Waiting != nil && last != nil {
		current.Exit, current.previous = last, true
		return []*run{current}
	}
	if status.State.Running != nil {
		current.started = status.State.Running.StartedAt.Time
	}
	if last == nil || last.ExitCode == 0 {
		return []*run{current}
	}
	before := *current
	before.Exit, before.previous, before.Stopped, before.started = last, true, false, time.Time{}
	return []*run{&before, current}
}

// telling is the status of the main container, unless another has kept that from running.
func telling(pod *corev1.Pod) corev1.ContainerStatus {
	for i, status := range pod.Status.InitContainerStatuses {
		exit := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated)
		if exit != nil && exit.ExitCode != 0 && i < len(pod.Spec.InitContainers) && !job.IsSidecar(&pod.Spec.InitContainers[i]) {
			return status
		}
	}
	main := naming.MainContainer(pod)
	if i := slices.IndexFunc(pod.Status.ContainerStatuses, func(status corev1.ContainerStatus) bool { return status.Name == main }); i >= 0 {
		return pod.Status.ContainerStatuses[i]
	}
	return corev1.ContainerStatus{Name: main}
}

// stampError is by how much a container's times, which are in whole seconds, may be off.
const stampError = time.Second

func (r *run) reportAmong(reports []observe.Report) (best *observe.Report) {
	for i, report := range reports {
		switch {
		case report.Replica != r.Name, report.Pod != "" && report.Pod != r.uid, report.Pod == "" && report.Attempt != r.Attempt:
		case report.At.Before(r.started), r.previous && report.Started.After(r.Exit.FinishedAt.Add(stampError)):
		case best == nil || report.Started.After(best.Started):
			best = &reports[i]
		}
	}
	return best
}

// toldExit reads what job.Failure has written.
var toldExit = regexp.MustCompile(`of pod (\S+) exited with code (\d+)(?: \((\w+)\))?`)

// recallExits takes from the job's own words how a pod ended that is gone, and whether the job stalled.
func (g *gathering) recallExits(setback string) {
	recall := func(runs []*run, told string) {
		match := toldExit.FindStringSubmatch(told)
		for _, r := range runs {
			if match != nil && r.Pod == nil { // the others were stopped for this one
				r.Stopped = true
			}
			if match != nil && r.Pod == nil && (strings.HasSuffix(match[1], "-"+r.Name) || strings.HasPrefix(match[1], g.job.Name+"-"+r.Name+"-")) {
				code, _ := strconv.ParseInt(match[2], 10, 32)
				r.Exit, r.Stopped = &corev1.ContainerStateTerminated{ExitCode: int32(code), Reason: match[3]}, false
			}
		}
	}
	recall(g.latest, g.Job.Message)
	recall(g.earlier, setback)
	g.Job.Stalled = g.Job.StallTimeout > 0 && strings.Contains(cmp.Or(g.Job.Message, setback), job.StallCause(g.Job.StallTimeout))
}
