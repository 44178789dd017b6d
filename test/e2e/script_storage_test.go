//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

func retryAndKeepEveryAttempt(s *session) {
	lines := []string{
		"[master-0] attempt 0 found []\n", "[worker-0] attempt 0 found []\n",
		"[master-0] attempt 1 found ['rank-0-attempt-0']\n",
		"[worker-0] attempt 1 found ['rank-0-attempt-0', 'rank-1-attempt-0']\n", // a restart also brings the first worker's
	}
	wantKept := func() {
		s.Helper()
		s.await(func() error { return contains(s.trainyard("logs", "flaky").ok(), lines...) })
		s.wantOutputs("flaky", files{
			"rank-0-attempt-0": "saved", "rank-0-attempt-1": "saved", "rank-1-attempt-0": "saved", "rank-1-attempt-1": "saved",
		})
	}
	s.wantIn(s.runPlain("flaky.py", "--workers", "2", "--retries", "1", "--name", "flaky").ok(), lines...)

	s.kubectl("delete", "pods", "--all").ok()
	s.awaitNoPods()
	wantKept()

	s.deleteWithKubectl("flaky")
	wantKept()
	if stored := s.stored(); len(stored) != 1 || !stored[0].Deleted {
		s.Errorf("got %+v, want the files of one deleted job", stored)
	}

	s.trainyard("rm", "flaky").ok()
	s.trainyard("logs", "flaky").exits(1)
	s.trainyard("outputs", "flaky").exits(1)
	if stored := s.stored(); len(stored) > 0 {
		s.Errorf("rm left %+v", stored)
	}
}

const trainWhenTold = `echo "step 1"
until [ -e /tmp/go ]; do sleep 0.1; done
echo "step 2"
echo "weights $RANK" >"model-$RANK"
`

func trainThroughStoreOutage(s *session) {
	s.dir = s.folderOf(files{"train.sh": trainWhenTold})
	s.runPlain("-d", "--workers", "2", "--name", "patient", "--", "sh", "train.sh").ok()
	pods := pytorchPods("patient", 1)
	for _, pod := range pods {
		s.awaitLog(pod, "step 1")
	}

	operator := s.admin().in(operatorNamespace)
	restore := func() {
		operator.kubectl("scale", operatorDeployment, "--replicas", "1").ok()
		operator.kubectl("rollout", "status", operatorDeployment, "--timeout", "2m").ok()
	}
	s.Cleanup(restore)
	operator.kubectl("scale", operatorDeployment, "--replicas", "0").ok()
	operator.awaitNoPods()
	for _, pod := range pods {
		// Once the script has ended the agent kills what is left, which may be this command.
		const killed = 137
		if told := s.kubectl("exec", pod, "-c", "pytorch", "--", "touch", "/tmp/go"); told.status != killed {
			told.ok()
		}
		s.awaitLog(pod, "step 2", "saving the outputs", "Trying again")
	}
	s.awaitPods(corev1.PodRunning, pods...)

	restore()
	s.trainyard("wait", "patient", "--timeout", "2m").ok()
	s.deleteWithKubectl("patient") // from here on, only the store has the logs
	s.wantOutputs("patient", files{"model-0": "weights 0\n", "model-1": "weights 1\n"})
	s.await(func() error {
		logs := s.trainyard("logs", "patient").ok()
		for _, line := range []string{"[master-0] step 1\n", "[master-0] step 2\n", "[worker-0] step 1\n", "[worker-0] step 2\n"} {
			if strings.Count(logs, line) != 1 {
				return fmt.Errorf("want %q once in:\n%s", line, logs)
			}
		}
		return nil
	})
}

func explainAbsentInstallation(s *session) {
	refusal := s.trainyard("run", "all_reduce.py", "--workers", "2").exits(1)
	s.wantIn(refusal.stderr, "not installed", "trainyard install")
	if made := s.kubectl("get", "all", "-o", "name").ok(); made != "" {
		s.Errorf("the refused run left:\n%s", made)
	}
}

// checkAgentSize guards the start of every script's pod, into which the agent is copied.
func checkAgentSize(s *session) {
	const limit = 15_000_000
	agent, err := os.Stat(s.repoPath("dist/trainyard-agent"))
	s.check(err)
	if agent.Size() >= limit {
		s.Errorf("the agent has %d bytes, want fewer than %d", agent.Size(), limit)
	}
}
