// Package collect finds a job's or a run's metrics in its logs, its files and its observations.
package collect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	katibv1 "github.com/trainyard-ml/trainyard/api/katib/v1beta1"
	"github.com/trainyard-ml/trainyard/internal/logstream"
	"github.com/trainyard-ml/trainyard/internal/metrics"
	"github.com/trainyard-ml/trainyard/internal/naming"
	"github.com/trainyard-ml/trainyard/internal/observe"
	"github.com/trainyard-ml/trainyard/internal/store"
	"github.com/trainyard-ml/trainyard/internal/tune"
)

// Sources are where metrics are read, with the rights of whoever asks.
type Sources struct {
	Files store.Files
	Pods  typedcorev1.PodsGetter
	// Work, on one machine, is the folder of a job's workspaces.
	Work func(store.Job) string
}

// Query says what to read. The zero value reads every replica.
type Query struct {
	// Names, Patterns and Limit are those of metrics.Reader.
	Names    []string
	Patterns []*regexp.Regexp
	Limit    int
	// Container, if set, replaces the main one. PodLabels, if any pod has them, choose the replicas.
	Container string
	PodLabels map[string]string
	// Replica, if set, is the only one.
	Replica string
	// Enough, if set, ends the reading after a replica.
	Enough func([]metrics.Series) bool
	// Usage adds what the replicas used. LeadOnly keeps only the first series of each name.
	Usage, LeadOnly bool
}

// Of reads a job as its Trial says.
func (q Query) Of(trial *katibv1.Trial) Query {
	q.Patterns, q.Container, q.PodLabels = tune.Patterns(trial.Spec.MetricsCollector), trial.Spec.PrimaryContainerName, trial.Spec.PrimaryPodLabels
	return q
}

// Result has the lead replica's series first.
type Result struct {
	Series   []metrics.Series
	Warnings []string
	// Incomplete is why the end of a log could not be read from its node.
	Incomplete error
}

func (r *Result) join(prefix string, other Result) {
	for _, series := range other.Series {
		series.Name = prefix + series.Name
		r.Series = append(r.Series, series)
	}
	r.Warnings, r.Incomplete = append(r.Warnings, other.Warnings...), cmp.Or(r.Incomplete, other.Incomplete)
}

// log is one container's, in the store, on its node or both.
type log struct {
	store.Log
	stored bool
	pod    *corev1.Pod
}

func (l log) grows() bool {
	return l.pod != nil && slices.ContainsFunc(l.pod.Status.ContainerStatuses, func(status corev1.ContainerStatus) bool {
		return status.Name == l.Container && !logstream.Over(l.pod, &status)
	})
}

// subject is a job, or a run, and what has been listed of it.
type subject struct {
	Sources
	Query
	job  store.Job
	logs map[string][]log
}

func (s Sources) list(ctx context.Context, owner store.Job, pods []*corev1.Pod, q Query) (subject, error) {
	stored, err := s.Files.Logs(ctx, owner)
	var all []log
	for _, each := range stored {
		all = append(all, log{Log: each, stored: true})
	}
	for _, pod := range pods {
		for _, status := range pod.Status.ContainerStatuses {
			own := naming.LogOf(pod, status.Name)
			if i := slices.IndexFunc(all, func(l log) bool { return l.Pod == own.Pod && l.Container == own.Container }); i >= 0 {
				all[i].pod = pod
			} else if logstream.Begun(status) {
				all = append(all, log{Log: own, pod: pod})
			}
		}
	}
	slices.SortFunc(all, func(a, b log) int {
		return cmp.Or(a.Attempt-b.Attempt, cmp.Compare(a.PodCreated, b.PodCreated), cmp.Compare(a.Pod, b.Pod))
	})
	named, found := slices.ContainsFunc(all, func(l log) bool { return l.Container == q.Container }), subject{s, q, owner, map[string][]log{}}
	for _, l := range all {
		if named && l.Container == q.Container || !named && l.Main {
			// The pods of a plain Job without indexes replace each other, each under a new name.
			replica := l.Replica
			if randomEnd.MatchString(replica) && !slices.ContainsFunc(pods, runsBeside(l)) && q.Replica == "" {
				replica = all[len(all)-1].Replica
			}
			found.logs[replica] = append(found.logs[replica], l)
		}
	}
	if errors.Is(err, store.ErrNotFound) {
		err = nil
	}
	return found, err
}

// randomEnd matches what Kubernetes ends a generated name with.
var randomEnd = regexp.MustCompile(`^[bcdfghjklmnpqrstvwxz2456789]{5}$`)

// runsBeside finds another pod that has not failed.
func runsBeside(l log) func(*corev1.Pod) bool {
	return func(pod *corev1.Pod) bool {
		return l.pod != nil && l.pod.Status.Phase != corev1.PodFailed && pod.UID != l.pod.UID && pod.Status.Phase != corev1.PodFailed && pod.DeletionTimestamp == nil
	}
}

// Job reads a job's metrics. Its pods, if any remain, give what is not stored yet.
func (s Sources) Job(ctx context.Context, owner store.Job, pods []*corev1.Pod, q Query) (result Result, _ error) {
	found, err := s.list(ctx, owner, pods, q)
	if err != nil {
		return result, err
	}
	files, err := s.filesOf(ctx, owner)
	var reports map[string][]observe.Report
	if err == nil && q.Usage {
		reports, err = files.reports()
	}
	if err != nil {
		return result, err
	}
	for _, replica := range found.choose(slices.Concat(slices.Collect(maps.Keys(found.logs)), slices.Collect(maps.Keys(files.listed)), slices.Collect(maps.Keys(reports))), pods) {
		own, err := found.read(ctx, replica, func(reader *metrics.Reader) ([]string, error) { return files.read(ctx, reader, replica) })
		if err != nil {
			return result, err
		}
		own.Series = append(own.Series, metrics.Usage(reports[replica])...)
		if result.join("", own); q.LeadOnly {
			result.Series = metrics.Lead(result.Series)
		}
		if q.Enough != nil && q.Enough(result.Series) {
			break
		}
	}
	return result, nil
}

// choose puts the lead first.
func (s subject) choose(replicas []string, pods []*corev1.Pod) []string {
	var primary []string
	for _, pod := range pods {
		if len(s.PodLabels) > 0 && labels.SelectorFromValidatedSet(s.PodLabels).Matches(labels.Set(pod.Labels)) && len(s.logs[naming.ReplicaName(pod)]) > 0 {
			primary = append(primary, naming.ReplicaName(pod))
		}
	}
	if len(primary) > 0 {
		replicas = primary
	}
	slices.SortFunc(replicas, naming.LeadFirst)
	return slices.DeleteFunc(slices.Compact(replicas), func(replica string) bool { return s.Replica != "" && replica != s.Replica })
}

// read reads a replica's logs, and then has more added to them.
func (s subject) read(ctx context.Context, replica string, more func(*metrics.Reader) ([]string, error)) (result Result, _ error) {
	reader := &metrics.Reader{Wanted: s.Names, Patterns: s.Patterns, Limit: s.Limit}
	var warnings []string
	for i, l := range s.logs[replica] {
		if i > 0 {
			reader.Restart(time.Unix(l.PodCreated+1, 0)) // that time has lost its fraction
		}
		lines := logstream.Container{Pods: s.Pods, Name: l.Container, Restarted: reader.Restart, Skipped: reader.Line, Emit: func(at time.Time, text []byte) {
			if reader.Line(at, text); len(text) > len(store.DroppedMiddle) && string(text[:len(store.DroppedMiddle)]) == store.DroppedMiddle {
				warnings = append(warnings, "the middle of its log was dropped, with any values in it; print less, or write them for TensorBoard")
			}
		}}
		if err := s.replay(ctx, l, &lines); err != nil {
			return result, err
		}
		if l.pod != nil {
			if err := lines.Print(ctx, l.pod); err != nil && !apierrors.IsNotFound(err) {
				result.Incomplete = err
			}
		}
		if i == len(s.logs[replica])-1 && !l.grows() {
			reader.End()
		}
	}
	others, err := more(reader)
	for _, warning := range slices.Concat(warnings, others, reader.Warnings()) {
		result.Warnings = append(result.Warnings, replica+": "+warning)
	}
	result.Series = reader.Series(replica)
	return result, err
}

func (s subject) replay(ctx context.Context, l log, lines *logstream.Container) error {
	if !l.stored {
		return nil
	}
	content, err := s.Files.OpenLog(ctx, s.job, l.Log)
	if err == nil {
		defer func() { _ = content.Close() }()
		err = lines.Replay(content)
	}
	if err != nil {
		return fmt.Errorf("reading the stored log of %s: %w", l.Replica, err)
	}
	return nil
}
