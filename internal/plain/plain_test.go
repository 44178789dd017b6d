package plain_test

import (
	"fmt"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/job"
	"github.com/trainyard-ml/trainyard/internal/plain"
)

func TestDecide(t *testing.T) {
	now := time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	long, taint := now.Add(-time.Hour), &corev1.Taint{Key: corev1.TaintNodeUnreachable}
	admitted := plain.Ledger{Admission: job.Admission{AdmittedAt: long}}
	restarting := plain.Ledger{Admission: admitted.Admission, Restarting: true}
	goAhead, runs := job.Turn{Admitted: true, Holds: true}, plain.Pod{Name: "runs", RunningSince: long}
	lost, group := plain.Pod{Name: "lost", RunningSince: long, Lost: taint}, map[string]string{trainyard.RestartGroup: "true"}
	stalls := map[string]string{trainyard.StallTimeout: "1m"}
	going := func(pod plain.Pod) plain.Pod { pod.GoneBy = now; return pod }

	for _, test := range []struct {
		name        string
		suspended   bool
		ledger      plain.Ledger
		annotations map[string]string
		failed      int32
		turn        job.Turn
		pods        []plain.Pod
		want        string
	}{
		{name: "waits", suspended: true, want: "suspended"},
		{name: "is admitted", suspended: true, turn: goAhead, want: "admitted"},
		{name: "waits for its old pods", suspended: true, turn: goAhead, pods: []plain.Pod{going(runs)}, want: "suspended"},
		{name: "was resumed by hand", want: "admitted"},
		{name: "was applied again", suspended: true, ledger: admitted, turn: goAhead, want: "admitted"},
		{name: "came from run, and was suspended by hand", suspended: true, ledger: admitted, annotations: map[string]string{trainyard.MadeBy: "{}"}, turn: goAhead, want: "suspended stopped"},
		{name: "was stopped and resumed unseen", suspended: true, ledger: admitted, annotations: map[string]string{trainyard.Stopped: "false"}, want: "suspended"},
		{name: "is preempted", ledger: admitted, turn: job.Turn{Admitted: true, Preempted: true}, want: "suspended Preempted"},
		{name: "cannot start", ledger: admitted, turn: goAhead, pods: []plain.Pod{runs, {Name: "stuck", StartingSince: long}}, want: "suspended StartTimeout"},
		{name: "loses a pod", ledger: admitted, turn: goAhead, pods: []plain.Pod{runs, lost}, want: "admitted -lost"},
		{name: "has a marooned pod", ledger: admitted, turn: goAhead, pods: []plain.Pod{runs, {Name: "marooned", MaroonedAt: long}}, want: "admitted -marooned"},
		{name: "loses a node as a group", ledger: admitted, annotations: group, turn: goAhead, pods: []plain.Pod{runs, lost}, want: "admitted suspended NodeLost"},
		{name: "then hurries", suspended: true, ledger: restarting, pods: []plain.Pod{going(runs), going(lost)}, want: "admitted suspended ~runs -lost"},
		{name: "then runs again", suspended: true, ledger: restarting, failed: 1, want: "admitted"},
		{name: "has a failure as a group", ledger: admitted, annotations: group, failed: 1, want: "admitted suspended PodFailed"},
		{name: "has one too many", ledger: admitted, annotations: group, failed: 2, want: "admitted"},
		{name: "stalls", ledger: admitted, annotations: stalls, pods: []plain.Pod{runs, runs}, want: "admitted suspended Stalled"},
		{name: "stalls with no retry left", ledger: admitted, annotations: stalls, failed: 1, pods: []plain.Pod{runs, runs}, want: "admitted fails"},
		{name: "is silent while a pod is missing", ledger: admitted, annotations: stalls, pods: []plain.Pod{runs}, want: "admitted"},
	} {
		object := &batchv1.Job{
			ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{trainyard.Ledger: test.ledger.String()}},
			Spec: batchv1.JobSpec{
				Suspend: &test.suspended, Parallelism: new(int32(2)), Completions: new(int32(2)), BackoffLimit: new(int32(1)), CompletionMode: new(batchv1.IndexedCompletion),
			},
			Status: batchv1.JobStatus{Failed: test.failed},
		}
		for name, value := range test.annotations {
			object.Annotations[name] = value
		}
		if got := describe(plain.Decide(object, plain.Facts{Now: now, Pods: test.pods, Turn: test.turn, HeardAt: long})); got != "["+test.want+"]" {
			t.Errorf("a Job that %s: got %s, want %s", test.name, got, test.want)
		}
	}
}

func describe(plan plain.Plan) string {
	var words []string
	for i, holds := range []bool{plan.Ledger.Admitted(), plan.Suspend, plan.Stopped, plan.Fail} {
		if holds {
			words = append(words, []string{"admitted", "suspended", "stopped", "fails"}[i])
		}
	}
	for _, event := range plan.Events {
		words = append(words, event.Reason)
	}
	for _, pod := range plan.Hurry {
		words = append(words, "~"+pod.Name)
	}
	for _, pod := range plan.Abandon {
		words = append(words, "-"+pod.Name)
	}
	return fmt.Sprint(words)
}
