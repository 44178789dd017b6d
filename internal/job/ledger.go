package job

import (
	"encoding/json"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/trainyard-ml/trainyard/api/trainyard"
)

// maxCounted keeps the ledger far below the size limit of annotations. Failed
// pods beyond it wait their turn.
const maxCounted = 500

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
	// Interrupted is set while a job that had started is suspended.
	Interrupted bool `json:"interrupted,omitempty"`
	// Variant is the job's when it was first seen. A write in another API version must not change it.
	Variant string `json:"variant,omitempty"`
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
	l.Attempt++
	l.RetryAt = now.Add(retryDelay(l.Attempt)).UTC()
}

// retryDelay doubles from one second to a minute.
func retryDelay(attempt int) time.Duration {
	return min(time.Second<<min(max(attempt-1, 0), 6), time.Minute)
}
