//go:build e2e

package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// counter counts in its checkpoint, which it writes only when it is told to stop. Resumed, it ends at once.
const counter = `c="$TRAINYARD_CHECKPOINT_DIR/step"
if [ -e "$c" ]; then echo "resumed from $(cat "$c") in attempt $TRAINYARD_ATTEMPT"; exit 0; fi
trap 'echo "step-$n" >"$c"; echo "saved step-$n"; exit 0' TERM
n=0; echo counting; while :; do n=$((n+1)); sleep 0.1; done`

// shareFourGPUs has two jobs of three GPUs take turns on four, and then a job of higher priority preempt a third.
func shareFourGPUs(s *session) {
	admin := *s
	admin.user = ""
	if s.isCluster {
		for _, node := range []string{"1", "2"} {
			s.command(s.testcluster, "advertise", node, "nvidia.com/gpu=2").ok()
		}
	} else {
		s.kubectl("patch", "node", "local", "--subresource=status", "--type=merge", "-p", `{"status":{"capacity":{"nvidia.com/gpu":"4"},"allocatable":{"nvidia.com/gpu":"4"}}}`).ok()
	}
	s.await(func() error {
		if free := strings.Count(s.trainyard("gpus", "-o", "json").ok(), `"nvidia.com/gpu"`); free != 4 {
			return fmt.Errorf("the nodes offer %d GPUs, want 4", free)
		}
		return nil
	})
	start := func(name, workers, script string, flags ...string) {
		s.run(append(append([]string{"-d", "--name", name, "--workers", workers, "--gpus", "1", "--no-code"}, flags...), "--", "sh", "-c", script)...).ok()
	}
	// Both are there when the GPUs come free, which is when they could take two each.
	start("holder", "2", "exec sleep 600")
	s.awaitPods(corev1.PodRunning, pytorchPods("holder", 1)...)
	start("first", "3", "sleep 2")
	start("second", "3", "true")
	s.await(func() error { return contains(s.job("second").Message, "in the queue for 3 nvidia.com/gpu") })
	s.wantState("second", "Queued")
	if table := s.trainyard("queue").ok(); !regexp.MustCompile(`(?m)^1 .*/first .* 1 nvidia.com/gpu\n2 .*/second .* 1 nvidia.com/gpu$`).MatchString(table) {
		s.Errorf("want first and then second, each short of one GPU, got:\n%s", table)
	}
	if s.isCluster { // two placeholders take the free GPUs, and the others are what an autoscaler would see
		s.await(func() error {
			phases := admin.in(operatorNamespace).kubectl("get", "pods", "-l", "trainyard.dev/placeholder", "--sort-by=.status.phase", "-o", "jsonpath={.items[*].status.phase}")
			return contains(phases.ok(), "Pending Pending Pending Pending Running Running")
		})
	}
	s.trainyard("rm", "holder").ok()
	s.trainyard("wait", "first").ok()
	s.trainyard("wait", "second").ok()
	pods := s.awaitPods(corev1.PodSucceeded, append(pytorchPods("first", 2), pytorchPods("second", 2)...)...)
	var firstEnded time.Time
	for _, name := range pytorchPods("first", 2) {
		if ended := pods[name].Status.ContainerStatuses[0].State.Terminated.FinishedAt; ended.After(firstEnded) {
			firstEnded = ended.Time
		}
	}
	for _, name := range pytorchPods("second", 2) {
		if made := pods[name].CreationTimestamp; made.Time.Before(firstEnded) {
			s.Errorf("%s was made at %s, and the first job ended at %s", name, made, firstEnded)
		}
	}

	admin.kubectl("create", "priorityclass", s.namespace, "--value=100").ok()
	s.Cleanup(func() { admin.kubectl("delete", "priorityclass", s.namespace).ok() })
	start("patient", "1", counter, "--preemptible")
	s.awaitLog("patient-master-0", "counting")
	start("urgent", "4", "true", "--priority", s.namespace)
	s.trainyard("wait", "urgent").ok()
	s.trainyard("wait", "patient").ok()
	logs := s.trainyard("logs", "patient", "--attempt", "0").ok()
	_, saved, _ := strings.Cut(logs, "saved ")
	saved, _, _ = strings.Cut(saved, "\n")
	s.wantIn(s.trainyard("logs", "patient").ok(), "resumed from step-", "resumed from "+saved+" in attempt 1")
	s.wantIn(s.kubectl("get", "events", "--field-selector=reason=Preempted").ok(), "pytorchjob/patient")
}
