//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// failAfterOneEpoch starts an example that has no checkpoint yet.
const failAfterOneEpoch = `[ -n "$(ls "$TRAINYARD_CHECKPOINT_DIR")" ] || { python3 train.py --epochs 1 >/dev/null; exit 1; }`

var firstEpoch = regexp.MustCompile(`\] +(epoch=1 |Epoch 1/2)`)

// train runs a Fashion-MNIST example, and returns its logs.
func (m *manifest) train() string { return m.trainAfter("") }

// trainAfter is train with a shell command before the script.
func (m *manifest) trainAfter(prelude string) string {
	m.Helper()
	interrupted := slices.Contains(m.interrupted, filepath.Base(m.folder))
	if interrupted {
		prelude += "\n" + failAfterOneEpoch
	}
	if prelude != "" {
		m.editPods(func(pod *corev1.PodTemplateSpec) {
			pod.Spec.Containers[0].Command = []string{"sh", "-c", prelude + "\nexec python3 train.py"}
		})
	}
	logs := m.trainyard("run", m.file()).ok()
	if firstEpoch.MatchString(logs) == interrupted {
		m.Errorf("want the first epoch in the logs unless the job resumed after it, got:\n%s", logs)
	}
	return logs
}

// withDisturbedSpirals returns the same session in a copy of that example, which also has disturbed.py.
func (s *session) withDisturbedSpirals() *session {
	moved := *s
	moved.dir = s.folderOf(s.testdata("idle.yaml").only("disturbed.py"))
	s.check(os.CopyFS(moved.dir, os.DirFS(s.repoPath("examples/spirals"))))
	return &moved
}

func (m *manifest) only(script string) files { return files{script: m.scripts()[script]} }

// weightsOf waits for a spirals job to succeed, and returns the digest of its model.
func (s *session) weightsOf(name string) string {
	s.Helper()
	s.trainyard("wait", name, "--timeout", "3m").ok()
	s.wantState(name, "Succeeded")
	var logs string
	s.await(func() error {
		logs = s.trainyard("logs", name).ok()
		return contains(logs, "] rank=0 ", "] rank=1 ")
	})
	return s.wantOneModelOf(spiralSamples, logs, "master-0", "worker-0")
}

// wantResumed checks that a spirals job has the weights of an undisturbed one, and went on after some epochs without repeating any.
func (s *session) wantResumed(name, undisturbed string, epochs ...int) {
	s.Helper()
	if got := s.weightsOf(name); got != undisturbed {
		s.Errorf("%s has the weights %s, and an undisturbed run %s", name, got, undisturbed)
	}
	logs := s.trainyard("logs", name).ok()
	for _, epoch := range epochs {
		s.wantFromBoth(logs, fmt.Sprint("resuming after epoch ", epoch))
		if strings.Count(logs, fmt.Sprintf("] epoch=%d ", epoch)) > 1 {
			s.Errorf("epoch %d was repeated in:\n%s", epoch, logs)
		}
	}
}

func (s *session) awaitLogs(name string, parts ...string) {
	s.Helper()
	s.await(func() error { return contains(s.trainyard("logs", name).stdout, parts...) })
}

func surviveKilledRank(s *session) { s.killRankThenStopAndResume() }

// killRankThenStopAndResume returns the weights of an undisturbed run.
func (s *session) killRankThenStopAndResume() string {
	s = s.withDisturbedSpirals()
	s.run("-d", "disturbed.py", "--workers", "2", "--retries", "1", "--name", "rank", "--", "kill", "hold").ok()
	s.run("-d", "train.py", "--workers", "2", "--name", "undisturbed").ok()
	s.awaitLogs("rank", "[master-0] holding in attempt 1", "[worker-0] holding in attempt 1")
	s.trainyard("stop", "rank").ok()
	s.trainyard("resume", "rank").ok()
	undisturbed := s.weightsOf("undisturbed")
	s.wantResumed("rank", undisturbed, 1, 2)
	return undisturbed
}
