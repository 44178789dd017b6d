//go:build e2e

package e2e

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// runFaulty runs one of the scripts that fail as the job "faulty", on two workers.
func (s *session) runFaulty(script string, args ...string) result {
	s.Helper()
	s.dir = s.repoPath("test/e2e/testdata/failures")
	return s.run(append([]string{script, "--name", "faulty", "--workers", "2"}, args...)...)
}

// nameFirstFailure also asks once the pods and the job are gone.
func nameFirstFailure(s *session) {
	const cause = "worker-0 (rank 1) failed first, with ValueError: shard 7 has no labels."
	s.wantIn(s.runFaulty("ranks.py", "--retries", "0", "--", "raise", "120").exits(1).stderr, "error: first-failure", cause)
	got := s.awaitFinding("faulty", "first-failure", cause, `File "ranks.py", line 16, in load_batch`, "ranks.py:16")
	if strings.Contains(got.Evidence, "peer") {
		s.Errorf("the evidence is a peer's error:\n%s", got.Evidence)
	}
	s.deleteWithKubectl("faulty")
	s.await(func() error { return contains(s.trainyard("why", "faulty").ok(), "was deleted", cause) })
}

func nameAbsentRank(s *session) {
	s.runFaulty("ranks.py", "--retries", "0", "--", "absent", "10").exits(1)
	s.awaitFinding("faulty", "rendezvous", "master-0 gave up waiting", "worker-0 exited with code 0")
}

// nameHang has a stall timeout, which shortens the wait for a verdict.
func nameHang(s *session) {
	s.runFaulty("ranks.py", "-d", "--stall-timeout", "40s", "--", "hang", "600").ok()
	s.awaitFinding("faulty", "hang", "master-0 (rank 0) has waited", "ranks.py:32 (all_reduce) for worker-0 (rank 1)", `File "ranks.py", line 31`)
}

func nameNCCLWithoutGPUs(s *session) {
	s.runFaulty("ranks.py", "--retries", "0", "--", "nccl", "120").exits(1)
	s.awaitFinding("faulty", "nccl-unavailable", "the job has none", "--gpus 1", "gloo")
}

func nameKeras3(s *session) {
	s.runFaulty("keras3.py", "--retries", "0").exits(1)
	s.awaitFinding("faulty", "keras3-multiworker", "PerReplica", "TF_USE_LEGACY_KERAS=1")
}

// nameMissingModule imports in a way that no reading of the code could foresee, and only in the first attempt.
func nameMissingModule(s *session) {
	s.dir = s.folderOf(files{"train.py": "import os\nif os.environ['TRAINYARD_ATTEMPT'] == '0':\n    __import__('cv' + '2')\n"})
	s.run("train.py", "--name", "faulty", "--retries", "1").ok()
	s.awaitFinding("faulty", "missing-module", "warning", "Before the last restart", "could not import cv2", "opencv-python-headless")
}

func nameOutOfMemory(s *session) {
	s.dir = s.folderOf(files{"train.py": "table = b'x' * (512 << 20)\n"})
	s.runPlain("train.py", "--name", "faulty", "--memory", "128Mi", "--retries", "0").exits(1)
	s.awaitFinding("faulty", "out-of-memory", "limit of 128 MiB", "--memory 256Mi")
}

func nameFullSharedMemory(s *session) {
	job := s.testdata("failures/loader.yaml")
	s.trainyard("run", job.file()).exits(1)
	s.awaitFinding("loader", "shared-memory", "its /dev/shm holds 16 MiB", "sizeLimit of volume small")
}

func nameThrottling(s *session) {
	job := s.testdata("failing.yaml").editPods(func(pod *corev1.PodTemplateSpec) {
		container := &pod.Spec.Containers[0]
		container.Command = []string{"python3", "-c", "while True: pass"}
		container.Resources.Limits = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("50m")}
	})
	job.object["metadata"].(map[string]any)["annotations"] = map[string]string{"trainyard.dev/observe": "true"}
	s.trainyard("run", "-d", job.file()).ok()
	s.awaitFinding("failing", "cpu-throttled", "CPU limit of 0.05", "resources.limits.cpu")
}

// nameWhatKeepsPodsOffNodes is played by a user who may not read nodes.
func nameWhatKeepsPodsOffNodes(s *session) {
	causes := []struct {
		name, cause string
		edit        func(*corev1.PodSpec)
	}{
		{"selector", "select the label disk=tape", func(spec *corev1.PodSpec) { spec.NodeSelector = map[string]string{"disk": "tape"} }},
		{"large", "needs 9k cpu, which is more than any node has", func(spec *corev1.PodSpec) {
			spec.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("9000")}
		}},
		{"claim", "needs the volume claim absent", func(spec *corev1.PodSpec) {
			spec.Volumes = append(spec.Volumes, corev1.Volume{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "absent"}}})
		}},
		{"secret", fmt.Sprintf("secret %q not found", "absent"), func(spec *corev1.PodSpec) {
			spec.Volumes = append(spec.Volumes, corev1.Volume{Name: "key", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: "absent"}}})
			spec.Containers[0].VolumeMounts = append(spec.Containers[0].VolumeMounts, corev1.VolumeMount{Name: "key", MountPath: "/key"})
		}},
	}
	for _, c := range causes {
		s.trainyard("run", "-d", "--name", c.name, s.testdata("failing.yaml").editPods(func(pod *corev1.PodTemplateSpec) { c.edit(&pod.Spec) }).file()).ok()
	}
	for _, c := range causes {
		s.awaitFinding(c.name, "unschedulable", c.cause)
	}
}
