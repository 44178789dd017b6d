package node

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/gpu/smi/smitest"
	"github.com/trainyard-ml/trainyard/internal/local/node/lifecycle"
)

const (
	showDevices = `echo "[${CUDA_VISIBLE_DEVICES-unset}]"`
	oneSlice    = "resources: {limits: {nvidia.com/mig-1g.10gb: 1}}"
)

func newGPUHarness(t *testing.T) (*harness, smitest.Program) {
	h, program := newHarness(t), smitest.New(t)
	h.stop()
	h.smi = string(program)
	h.start()
	return h, program
}

func named(name string) func(*corev1.Pod) { return func(pod *corev1.Pod) { pod.Name = name } }

func (h *harness) awaitLogOf(pod, want string) {
	h.Helper()
	h.eventually(pod+" logs "+want, func() bool { return strings.HasPrefix(h.get("/containerLogs/ns/"+pod+"/a"), want) })
}

func TestNoDeviceIsLentTwiceEvenAcrossARestart(t *testing.T) {
	t.Parallel()
	h, _ := newGPUHarness(t)
	h.create("containers: ["+sh("a", showDevices+"; until [ -e done ]; do sleep 0.05; done", oneSlice)+"]", named("first"))
	h.awaitLogOf("first", "["+smitest.SliceA+"]")
	h.stop()
	h.create("containers: ["+sh("a", showDevices+"; "+idle, oneSlice)+"]", named("a-second"))
	h.start()
	h.awaitLogOf("a-second", "["+smitest.SliceB+"]")

	h.create("containers: [" + sh("a", showDevices, oneSlice) + ", " + sh("b", showDevices, "env: [{name: CUDA_VISIBLE_DEVICES, value: '0'}]") + "]")
	h.awaitWaiting(lifecycle.ReasonCreating, "an earlier pod still has processes")
	h.touch("done")
	h.equal(h.awaitPhase(corev1.PodSucceeded).Annotations[trainyard.Devices], smitest.SliceA)
	h.equal(h.log("a")+h.log("b"), "["+smitest.SliceA+"]\n[]\n")
}

func TestADeletedPodKeepsItsDeviceUntilItsProcessEnds(t *testing.T) {
	t.Parallel()
	h, _ := newGPUHarness(t)
	const whole = "resources: {limits: {nvidia.com/gpu: 1}}"
	h.create("containers: ["+sh("a", "trap 'sleep 0.5; touch ended; exit' TERM; "+showDevices+"; "+idle, whole)+"]", named("first"))
	h.awaitLogOf("first", "["+smitest.Whole+"]")
	h.stop()
	h.must(h.pods.Delete(h.Context(), "first", metav1.DeleteOptions{}))
	h.create("containers: [" + sh("a", "ls ended; "+showDevices, whole) + "]")
	h.start()
	h.awaitLog("a", "ended\n["+smitest.Whole+"]\n")
}

func TestWhatHasGoneIsWithdrawn(t *testing.T) {
	t.Parallel()
	h, program := newGPUHarness(t)
	nodes := h.config.Client.CoreV1().Nodes()
	machine, _ := h.config.Devices.Observe(h.Context())
	machine = machine.DeepCopy()
	machine.Labels["nvidia.com/theirs"], machine.Status.Allocatable["nvidia.com/mig-9g.9gb"] = "kept", machine.Status.Allocatable["nvidia.com/gpu"]
	_, err := nodes.Update(h.Context(), machine, metav1.UpdateOptions{})
	h.must(err)

	program.Run(t, "echo 'Driver/library version mismatch'; exit 18")
	machine, found := h.config.Devices.Observe(h.Context())
	_, hasWhole := machine.Status.Allocatable["nvidia.com/gpu"]
	_, hasTheirs := machine.Status.Allocatable["nvidia.com/mig-9g.9gb"]
	h.equal([]any{hasWhole, hasTheirs, machine.Labels["nvidia.com/gpu.product"], machine.Labels["nvidia.com/theirs"]}, []any{false, true, "", "kept"})
	h.equal(found.Notes, "[nvidia-smi -L fails: Driver/library version mismatch. Check the NVIDIA driver.]")
	h.create("containers: [" + sh("a", "true", oneSlice) + "]")
	h.awaitWaiting(lifecycle.ReasonConfigError, "this machine now has 0")
	h.create("containers: ["+sh("a", showDevices, "resources: {limits: {nvidia.com/mig-9g.9gb: 1}}")+"]", named("counted"))
	h.awaitLogOf("counted", "[]")
}

func TestAHungNvidiaSMIHoldsUpNoOtherPod(t *testing.T) {
	h, program := newHarness(t), smitest.New(t)
	h.stop()
	gate := filepath.Join(t.TempDir(), "gate")
	program.Run(t, "until [ -e "+gate+" ]; do sleep 0.05; done; echo '"+smitest.List+"'")
	h.smi = string(program)
	h.start()
	h.create("containers: ["+sh("a", showDevices, oneSlice)+"]", named("patient"))
	h.create("containers: [" + sh("a", showDevices) + "]")
	h.awaitLog("a", "[]\n")
	h.must(os.WriteFile(gate, nil, 0o600))
	h.awaitLogOf("patient", "["+smitest.SliceA+"]")
}

func TestWithoutNvidiaSMIOtherMakersGPUsStayVisible(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.create("containers: [" + sh("a", showDevices) + "]")
	h.awaitLog("a", "[unset]\n")
}
