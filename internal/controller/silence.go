package controller

import (
	"cmp"
	"context"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/job"
)

// logPatience bounds one round of asking for logs, and is also the pause after one that failed.
const logPatience = 10 * time.Second

// listener finds out when jobs last printed a line. It asks only when a stall timeout would otherwise run out.
type listener struct {
	pods typedcorev1.PodsGetter
	// heard maps a job's name to the last answer. It only saves requests.
	heard sync.Map
}

// speaker is the main container of a pod that runs.
type speaker struct {
	pod, container string
	since          time.Time
}

func speakersAmong(pods []*corev1.Pod) (speakers []speaker) {
	for _, pod := range pods {
		if pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp == nil {
			speakers = append(speakers, speaker{pod.Name, cmp.Or(pod.Annotations[trainyard.MainContainer], pod.Spec.Containers[0].Name), job.RunningSince(pod)})
		}
	}
	return speakers
}

func (l *listener) heardAt(ctx context.Context, key types.NamespacedName, speakers []speaker, timeout time.Duration) time.Time {
	known, _ := l.heard.Load(key)
	last, _ := known.(time.Time)
	for _, s := range speakers {
		if s.since.After(last) {
			last = s.since
		}
	}
	ctx, cancel := context.WithTimeout(ctx, logPatience)
	defer cancel()
	unsure := false
	for i := 0; i < len(speakers) && time.Since(last) >= timeout; i++ {
		printed, err := l.lastLine(ctx, key.Namespace, speakers[i])
		if unsure = unsure || err != nil; printed.After(last) {
			last = printed
		}
	}
	l.heard.Store(key, last)
	if unsure && time.Since(last) >= timeout { // a log that cannot be read is no proof of silence
		return time.Now().Add(logPatience - timeout)
	}
	return last
}

// lastLine returns the time of the last line in a log, or the zero time.
func (l *listener) lastLine(ctx context.Context, namespace string, s speaker) (time.Time, error) {
	text, err := l.pods.Pods(namespace).GetLogs(s.pod, &corev1.PodLogOptions{
		Container: s.container, Timestamps: true, TailLines: new(int64(1)), LimitBytes: new(int64(64)),
	}).DoRaw(ctx)
	if err != nil || len(text) == 0 {
		return time.Time{}, err
	}
	stamp, _, _ := strings.Cut(string(text), " ")
	return time.Parse(time.RFC3339Nano, stamp)
}
