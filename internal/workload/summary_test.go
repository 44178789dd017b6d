package workload

import (
	"errors"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

func TestStates(t *testing.T) {
	const (
		torch     = "apiVersion: kubeflow.org/v1, kind: PyTorchJob, metadata: {name: t, creationTimestamp: '2026-01-01T00:00:00Z'}, "
		plain     = "apiVersion: batch/v1, kind: Job, metadata: {name: t}, spec: {backoffLimit: 2}, "
		created   = "{type: Created, status: 'True'}"
		failedPod = "{metadata: {name: a, creationTimestamp: '2026-01-01T00:00:00Z'}, status: {phase: Failed, containerStatuses: [{name: c, state: {terminated: {exitCode: 3}}}]}}"
	)
	for _, test := range []struct {
		job, pods string
		state     State
		message   string
	}{
		{torch + "status: {conditions: [" + created + "]}", "", Starting, ""},
		{torch + "status: {}", "", Starting, "no controller"},
		{torch + "spec: {runPolicy: {suspend: true}}, status: {conditions: [{type: Running, status: 'True'}]}", "", Suspended, ""},
		{torch + "status: {conditions: [{type: Suspended, status: 'True'}]}", "", Starting, ""},
		{torch + "status: {conditions: [{type: Blocked, status: 'True', message: exceeded quota}, " + created + "]}", "", Queued, "quota"},
		{
			torch + "status: {conditions: [{type: Running, status: 'True'}]}",
			"{status: {phase: Running, containerStatuses: [{name: c, state: {waiting: {reason: CrashLoopBackOff}}, lastState: {terminated: {exitCode: 137, reason: OOMKilled}}}]}}",
			Restarting, "code 137 (OOMKilled)",
		},
		{plain + "status: {}", "{status: {phase: Pending, conditions: [{type: PodScheduled, reason: Unschedulable, message: 'no GPU. preemption: none'}]}}", Queued, "scheduled: no GPU."},
		{plain + "status: {}", "{status: {phase: Pending, containerStatuses: [{state: {waiting: {reason: ErrImagePull, message: denied}}}]}}", Starting, "denied"},
		{plain + "status: {failed: 1}", failedPod, Restarting, "code 3"},
		{plain + "status: {failed: 1}", failedPod + ", {metadata: {creationTimestamp: '2026-01-01T00:00:10Z'}, status: {phase: Succeeded}}", Running, ""},
		{plain + "status: {conditions: [{type: Failed, status: 'True', message: limit}]}", failedPod, Failed, "limit; container c of pod a exited with code 3"},
		{plain + "status: {conditions: [{type: Complete, status: 'True'}]}", failedPod, Succeeded, ""},
	} {
		object := &unstructured.Unstructured{}
		var pods []*corev1.Pod
		if err := errors.Join(yaml.Unmarshal([]byte("{"+test.job+"}"), object), yaml.Unmarshal([]byte("["+test.pods+"]"), &pods)); err != nil {
			t.Fatal(err)
		}
		got := Workload{object}.Summarize(pods, time.Date(2026, 1, 1, 0, 1, 0, 0, time.UTC))
		if got.State != test.state || !strings.Contains(got.Message, test.message) || test.message == "" && got.Message != "" {
			t.Errorf("%s with %s:\n got %s %q\nwant %s %q", test.job, test.pods, got.State, got.Message, test.state, test.message)
		}
	}
}
