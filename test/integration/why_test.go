package integration

import (
	"encoding/json"
	"fmt"
	"runtime"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ml/trainyard/internal/diagnose"
	"github.com/trainyard-ml/trainyard/internal/local/home"
)

// warnings returns the reasons and messages of the warnings about a job.
func (s site) warnings(job string) func() string {
	return func() string {
		var events corev1.EventList
		check(s.t, s.api.List(s.t.Context(), &events, client.MatchingFields{"involvedObject.name": job, "type": corev1.EventTypeWarning}))
		var lines []string
		for _, event := range events.Items {
			lines = append(lines, event.Reason+" "+event.Message)
		}
		return strings.Join(lines, "\n")
	}
}

// soloJob is a torchJob without workers.
func soloJob(restart, script string) string {
	manifest, _, _ := strings.Cut(torchJob(1, "", restart, script), "    Worker:")
	return manifest
}

func TestWhyNamesTheReplicaThatFailedFirst(t *testing.T) {
	m := newMachine(t)
	m.write("job.yaml", torchJob(1, "", "Never", `if [ $RANK = 1 ]; then printf 'no \033[2Jlabels\n'; touch gone; exit 3; fi; `+untilFile("gone")+`; echo Connection closed by peer; exit 1`))
	expectIn(t, m.refusal("run", "job.yaml"), "error: first-failure", "worker-0 failed first: it exited with code 3.", "| no \uFFFD[2Jlabels")
	var got diagnose.Diagnosis
	check(t, json.Unmarshal([]byte(m.output("why", "t", "-o", "json")), &got))
	if len(got.Findings) != 1 || got.Findings[0].ID != "first-failure" || got.Findings[0].Fix == "" {
		t.Errorf("got %+v, want only the first failure", got)
	}
	await(t, "FirstFailure first-failure: worker-0 failed first", m.site().warnings("t"))
	expectIn(t, m.refusal("why", "other"), "there is no job")
}

func TestWhyExplainsTheCrashBeforeARestartInPlace(t *testing.T) {
	m := newMachine(t)
	m.write("job.yaml", soloJob("OnFailure", `if [ ! -e once ]; then touch once; echo first run; exit 7; fi; echo second run`))
	_, stderr := m.run(0, "run", "job.yaml")
	expectIn(t, stderr, "warning: first-failure", "Before the last restart: master-0 failed: it exited with code 7.", "| first run\n  Fix:")
}

func TestWhyExplainsARestartWhoseEventsHaveExpired(t *testing.T) {
	m := newMachine(t)
	m.write("job.yaml", soloJob("ExitCode", `if [ ! -e once ]; then touch once; echo first run; exit 130; fi; echo second run`))
	m.run(0, "run", "job.yaml")
	await(t, "PyTorchJobRestarting", m.site().warnings("t"))
	check(t, m.site().api.DeleteAllOf(t.Context(), &corev1.Event{}, client.InNamespace(namespaceOf(t))))
	expectIn(t, m.output("why", "t"), "Before the last restart: master-0 failed", "130", "| first run")
}

func TestWhyFindsNothingInAJobThatWasStopped(t *testing.T) {
	m := newMachine(t)
	m.write("job.yaml", torchJob(1, "", "Never", `trap 'echo Connection closed by peer; exit 1' TERM; echo up; `+untilFile("never")))
	m.run(0, "run", "-d", "job.yaml")
	await(t, "[master-0] up\n[worker-0] up", func() string { return m.output("logs", "t") })
	m.run(0, "stop", "t")
	expectIn(t, m.output("why", "t"), "Suspended", "No findings.")
}

func TestWhyDoesNotBlameAJobForItsDeadline(t *testing.T) {
	m := newMachine(t)
	const raises = `trap 'echo "Traceback (most recent call last):"; echo "  File x"; echo "RuntimeError: got SIGTERM"; exit 1' TERM; `
	m.write("job.yaml", torchJob(1, "activeDeadlineSeconds: 3, cleanPodPolicy: All", "Never", raises+untilFile("never")))
	m.run(1, "run", "job.yaml")
	m.site().awaitNames("Pod")
	if got := m.output("why", "t"); !strings.Contains(got, "No findings.") || strings.Contains(got, "first-failure") {
		t.Errorf("got:\n%s", got)
	}
}

func TestWhyFindsAnErrorBehindALongProgressBar(t *testing.T) {
	m := newMachine(t)
	m.write("job.yaml", soloJob("Never", `yes 'step 1 of many ##########' | head -n 300000 | tr '\n' '\r'; printf '\nthe real cause\n'; exit 1`))
	expectIn(t, m.refusal("run", "job.yaml"), "| the real cause\n  Fix:")
}

func TestWhyReadsTheLossOfAJobThatSucceeded(t *testing.T) {
	m := newMachine(t)
	m.write("job.yaml", soloJob("Never", `for loss in 2.3 inf nan nan; do echo "step loss=$loss"; done`))
	_, stderr := m.run(0, "run", "job.yaml")
	expectIn(t, stderr, "succeeded", "warning: loss-not-finite", "| step loss=inf")
}

func TestWhyComparesWithFewerWorkers(t *testing.T) {
	m := newMachine(t)
	// The larger jobs are given an earlier start, so as not to wait for them.
	m.write("one.yaml", soloJob("Never", "true"))
	m.write("two.yaml", torchJob(1, "", "Never", "true"))
	m.write("other.yaml", torchJob(1, "", "Never", "true;"))
	s := m.site()
	for _, name := range []string{"one", "two", "other"} {
		m.run(0, "run", name+".yaml", "--name", name)
	}
	for _, name := range []string{"two-master-0", "two-worker-0", "other-master-0", "other-worker-0"} {
		pod := s.awaitPod(name, func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodSucceeded })
		exit := pod.Status.ContainerStatuses[0].State.Terminated
		exit.StartedAt.Time = exit.StartedAt.AddDate(0, 0, -1)
		check(t, s.api.Status().Update(t.Context(), pod))
	}
	expectIn(t, m.output("why", "two"), "warning: faster-with-fewer-workers", "faster on 1 worker than here on 2", "| one ran for")
	expectIn(t, m.output("why", "other"), "No findings.")
	expectIn(t, m.output("why", "one"), "No findings.")
}

func TestWhySetsRequestsAgainstRealUse(t *testing.T) {
	m := newMachine(t)
	s := m.site()
	var node corev1.Node
	check(t, s.api.Get(t.Context(), client.ObjectKey{Name: home.NodeName}, &node))
	most := fmt.Sprint(node.Status.Allocatable.Memory().Value() / 5 * 3)
	for _, name := range []string{"holder", "waiter"} {
		m.run(0, "run", "-d", "--name", name, "--memory", most, "--no-code", "--", "sleep", "600")
	}
	t.Cleanup(func() { m.run(0, "rm", "waiter", "holder") })
	await(t, "The most is reserved by PyTorchJob "+namespaceOf(t)+"/holder", func() string { return m.output("why", "waiter") })
	if got := m.output("why", "waiter"); runtime.GOOS == "linux" {
		expectIn(t, got, "info: unschedulable", "is really used", "--memory")
	}
}

func TestCheckWarnsOfAScriptsMistakes(t *testing.T) {
	m := newMachine(t)
	m.write("train.py", "import setup\n")
	m.write("setup.py", "import tensorflow as tf\nstrategy = tf.distribute.MirroredStrategy()\n")
	const warning = "setup.py:2: warning: MirroredStrategy spans only the GPUs of one worker, so each of the 3 workers"
	expectIn(t, m.output("check", "train.py", "--workers", "3"), warning, "2 | strategy =", "MultiWorkerMirroredStrategy()")
	expectIn(t, m.output("check", m.write("job.yaml", torchJob(2, "", "Never", "python /app/train.py")), "-o", "json"), `"id": "workers-not-synchronised"`, "each of the 3 workers")
	if got := m.output("check", "train.py", "--workers", "1"); got != "train.py: ok\n" {
		t.Errorf("one worker gave %q", got)
	}
	m.run(2, "check", "job.yaml", "--workers", "3")
	stdout, _ := m.run(1, "check", "trian.py")
	expectIn(t, stdout, "there is no script trian.py", "train.py")
}

// explainWaitingJobs has the operator say in events why jobs get no node.
func explainWaitingJobs(p pool) {
	p.addNode("tainted", 4)
	tainted := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: p.name + "-tainted"}}
	p.patch(tainted, "spec: {taints: [{key: team, value: vision, effect: NoSchedule}]}")
	p.submit("a", 1, 1)
	await(p.t, "Unschedulable unschedulable: No node takes the job's pods: they do not tolerate the taint team=vision:NoSchedule. Fix: If those nodes", p.warnings("a"))

	p.addNode("driverless", 0)
	driverless := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: p.name + "-driverless"}}
	p.patch(driverless, "metadata: {labels: {cloud.google.com/gke-accelerator: nvidia-l4}}")
	await(p.t, "it lacks NVIDIA's driver or device plugin", p.warnings("a"))
	check(p.t, p.api.Delete(p.t.Context(), driverless))
}
