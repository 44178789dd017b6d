// Package evidence gathers the facts that a diagnosis rests on, with the rights
// of whoever asks. What cannot be read is noted in the facts, and is no error.
package evidence

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/diagnose"
	"github.com/trainyard-ml/trainyard/internal/framework"
	"github.com/trainyard-ml/trainyard/internal/job"
	"github.com/trainyard-ml/trainyard/internal/observe"
	"github.com/trainyard-ml/trainyard/internal/placement"
	"github.com/trainyard-ml/trainyard/internal/store"
	"github.com/trainyard-ml/trainyard/internal/workload"
)

const (
	// mostEventSources is how many pods are asked for their events, and mostEvents how many of each are read.
	mostEventSources, mostEvents = 3, 200

	slowestPace = time.Minute
)

// interruption is in the words of a job that was ended from outside its replicas.
var interruption = regexp.MustCompile(`^(DeadlineExceeded|Stalled) |activeDeadlineSeconds|its stall timeout|ran past its timeout`)

// Sources are where the facts come from.
type Sources struct {
	Core typedcorev1.CoreV1Interface
	// Files is nil where there is no file store.
	Files store.Files
	// Room takes the subject of a placement report. It may give nothing.
	Room func(ctx context.Context, namespace, subject string) (*placement.Room, error)
	// Local says that this is one machine.
	Local bool
	// Thorough also reads the logs of a job that is running well, and has for a while.
	Thorough bool
	// LastLook, if set, is when the asker last gathered this job's facts, which may be longer ago than its Pace.
	LastLook time.Time
}

// Gather collects the facts about a job that has these pods.
func (s Sources) Gather(ctx context.Context, w workload.Workload, pods []*corev1.Pod) *diagnose.Facts {
	now := time.Now()
	summary := w.Summarize(pods, now)
	g := &gathering{Sources: s, job: w.Record().Job, pods: pods, Facts: &diagnose.Facts{Now: now, Job: diagnose.Job{
		Kind: w.GetKind(), Name: w.GetName(), Namespace: w.GetNamespace(), Local: s.Local, Script: w.IsScript(),
		Ended: summary.State.Final(), Succeeded: summary.State == workload.Succeeded, Queued: summary.State == workload.Queued,
		Starting: summary.State == workload.Starting, Message: summary.Message,
	}}}
	g.Job.StallTimeout, _ = time.ParseDuration(w.GetAnnotations()[trainyard.StallTimeout]) // a bad one has failed the job
	g.Job.Together = job.RestartsTogether(w)
	g.Job.Interrupted = summary.State == workload.Failed && interruption.MatchString(summary.Reason+" "+summary.Message)
	g.findRuns(ctx, summary.State == workload.Failed && !g.Job.Interrupted)
	if g.longSinceRestart() && !g.Thorough && !g.Job.Ended {
		g.earlier = nil
	}
	// Other kinds say in their status why a pod was refused.
	if w.GroupVersionKind() == framework.PlainJob && summary.State == workload.Starting && len(pods) == 0 {
		g.readEvents(ctx, w.GetUID())
	}
	g.recallExits(job.ReadLedger(w).Setback)
	g.readLogs(ctx)
	if !g.Job.Ended {
		g.askWhyWaiting(ctx, w.GetUID())
	}
	g.Unobserved = cmp.Or(g.Unobserved, g.whyUnobserved(w))
	return g.finish()
}

// GatherDeleted collects what the file store has of a job that is gone.
func (s Sources) GatherDeleted(ctx context.Context, stored store.Job) *diagnose.Facts {
	g := &gathering{Sources: s, job: stored, Facts: &diagnose.Facts{
		Now: time.Now(), Job: diagnose.Job{Name: stored.Name, Namespace: stored.Namespace, Local: s.Local, Ended: true},
		Unread: []diagnose.Unknown{{IDs: []string{"first-failure", "out-of-memory"}, Reason: "The job was deleted, and how its replicas exited went with it."}},
	}}
	g.findRuns(ctx, true)
	g.readLogs(ctx)
	return g.finish()
}

// gathering is one collection of facts, in the making.
type gathering struct {
	Sources
	*diagnose.Facts
	job             store.Job
	pods            []*corev1.Pod
	latest, earlier []*run
	// only, if set, is the one replica to look at.
	only string
}

func (g *gathering) finish() *diagnose.Facts {
	for _, r := range g.latest {
		g.Replicas = append(g.Replicas, r.Replica)
	}
	for _, r := range g.earlier {
		g.Earlier = append(g.Earlier, r.Replica)
	}
	return g.Facts
}

func (g *gathering) unread(what string, err error, ids ...string) {
	if !slices.ContainsFunc(g.Unread, func(have diagnose.Unknown) bool { return strings.HasPrefix(have.Reason, what) }) {
		g.Unread = append(g.Unread, diagnose.Unknown{IDs: ids, Reason: what + " could not be read: " + err.Error()})
	}
}

// findRuns sets the pods, and what the store has of those that are gone, in order.
func (g *gathering) findRuns(ctx context.Context, failed bool) {
	var logs []store.Log
	var reports []observe.Report
	if g.Files != nil {
		var err error
		if reports, err = g.Files.Reports(ctx, g.job); err != nil && !errors.Is(err, store.ErrNotFound) {
			g.Unobserved = "the reports could not be read: " + err.Error()
		}
		if err == nil || errors.Is(err, store.ErrUnsupported) {
			logs, _ = g.Files.Logs(ctx, g.job) // without them, only the pods that exist are known
		}
	}
	logs = slices.DeleteFunc(logs, func(log store.Log) bool { return g.only != "" && log.Replica != g.only })
	g.latest, g.earlier = arrange(g.pods, logs, failed)
	for _, r := range slices.Concat(g.latest, g.earlier) {
		r.Report = r.reportAmong(reports)
	}
}

// longSinceRestart says that whoever looks at the job at its Pace, or last did at LastLook, has been told why it restarted.
func (g *gathering) longSinceRestart() bool {
	looked := g.Now.Add(-slowestPace)
	if !g.LastLook.IsZero() && g.LastLook.Before(looked) {
		looked = g.LastLook
	}
	return len(g.latest) > 0 && !slices.ContainsFunc(g.latest, func(r *run) bool {
		return r.started.IsZero() && (r.Exit == nil || r.Exit.ExitCode != 0) || looked.Sub(r.started) < slowestPace
	})
}

// readEvents is costly, as the API server has no index for it.
func (g *gathering) readEvents(ctx context.Context, about types.UID) {
	list, err := g.Core.Events(g.job.Namespace).List(ctx, metav1.ListOptions{FieldSelector: "type=Warning,involvedObject.uid=" + string(about), Limit: mostEvents})
	if err != nil {
		g.unread("Events", err, "unschedulable")
		return
	}
	g.Events = append(g.Events, list.Items...)
	slices.SortStableFunc(g.Events, func(a, b corev1.Event) int { return a.LastTimestamp.Compare(b.LastTimestamp.Time) })
}

// askWhyWaiting takes the UID that it has in the queue.
func (g *gathering) askWhyWaiting(ctx context.Context, ticket types.UID) {
	subject, asked := "", 0
	if g.Job.Queued {
		subject = string(ticket)
	}
	for _, r := range slices.Backward(g.latest) {
		if r.Pod == nil || r.Stopped || !job.Starting(r.Pod) {
			continue
		}
		if obstacle := job.ObstacleOf(r.Pod); obstacle != nil && obstacle.Reason == corev1.PodReasonUnschedulable {
			subject = r.Pod.Namespace + "." + r.Pod.Name
		}
	}
	for _, r := range g.latest {
		if r.Pod != nil && r.Pod.Spec.NodeName != "" && job.Starting(r.Pod) && asked < mostEventSources && g.Now.Sub(r.Pod.CreationTimestamp.Time) > diagnose.SettlingTime/2 {
			asked++
			g.readEvents(ctx, r.Pod.UID)
		}
	}
	if subject != "" {
		var err error
		if g.Facts.Room, err = g.Sources.Room(ctx, g.job.Namespace, subject); err != nil {
			g.unread("The nodes", err, "unschedulable")
		}
	}
}

func (g *gathering) whyUnobserved(w workload.Workload) string {
	switch {
	case w.GetAnnotations()[trainyard.Observe] == "false" || slices.ContainsFunc(g.pods, job.ObservationOff):
		return "observation is switched off for this job."
	case g.Local || g.Job.Script || len(g.pods) == 0 || slices.ContainsFunc(g.pods, job.Observed):
		return "nothing has been reported, as when no Python has run there for two seconds, or with " + observe.SwitchVariable + "=0."
	case w.GroupVersionKind() == framework.PlainJob:
		return "a plain Job gets the agent only from trainyard run, under trainyard install --observe or with the annotation " + trainyard.Observe + `: "true".`
	}
	return "a manifest gets the agent only under trainyard install --observe, or with the annotation " + trainyard.Observe + `: "true".`
}

// Pace is how long to wait before looking at a job again, when it has run for so long.
func Pace(age time.Duration) time.Duration { return min(max(age/10, 3*time.Second), slowestPace) }
