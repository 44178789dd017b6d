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

func (l *listener) heardAt(ctx context.Context, key types.NamespacedName, pods []*corev1.Pod, timeout time.Duration) time.Time {
	known, _ := l.heard.Load(key)
	last, _ := known.(time.Time)
	for _, pod := range pods {
		if since := job.RunningSince(pod); since.After(last) {
			last = since
		}
	}
	if timeout == 0 {
		return last
	}
	ctx, cancel := context.WithTimeout(ctx, logPatience)
	defer cancel()
	unsure := false
	for _, pod := range pods {
		if pod.Status.Phase != corev1.PodRunning || pod.DeletionTimestamp != nil || time.Since(last) < timeout {
			continue
		}
		printed, err := l.lastLine(ctx, pod)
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

// lastLine returns the time of the last line in a pod's main container, or the zero time.
func (l *listener) lastLine(ctx context.Context, pod *corev1.Pod) (time.Time, error) {
	text, err := l.pods.Pods(pod.Namespace).GetLogs(pod.Name, &corev1.PodLogOptions{
		Container:  cmp.Or(pod.Annotations[trainyard.MainContainer], pod.Spec.Containers[0].Name),
		Timestamps: true, TailLines: new(int64(1)), LimitBytes: new(int64(64)),
	}).DoRaw(ctx)
	if err != nil || len(text) == 0 {
		return time.Time{}, err
	}
	stamp, _, _ := strings.Cut(string(text), " ")
	return time.Parse(time.RFC3339Nano, stamp)
}
