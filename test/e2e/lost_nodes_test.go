//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

// replaceWithin is how soon after its node is marked unreachable a replica must have a new pod.
const replaceWithin = 20 * time.Second

// surviveLostNodes first cuts node 2 off, and then kills it. The killed rank is played while Kubernetes notices the first.
func surviveLostNodes(s *session) {
	s.keepOperatorOffNode2()
	s.dir = s.folderOf(s.testdata("idle.yaml").only("stale.py"))
	s.runOnBothNodes("Worker", s.runPlain("--dry-run", "stale.py", "--workers", "2", "--name", "stale"))
	s.awaitLogs("stale", "attempt 0 heard from attempt 0")
	s.awaitCheckpoint("stale", "writer", "attempt 0")
	stale := s.podOnNode2("stale-worker-0")

	s.kubectl("cordon", "node2").ok()
	s.Cleanup(func() { s.kubectl("uncordon", "node2").ok() })
	s.Cleanup(func() { s.command(s.testcluster, "reconnect-node", "2") })
	s.command(s.testcluster, "cut-node", "2").ok()
	undisturbed := s.killRankThenStopAndResume()
	s.wantReplacedInTime(stale)
	s.wantFenced(stale)
	s.command(s.testcluster, "reconnect-node", "2").ok()
	s.kubectl("uncordon", "node2").ok()

	s = s.withDisturbedSpirals()
	s.runOnBothNodes("Master", s.run("--dry-run", "disturbed.py", "--workers", "2", "--name", "node", "--", "hold"))
	s.awaitLogs("node", "[master-0] holding", "[worker-0] holding")
	s.awaitCheckpoint("node", "last.pt", "")
	lost := s.podOnNode2("node-master-0")
	s.command(s.testcluster, "kill-node", "2").ok()
	boot := sync.OnceFunc(func() { s.command(s.testcluster, "start-node", "2").ok() })
	s.Cleanup(boot)
	s.wantReplacedInTime(lost)
	boot()
	s.wantResumed("node", undisturbed, 1)
}

func (s *session) keepOperatorOffNode2() {
	operator := s.in(operatorNamespace)
	for name, pod := range operator.pods() {
		if pod.Spec.NodeName == "node2" {
			s.kubectl("cordon", "node2").ok()
			operator.kubectl("delete", "pod", name).ok()
			operator.kubectl("rollout", "status", operatorDeployment, "--timeout", "2m").ok()
			s.kubectl("uncordon", "node2").ok()
		}
	}
}

// runOnBothNodes starts a script's printed manifest, with one role on node 2 for as long as that is there.
func (s *session) runOnBothNodes(role string, printed result) {
	s.Helper()
	m := &manifest{session: s}
	s.check(yaml.Unmarshal([]byte(printed.ok()), &m.object))
	for name, fields := range m.roles() {
		spec := fields.(map[string]any)["template"].(map[string]any)["spec"].(map[string]any)
		if name != role {
			spec["nodeSelector"] = map[string]string{corev1.LabelHostname: "node1"}
			continue
		}
		spec["affinity"] = corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{{
			Weight: 100, Preference: corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{
				{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{"node2"}},
			}},
		}}}}
	}
	contents, err := yaml.Marshal(m.object)
	s.check(err)
	s.trainyard("run", "-d", filepath.Join(s.folderOf(files{"job.yaml": string(contents)}), "job.yaml")).ok()
}

func (s *session) podOnNode2(name string) corev1.Pod {
	s.Helper()
	pod := s.pods()[name]
	if pod.Spec.NodeName != "node2" {
		s.Fatalf("pod %s is on %q, want node2", name, pod.Spec.NodeName)
	}
	return pod
}

// awaitCheckpoint waits until a restart would get a file that holds a text.
func (s *session) awaitCheckpoint(job, path, text string) {
	s.Helper()
	s.await(func() error { return s.checkpointHolds(job, path, text) })
}

func (s *session) checkpointHolds(job, path, text string) error {
	folder := s.TempDir()
	download := s.trainyard("outputs", job, folder, "--checkpoint")
	content, err := os.ReadFile(filepath.Join(folder, path))
	if err != nil {
		return fmt.Errorf("%w\n%s", err, download)
	}
	return contains(string(content), text)
}

func (s *session) wantReplacedInTime(lost corev1.Pod) {
	s.Helper()
	var successor corev1.Pod
	s.await(func() error {
		if successor = s.pods()[lost.Name]; successor.UID == lost.UID || successor.Spec.NodeName != "node1" {
			return fmt.Errorf("pod %s has no successor on node1", lost.Name)
		}
		return nil
	})
	var node corev1.Node
	s.kubectl("get", "node", "node2", "-o", "json").decode(&node)
	for _, taint := range node.Spec.Taints {
		if taint.Key == corev1.TaintNodeUnreachable && taint.Effect == corev1.TaintEffectNoExecute {
			took := successor.CreationTimestamp.Sub(taint.TimeAdded.Time)
			if s.Logf("%s was replaced %s after its node was marked unreachable", lost.Name, took); took > replaceWithin {
				s.Errorf("want that within %s", replaceWithin)
			}
			return
		}
	}
	s.Fatalf("node2 is not marked unreachable: %+v", node.Spec.Taints)
}

// wantFenced lets the pods of node 2 back on the network before its kubelet, which would stop the stale one at once.
func (s *session) wantFenced(stale corev1.Pod) {
	s.Helper()
	s.awaitLogs("stale", "attempt 1 heard from attempt 1")
	s.awaitCheckpoint("stale", "writer", "attempt 1")
	onNode := func() string {
		return s.command(s.testcluster, "node-exec", "2", "cat", fmt.Sprintf("/var/log/pods/%s_%s_%s/pytorch/0.log", s.namespace, stale.Name, stale.UID)).ok()
	}
	const stopped = "the ranks were stopped: this replica has been replaced"
	if log := onNode(); strings.Contains(log, stopped) || !strings.Contains(log, "attempt 0 got no answer") {
		s.Fatalf("want the stale replica alive and calling, got:\n%s", log)
	}
	s.command(s.testcluster, "reconnect-node", "2", "pods").ok()
	s.await(func() error { return contains(onNode(), stopped) })

	s.check(s.checkpointHolds("stale", "writer", "attempt 1"))
	s.trainyard("stop", "stale").ok()
	s.wantOutputs("stale", files{"writer": "attempt 1"})
	if logs := s.trainyard("logs", "stale", "--attempt", "1").ok(); strings.Contains(logs, "attempt 0") {
		s.Errorf("the stale replica shows in the new attempt's logs:\n%s", logs)
	}
}
