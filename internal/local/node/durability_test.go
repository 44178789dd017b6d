package node

import (
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const untilTold = "echo start >>starts; echo up; until test -e go; do sleep 0.02; done; echo done; exit 5"

func TestAPodOutlivesTheNode(t *testing.T) {
	t.Parallel()
	for name, endsMeanwhile := range map[string]bool{"still running": false, "ended meanwhile": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := newHarness(t)
			h.create("containers: [" + sh("a", untilTold) + "]")
			h.awaitLog("a", "up\n")
			h.stop()
			h.equal(Busy(h.config.Dir), true)
			if endsMeanwhile {
				h.touch("go")
				h.eventually("the process ends", func() bool { return !Busy(h.config.Dir) })
			}
			h.start()
			h.touch("go")
			h.equal(containerStatus(h.awaitPhase(corev1.PodFailed), "a").State.Terminated.ExitCode, 5)
			h.equal(h.read("starts")+h.log("a"), "start\nup\ndone\n")
		})
	}
}

func TestAPodWhoseFilesAreLostDoesNotRunAgain(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.create("containers: [" + sh("a", untilTold) + "]")
	h.awaitLog("a", "up\n")
	h.awaitPhase(corev1.PodRunning)
	h.stop()
	h.must(StopAll(t.Context(), h.config.Dir))
	h.must(os.RemoveAll(h.config.Dir))
	h.start()
	h.equal(containerStatus(h.awaitPhase(corev1.PodFailed), "a").State.Terminated.Reason, "ContainerStatusUnknown")
	h.equal(h.read("starts"), "start\n")
}

func TestASuccessorWaitsForAForceDeletedPod(t *testing.T) {
	t.Parallel()
	for name, nodeDown := range map[string]bool{"node up": false, "node down": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := newHarness(t)
			h.create("containers: [" + sh("a", "trap 'sleep 0.3; echo old >>order; exit' TERM; echo up; "+idle) + "]")
			h.awaitLog("a", "up\n")
			// The fake API would apply a late status to the successor; a real one checks the UID.
			h.awaitPhase(corev1.PodRunning)
			if nodeDown {
				h.stop()
			}
			h.must(h.pods.Delete(t.Context(), "p", metav1.DeleteOptions{}))
			h.create("containers: [" + sh("a", "echo new >>order") + "]")
			if nodeDown {
				h.start()
			}
			h.awaitPhase(corev1.PodSucceeded)
			h.equal(h.read("order"), "old\nnew\n")
			dirs, err := podDirs(h.config.Dir)
			h.must(err)
			h.equal(len(dirs), 1)
		})
	}
}

func TestAJobsNewPodWaitsForItsForceDeletedOne(t *testing.T) {
	t.Parallel()
	ofJob := func(pod *corev1.Pod) {
		pod.OwnerReferences = []metav1.OwnerReference{{UID: "job", Controller: new(true)}}
	}
	for name, nodeDown := range map[string]bool{"node up": false, "node down": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := newHarness(t)
			h.create("containers: ["+sh("a", "trap 'sleep 0.5; echo old >>order; exit' TERM; echo up >up; "+idle)+"]", ofJob, func(pod *corev1.Pod) { pod.Name = "sibling" })
			h.eventually("the sibling runs", func() bool { return h.read("up") != "" })
			if nodeDown {
				h.stop()
			}
			h.must(h.pods.Delete(t.Context(), "sibling", metav1.DeleteOptions{}))
			h.create("containers: ["+sh("a", "echo new >>order")+"]", ofJob)
			if nodeDown {
				h.start()
			}
			h.awaitPhase(corev1.PodSucceeded)
			h.equal(h.read("order"), "old\nnew\n")
		})
	}
}

func TestStopAllEndsSidecarsLastAndIsNoSuccess(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.create("initContainers: [" + sh("s", "trap 'echo s >>order; exit' TERM; echo up; "+idle, "restartPolicy: Always") +
		"], containers: [" + sh("a", "trap 'sleep 0.1; echo a >>order; exit 0' TERM; echo up; "+idle) + "]")
	h.awaitLog("s", "up\n")
	h.awaitLog("a", "up\n")
	h.stop()
	h.must(StopAll(t.Context(), h.config.Dir))
	h.equal(Busy(h.config.Dir), false)
	h.equal(strings.Fields(h.read("order")), "[a s]")
	h.start()
	h.equal(containerStatus(h.awaitPhase(corev1.PodFailed), "a").State.Terminated.Message, causeShutdown)
}
