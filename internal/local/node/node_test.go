package node

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trainyard-ml/trainyard/internal/local/launch"
	"github.com/trainyard-ml/trainyard/internal/local/node/shim"
)

func TestRegistrationLiftsOnlyTheNotReadyTaint(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.stop()
	nodes := h.config.Client.CoreV1().Nodes()
	_, err := nodes.Update(t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "local", Labels: map[string]string{"own": "label"}},
		Spec: corev1.NodeSpec{Taints: []corev1.Taint{{Key: corev1.TaintNodeNotReady}, {Key: "own"}}}}, metav1.UpdateOptions{})
	h.must(err)
	h.start()
	node, err := nodes.Get(t.Context(), "local", metav1.GetOptions{})
	h.must(err)
	h.equal(node.Spec.Taints, []corev1.Taint{{Key: "own"}})
	h.equal(node.Labels["own"]+" "+node.Labels[corev1.LabelOSStable], "label "+runtime.GOOS)
	h.equal(node.Status.Allocatable.Cpu().Value(), runtime.NumCPU())
	h.equal(strings.Contains(h.get("/exec/ns/p/a"), "has no exec"), true)
}

func TestAProcessGetsItsEnvironmentAndFolder(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: "j"}, Spec: batchv1.JobSpec{Parallelism: new(int32(2))}}
	_, err := h.config.Client.BatchV1().Jobs("ns").Create(t.Context(), job, metav1.CreateOptions{})
	h.must(err)
	h.create("containers: ["+sh("a", `echo $INHERITED '$(INHERITED)' $PORT $HOSTNAME $PYTHONUNBUFFERED $OMP_NUM_THREADS`,
		"workingDir: /only/in/the/image", "env: [{name: PORT, value: $(TRAINYARD_JOB_PORT)}]")+"]", func(pod *corev1.Pod) {
		pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(job, batchv1.SchemeGroupVersion.WithKind("Job"))}
	})
	h.equal(h.awaitPhase(corev1.PodSucceeded).Status.PodIP, "127.0.0.1")
	h.equal(h.log("a"), fmt.Sprintf("yes $(INHERITED) 29500 p 1 %d\n", max(1, runtime.NumCPU()/2)))
	h.equal(h.log("a?limitBytes=3&tailLines=1&sinceSeconds=600"), "yes")
	h.equal(h.log("a?tailLines=-1"), "tailLines must be a whole number, 0 or more\n")
	h.awaitEvent("FieldIgnored", "/only/in/the/image")
}

func TestContainersStartAndStopInOrder(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	sidecar := func(name string) string {
		return sh(name, fmt.Sprintf("trap 'echo -%[1]s >>order; exit' TERM; echo +%[1]s >>order; touch %[1]s; %s", name, idle), "restartPolicy: Always",
			fmt.Sprintf("lifecycle: {postStart: {exec: {command: [sh, -c, 'until test -e %s; do sleep 0.01; done']}}}", name))
	}
	h.create("initContainers: [" + sidecar("s") + "," + sh("i", "echo i >>order") + "," + sidecar("t") + "], containers: [" + sh("a", "echo a >>order") + "]")
	h.awaitPhase(corev1.PodSucceeded)
	h.equal(strings.Fields(h.read("order")), "[+s i +t a -t -s]")
}

func TestARestartKeepsThePreviousLog(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.create("restartPolicy: OnFailure, containers: [" +
		sh("a", "test -e ran && echo second && exit; touch ran; echo first; exit 3", "terminationMessagePolicy: FallbackToLogsOnError") + "]")
	status := containerStatus(h.awaitPhase(corev1.PodSucceeded), "a")
	last := status.LastTerminationState.Terminated
	h.equal([]any{status.RestartCount, last.ExitCode, last.Message}, "[1 3 first\n]")
	h.equal(h.log("a")+h.log("a?previous=true"), "second\nfirst\n")
}

func TestProbesDecideReadinessAndLife(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.create("containers: [" + sh("a", "sleep 300",
		"readinessProbe: {exec: {command: [test, -e, ready]}, periodSeconds: 1, timeoutSeconds: 30}",
		"livenessProbe: {exec: {command: [test, '!', -e, stuck]}, periodSeconds: 1, timeoutSeconds: 30, failureThreshold: 1}") + "]")
	h.equal(containerStatus(h.awaitPhase(corev1.PodRunning), "a").Ready, false)
	h.touch("ready")
	for _, condition := range h.await("it is ready", func(pod *corev1.Pod) bool { return containerStatus(pod, "a").Ready }).Status.Conditions {
		h.equal(string(condition.Status)+condition.Reason+condition.Message, "True")
	}
	h.touch("stuck")
	h.equal(containerStatus(h.awaitPhase(corev1.PodFailed), "a").State.Terminated.Message, "The container failed its liveness probe.")
}

func TestADeadlineSetLaterStopsThePodAndKeepsItsLog(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.create("restartPolicy: Always, containers: [" + sh("a", "exec 2>/dev/null; trap 'printf last; exit 0' TERM; echo first; "+idle) + "]")
	h.awaitLog("a", "first\n")
	followed := make(chan string)
	go func() { followed <- h.log("a?follow=true") }()
	h.patch(`{"spec":{"activeDeadlineSeconds":1}}`)
	h.equal(h.awaitPhase(corev1.PodFailed).Status.Reason, "DeadlineExceeded")
	h.equal(<-followed, "first\nlast")
	h.equal(h.log("a"), "first\nlast")
}

func TestDeletionRunsTheHookThenSignalsThenLetsGo(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.create("containers: [" + sh("a", "trap 'echo signal >>order' TERM; echo up; "+idle,
		"lifecycle: {preStop: {exec: {command: [sh, -c, 'echo hook >>order']}}}") + "]")
	h.awaitLog("a", "up\n")
	h.patch(`{"metadata":{"deletionTimestamp":"2026-01-01T00:00:00Z","deletionGracePeriodSeconds":600}}`)
	h.eventually("the hook and the signal arrive", func() bool { return h.read("order") == "hook\nsignal\n" })
	h.patch(`{"metadata":{"deletionGracePeriodSeconds":1}}`)
	h.awaitNoFiles()
	_, err := h.pods.Get(t.Context(), "p", metav1.GetOptions{})
	h.equal(err, `pods "p" not found`)
}

func TestAMissingConfigMapIsWaitedFor(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.create("containers: [" + sh("a", "echo $KEY", "envFrom: [{configMapRef: {name: c}}]") + "]")
	h.awaitWaiting("CreateContainerConfigError", `ConfigMap "c" not found`)
	h.awaitLog("a", "container \"a\" in pod \"p\" is waiting to start: CreateContainerConfigError\n")
	_, err := h.config.Client.CoreV1().ConfigMaps("ns").Create(t.Context(),
		&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "c"}, Data: map[string]string{"KEY": "value"}}, metav1.CreateOptions{})
	h.must(err)
	h.awaitLog("a", "value\n")
}

func TestNothingRunsOnTheHostWithoutConsent(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	h := newHarness(t)
	h.runtime.Store(launch.Auto)
	h.create("containers: [" + sh("a", "echo ran >ran") + "]")
	h.awaitWaiting("CreateContainerConfigError", "trainyard up --runtime process")
	h.equal(h.read("ran"), "")
	h.runtime.Store(launch.Process)
	h.awaitPhase(corev1.PodSucceeded)
}

func TestAMissingCommandFailsThePod(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.create("containers: [{name: a, command: [no-such-command]}]")
	h.equal(containerStatus(h.awaitPhase(corev1.PodFailed), "a").State.Terminated.Reason, "StartError")
	h.awaitEvent("Failed", "not in the pod's PATH")
}

func TestContainersShareAVolume(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	mounts := "volumeMounts: [{name: v, mountPath: /trainyard-test/work}, {name: v, mountPath: /dev/shm}]"
	h.create("volumes: [{name: v, emptyDir: {}}], initContainers: [" + sh("i", "echo shared >/trainyard-test/work/f", mounts) +
		"], containers: [" + sh("a", "cat f", mounts, "workingDir: /trainyard-test/work") + "]")
	if shim.CanMount() != nil {
		h.awaitEvent("Failed", "needs a mount namespace")
		return
	}
	h.awaitPhase(corev1.PodSucceeded)
	h.equal(h.log("a"), "shared\n")
	h.must(h.pods.Delete(t.Context(), "p", metav1.DeleteOptions{}))
	h.awaitNoFiles()
}

func TestAHostPathInPlaceIsUsedAndKept(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.create(fmt.Sprintf("volumes: [{name: v, hostPath: {path: %q}}], containers: [%s]", h.folder+"/out",
		sh("a", "echo kept >f", "workingDir: out", fmt.Sprintf("volumeMounts: [{name: v, mountPath: %q}]", h.folder+"/out/"))))
	h.awaitPhase(corev1.PodSucceeded)
	h.must(h.pods.Delete(t.Context(), "p", metav1.DeleteOptions{}))
	h.awaitNoFiles()
	h.equal(h.read("out/f"), "kept\n")
}
