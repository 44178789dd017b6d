//go:build e2e

package e2e

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// startIdleJob starts a master and a worker that run until they are stopped.
func (s *session) startIdleJob() map[string]corev1.Pod {
	s.Helper()
	if name := s.trainyard("run", "-d", s.testdata("idle.yaml").file()).ok(); name != "idle\n" {
		s.Errorf("run -d printed %q, want only the job's name", name)
	}
	s.trainyard("wait", "idle", "--for", "Running", "--timeout", "2m").ok()
	return s.awaitPods(corev1.PodRunning, pytorchPods("idle", 1)...)
}

func stopResumeAndRemove(s *session) {
	s.startIdleJob()
	s.wantIn(s.trainyard("ls").ok(), "idle", "PyTorchJob", "Running")
	got := s.wantState("idle", "Running")
	if got.Name != "idle" || got.Namespace != s.namespace || got.Kind != "PyTorchJob" || len(got.Replicas) != 2 {
		s.Errorf("got %+v, want the PyTorchJob %s/idle with two replicas", got, s.namespace)
	}
	s.await(func() error {
		return contains(s.trainyard("logs", "idle").ok(), "[master-0] rank=0 world=2", "[worker-0] rank=1 world=2")
	})
	if logs := s.trainyard("logs", "idle", "--replica", "worker-0").ok(); !strings.Contains(logs, "rank=1") || strings.Contains(logs, "rank=0") {
		s.Errorf("want only the log of worker-0, got:\n%s", logs)
	}
	s.trainyard("wait", "idle", "--timeout", "1s").exits(1)

	s.trainyard("stop", "idle").ok()
	s.trainyard("wait", "idle", "--for", "Suspended", "--timeout", "2m").ok()
	s.awaitNoPods()

	s.trainyard("resume", "idle").ok()
	s.trainyard("wait", "idle", "--for", "Running", "--timeout", "2m").ok()
	s.awaitPods(corev1.PodRunning, pytorchPods("idle", 1)...)

	s.trainyard("rm", "idle").ok()
	s.awaitNoPods()
	s.trainyard("get", "idle").exits(1)
	var jobs []job
	if s.trainyard("ls", "-o", "json").decode(&jobs); len(jobs) > 0 {
		s.Errorf("ls still lists %+v", jobs)
	}
}

func failAndReplace(s *session) {
	failing := s.testdata("failing.yaml")
	s.wantIn(s.trainyard("run", failing.file()).exits(1).stdout, "[master-0] the loss is NaN")
	s.wantIn(s.wantState("failing", "Failed").Message, "master-0", "42")
	s.trainyard("wait", "failing").exits(1)
	s.wantIn(s.trainyard("logs", "failing").ok(), "the loss is NaN")

	repaired := failing.editPods(func(pod *corev1.PodTemplateSpec) {
		pod.Spec.Containers[0].Command = []string{"echo", "repaired"}
	}).file()
	s.wantIn(s.trainyard("run", repaired).exits(1).stderr, "--replace")
	s.wantIn(s.trainyard("run", repaired, "--replace").ok(), "[master-0] repaired")
	s.trainyard("wait", "failing").ok()
}

// explainMountPathWithoutNamespace checks what a user without mount namespaces
// can mount, and what they are told about the rest.
func explainMountPathWithoutNamespace(s *session) {
	refusal := s.trainyard("run", s.testdata("mount.yaml").file()).exits(1)
	s.wantIn(refusal.stderr, "/trainyard-e2e-data", "mount namespace")

	folder := s.repoPath("test/e2e/testdata")
	inPlace := s.testdata("mount.yaml").editPods(func(pod *corev1.PodTemplateSpec) {
		pod.Spec.Volumes[0].VolumeSource = corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: folder}}
		pod.Spec.Containers[0].VolumeMounts[0].MountPath = folder
		pod.Spec.Containers[0].Command = []string{"ls", folder}
	})
	s.wantIn(s.trainyard("run", inPlace.file(), "--name", "in-place").ok(), "mount.yaml")
}
