//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

func resolveReplicaNames(s *session) {
	s.wantNamesResolved(1)
	s.wantServices("names", "names-chief-0", "names-ps-0", "names-worker-0")
}

// resolveReplicaNamesInWideJob has 65 replicas, one more than get a Service each.
func resolveReplicaNamesInWideJob(s *session) {
	s.wantNamesResolved(63)
	s.wantServices("names")
}

// wantNamesResolved has a chief look up another pod by each of its names.
func (s *session) wantNamesResolved(unschedulableWorkers int) {
	s.trainyard("run", "-d", s.testdata("names.yaml").withWorkers(unschedulableWorkers).file()).ok()
	s.awaitLog("names-chief-0", "all resolved")
	address := s.pods()["names-ps-0"].Status.PodIP
	logs := s.kubectl("logs", "names-chief-0").ok()
	for _, name := range []string{"names-ps-0", "names-ps-0.names", "the host in TF_CONFIG"} {
		s.wantIn(logs, fmt.Sprintf("%s is %s\n", name, address))
	}
}

func (s *session) wantServices(want ...string) {
	s.Helper()
	s.await(func() error {
		got := strings.Fields(s.kubectl("get", "services", "-o", "jsonpath={.items[*].metadata.name}").ok())
		if slices.Sort(got); !slices.Equal(got, want) {
			return fmt.Errorf("the Services are %v, want %v", got, want)
		}
		return nil
	})
}

// fillSharedMemory writes four times the 64 MiB that a container gets by default.
func fillSharedMemory(s *session) {
	filling := s.testdata("idle.yaml").editPods(func(pod *corev1.PodTemplateSpec) {
		pod.Spec.Containers[0].Command = []string{"sh", "-c", "dd if=/dev/zero of=/dev/shm/batch bs=1M count=256 && wc -c </dev/shm/batch"}
	})
	s.wantIn(s.trainyard("run", filling.file()).ok(), fmt.Sprint("[master-0] ", 256<<20))
}

func useOnlyTheUsersImage(s *session) {
	for name, pod := range s.startIdleJob() {
		for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
			if container.Image != s.image {
				s.Errorf("pod %s has the image %s, which its manifest does not name", name, container.Image)
			}
		}
	}
	s.wantUnobserved("idle", "install --observe")
}

func explainUnpullableImage(s *session) {
	// A digest that no image has, in the registry that the tests already use.
	repository, _, _ := strings.Cut(s.image, "@")
	missing := repository + "@sha256:" + strings.Repeat("0", 64)
	unpullable := s.testdata("idle.yaml").editPods(func(pod *corev1.PodTemplateSpec) {
		pod.Spec.Containers[0].Image = missing
	})
	s.trainyard("run", "-d", unpullable.file()).ok()
	s.await(func() error { return contains(s.trainyard("get", "idle").ok(), "ImagePull", missing) })
	s.wantState("idle", "Starting")
	s.awaitFinding("idle", "image-pull", missing, "no such name or tag")
}
