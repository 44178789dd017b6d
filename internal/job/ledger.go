package job

import (
	"encoding/json"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trainyard-ml/trainyard/api/trainyard"
)

const (
	// maxCounted keeps the ledger far below the size limit of annotations. Failed
	// pods beyond it wait their turn.
	maxCounted = 500
	// maxBlamed is how many failures' nodes are remembered.
	maxBlamed = 32
	// longestSetback bounds a cause, which may quote a container's last words.
	longestSetback = 400
	// steadyAfter is how long an attempt must last for the next retry to come quickly again.
	steadyAfter = 10 * time.Minute
)

// Ledger is what must be remembered of a job after its pods are gone. It is an
// annotation, because a status field would make the job invalid upstream.
type Ledger struct {
	// Job is the UID it belongs to: a copy of a job starts afresh.
	Job types.UID `json:"job"`
	// Attempt rises whenever failed pods are replaced or the job resumes.
	Attempt int `json:"attempt,omitempty"`
	// Retries counts replaced pods, and the restarts that happened within them.
	Retries int `json:"retries,omitempty"`
	// Counted holds the failed pods that are in Retries and may still exist.
	Counted []types.UID `json:"counted,omitempty"`
	// RetryAt is when the counted pods are replaced.
	RetryAt time.Time `json:"retryAt,omitzero"`
	// Setback is why the attempt before this one was given up, unless it was only interrupted.
	Setback string `json:"setback,omitempty"`
	// Streak counts the retries in quick succession.
	Streak int `json:"streak,omitempty"`
	// Stalls counts the stall timeouts, and Floor is the attempt after the last.
	Stalls int `json:"stalls,omitempty"`
	Floor  int `json:"floor,omitempty"`
	// Fence is one more than the last attempt that had a pod on a lost node.
	Fence int `json:"fence,omitempty"`
	// Seen is the last group that had all its pods. They may run and be deleted before they are seen again.
	Seen Roll `json:"seen,omitzero"`
	// Blamed holds the node of each of the latest failures.
	Blamed []string `json:"blamed,omitempty"`
	Admission
	// Interrupted is set while a job that had started is suspended, or back in the queue.
	Interrupted bool `json:"interrupted,omitempty"`
	// Variant is the job's when it was first seen. A write in another API version must not change it.
	Variant string `json:"variant,omitempty"`
}

// Roll names a group.
type Roll struct {
	Attempt  int `json:"attempt"`
	Replicas int `json:"replicas"`
}

// ReadLedger returns a job's ledger, or an empty one.
func ReadLedger(object metav1.Object) Ledger {
	var ledger Ledger
	err := json.Unmarshal([]byte(object.GetAnnotations()[trainyard.Ledger]), &ledger)
	if err != nil || ledger.Job != object.GetUID() {
		return Ledger{Job: object.GetUID()}
	}
	return ledger
}

// String gives the value of the annotation.
func (l Ledger) String() string {
	data, _ := json.Marshal(l) // it has no field that can fail
	return string(data)
}

// count enters a failed pod.
func (l *Ledger) count(pod *corev1.Pod) {
	l.Retries += 1 + Restarts(pod)
	l.Counted = append(l.Counted, pod.UID)
}

// advance begins the next attempt, after a delay.
func (l *Ledger) advance(now time.Time) {
	if now.Sub(l.RetryAt) > steadyAfter {
		l.Streak = 0
	}
	l.Attempt, l.Streak = l.Attempt+1, l.Streak+1
	l.RetryAt = now.Add(RetryDelay(l.Streak)).UTC()
}

func (l *Ledger) blame(node string) {
	if node != "" {
		l.Blamed = append(l.Blamed[max(len(l.Blamed)+1-maxBlamed, 0):], node)
	}
}

// Avoided lists the nodes where the job has failed twice.
func (l Ledger) Avoided() (nodes []string) {
	for i, node := range l.Blamed {
		if slices.Contains(l.Blamed[:i], node) && !slices.Contains(nodes, node) {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// RetryDelay doubles from one second to a minute.
func RetryDelay(streak int) time.Duration {
	return min(time.Second<<min(max(streak-1, 0), 6), time.Minute)
}
