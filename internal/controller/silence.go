package controller

import (
	"cmp"
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/job"
)

// logPatience bounds one round of asking for logs, and is also the pause after one that failed.
const logPatience = 10 * time.Second

// listener finds out when jobs last printed anything. It asks only when a stall timeout would otherwise run out.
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
		printed, err := l.lastOutput(ctx, key.Namespace, speakers[i], timeout)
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

// lastOutput returns a time no earlier than a log's last output, or the zero time if that is older than the timeout.
// It asks for any byte since a moment, because a progress bar is one long line with an old time.
func (l *listener) lastOutput(ctx context.Context, namespace string, s speaker, timeout time.Duration) (time.Time, error) {
	now := time.Now()
	for younger, age := time.Duration(0), timeout/4; younger < timeout; younger, age = age, age+timeout/4+1 {
		options := &corev1.PodLogOptions{Container: s.container, SinceTime: new(metav1.NewTime(now.Add(-age))), LimitBytes: new(int64(1))}
		if text, err := l.pods.Pods(namespace).GetLogs(s.pod, options).DoRaw(ctx); err != nil {
			return time.Time{}, err
		} else if len(text) > 0 {
			return now.Add(-younger), nil
		}
	}
	return time.Time{}, nil
}
