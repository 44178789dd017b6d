package integration

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	"github.com/trainyard-ml/trainyard/internal/workload"
)

func indexedJob(name, script string) string {
	return fmt.Sprintf(`apiVersion: batch/v1
kind: Job
metadata: {name: %s}
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers: [{name: c, image: example.invalid/train, command: [sh, -c, %q]}]
`, name, script)
}

func TestRunStreamsEveryReplica(t *testing.T) {
	m := newMachine(t)
	m.env = []string{"API_KEY=hunter2"}
	file := m.write("프로젝트 1/job.yaml", torchJob(2, "", "Never", `echo "$RANK/$WORLD_SIZE $MASTER_ADDR $API_KEY $OMP_NUM_THREADS $PWD"`))
	stdout, stderr := m.run(0, "run", file)
	rest := fmt.Sprintf("/3 127.0.0.1 hunter2 %d %s\n", max(runtime.NumCPU()/3, 1), filepath.Join(m.dir, "프로젝트 1"))
	want := []string{"[master-0] 0" + rest, "[worker-0] 1" + rest, "[worker-1] 2" + rest}
	if got := slices.Sorted(strings.Lines(stdout)); !slices.Equal(got, want) {
		t.Errorf("run printed %q, want %q", got, want)
	}
	expectIn(t, stderr, "PyTorchJob t succeeded", "trainyard logs t -n "+namespaceOf(t))
	if got := m.output("logs", "t"); got != strings.Join(want, "") {
		t.Errorf("logs printed %q", got)
	}
	expectIn(t, m.output("logs", "pytorchjob/t", "-r", "worker-1", "-o", "json"), `{"replica":"worker-1","text":"2/3`)
	expectIn(t, m.output("ls"), "PyTorchJob   Succeeded")

	var pods corev1.PodList
	var jobs kubeflowv1.PyTorchJobList
	api := m.site().api
	check(t, api.List(t.Context(), &pods))
	check(t, api.List(t.Context(), &jobs))
	if stored := string(must(yaml.Marshal([]any{pods, jobs}))); len(pods.Items) != 3 || strings.Contains(stored, "hunter2") {
		t.Errorf("the API holds:\n%s", stored)
	}

	expectIn(t, m.refusal("run", file), "exists already", "--replace")
	if name := m.output("run", file, "--replace", "-d"); name != "t\n" {
		t.Errorf("-d printed %q", name)
	}
	m.run(0, "wait", "t")
	m.run(0, "rm", "t")
	if listed := m.output("ls", "-o", "json"); listed != "[]\n" || len(m.site().names("Pod")) > 0 {
		t.Errorf("after rm there are %s and %v", listed, m.site().names("Pod"))
	}
}

func TestAFailureIsNamedAndItsSurvivorsAreStopped(t *testing.T) {
	m := newMachine(t)
	manifest := torchJob(1, "", "Never", `echo started; touch $RANK; `+untilFile("0")+`; [ $RANK = 0 ] || exit 3; `+untilFile("never"))
	file := m.write("job.yaml", strings.Replace(manifest, "{name: t}", "{name: t, annotations: {trainyard.dev/survivor-grace: 0s}}", 1))
	expectIn(t, m.refusal("run", file), "pod t-worker-0 exited with code 3")
	expectIn(t, m.refusal("wait", "t"), "exited with code 3")
	await(t, "Stopped", func() string { return m.get("t").Replicas[0].State })
	expectIn(t, m.output("logs", "t"), "[master-0] started")
	expectIn(t, m.refusal("resume", "t"), "has ended (Failed)")
}

func TestLogsFollowARestart(t *testing.T) {
	m := newMachine(t)
	script := `[ $RANK = 0 ] || exit 0; if [ -e crash ]; then echo second; else echo first; ` + untilFile("crash") + `; exit 137; fi`
	for _, restart := range []string{"OnFailure", "ExitCode"} {
		file := m.write(restart+"/job.yaml", torchJob(1, "", restart, script))
		running := m.start("run", file, "--name", strings.ToLower(restart))
		await(t, "first", running.stdout.String)
		m.write(restart+"/crash", "")
		stdout, stderr := running.finish(0)
		if stdout != "[master-0] first\n[master-0] second\n" || !strings.Contains(stderr, "exited with code 137") {
			t.Errorf("%s: run printed %q and %q", restart, stdout, stderr)
		}
	}
	expectIn(t, m.output("logs", "onfailure"), "[master-0] first\n[master-0] second\n")
}

func TestASlowReaderGetsTheEndOfADeletedPodsLog(t *testing.T) {
	m := newMachine(t)
	// The log takes two of the node's segments.
	script := `[ $RANK = 0 ] || exit 0; echo BEGIN; ` + untilFile("go") + `; yes ` + strings.Repeat("x", 200) + ` | head -n 150000; echo END`
	command := m.command("run", m.write("job.yaml", torchJob(1, "cleanPodPolicy: All", "Never", script)))
	stdout := bufio.NewReader(must(command.StdoutPipe()))
	check(t, command.Start())
	defer time.AfterFunc(patience, func() { _ = command.Process.Kill() }).Stop()
	expectIn(t, must(stdout.ReadString('\n')), "BEGIN")
	m.write("go", "")
	m.run(0, "wait", "t")
	m.site().awaitNames("Pod")
	rest := string(must(io.ReadAll(stdout)))
	if check(t, command.Wait()); strings.Count(rest, "\n") != 150001 || !strings.HasSuffix(rest, "[master-0] END\n") {
		t.Errorf("run printed %d lines, ending in %q", strings.Count(rest, "\n"), rest[max(len(rest)-50, 0):])
	}
}

func TestAReplicaThatIsStoppedAfterSuccessIsNamed(t *testing.T) {
	m := newMachine(t)
	const named = "warning: worker-0 was stopped before it had ended"
	text := torchJob(1, "", "Never", `if [ $RANK = 0 ]; then `+untilFile("up")+`; else touch up; exec sleep 600; fi`)
	_, stderr := m.run(0, "run", m.write("job.yaml", strings.Replace(text, "name: t", "name: brief, annotations: {trainyard.dev/survivor-grace: 4s}", 1)))
	expectIn(t, stderr, named)

	running := m.start("run", m.write("job.yaml", text))
	await(t, "Waiting up to 60 s", running.stderr.String)
	check(t, running.command.Process.Signal(os.Interrupt))
	running.finish(1)
	expectIn(t, running.stderr.String(), "PyTorchJob t succeeded after", "trainyard why t")
}

func TestAReplicaThatFailsAfterSuccessIsNamed(t *testing.T) {
	m := newMachine(t)
	running := m.start("run", m.write("job.yaml", torchJob(1, "", "Never", `echo up; [ $RANK = 0 ] && exit 0; `+untilFile("fail")+`; exit 5`)))
	await(t, "[worker-0] up", running.stdout.String)
	await(t, "Waiting up to 60 s for the last lines of worker-0.", running.stderr.String)
	m.write("fail", "")
	_, stderr := running.finish(0)
	expectIn(t, stderr, "warning: success does not depend on worker-0", "exited with code 5")
}

func TestStopEndsTheSurvivorsOfAnEndedJob(t *testing.T) {
	m := newMachine(t)
	script := `echo started; touch $RANK; ` + untilFile("1") + `; [ $RANK = 1 ] || exit 3; ` + untilFile("never")
	expectIn(t, m.refusal("run", m.write("job.yaml", torchJob(1, "cleanPodPolicy: None", "Never", script))), "Still running", "trainyard stop t")
	m.run(0, "stop", "t")
	if summary := m.get("t"); summary.State != workload.Failed || summary.Replicas[1].State != "Stopped" {
		t.Errorf("after stop the job is %+v", summary)
	}
	expectIn(t, m.output("logs", "t"), "[worker-0] started")
}

func TestJobsAtOnceGetDifferentPorts(t *testing.T) {
	m := newMachine(t)
	const script = `echo "$RANK/$WORLD_SIZE $MASTER_ADDR:$MASTER_PORT"`
	stdout := m.output("run", m.write("jobs.yaml", torchJob(1, "", "Never", script)+"---\n"+indexedJob("a", script)+"---\n"+indexedJob("b", script)))
	ports := map[string]bool{}
	for _, ranks := range [][2]string{{"t/master-0", "t/worker-0"}, {"a/0", "a/1"}, {"b/0", "b/1"}} {
		match := regexp.MustCompile(`\[` + ranks[0] + `\] 0/2 127.0.0.1:(\d+)\n`).FindStringSubmatch(stdout)
		if match == nil || ports[match[1]] {
			t.Fatalf("%s has no port of its own:\n%s", ranks[0], stdout)
		}
		ports[match[1]] = true
		expectIn(t, stdout, "["+ranks[1]+"] 1/2 127.0.0.1:"+match[1]+"\n")
	}
}

func TestCtrlCStopsALocalJobAndResumeContinuesIt(t *testing.T) {
	m := newMachine(t)
	script := `trap 'echo $RANK >> stopped; echo saved; exit 0' TERM; echo "attempt $TRAINYARD_ATTEMPT"; ` + untilFile("finish")
	running := m.start("run", m.write("job.yaml", torchJob(1, "", "Never", script)))
	await(t, "[master-0] attempt 0", running.stdout.String)
	await(t, "[worker-0] attempt 0", running.stdout.String)
	check(t, running.command.Process.Signal(os.Interrupt))
	stdout, stderr := running.finish(1)
	expectIn(t, stdout, "[master-0] saved", "[worker-0] saved")
	expectIn(t, stderr, "Stopped PyTorchJob t", "trainyard resume t")
	expectIn(t, m.file("stopped")(), "0", "1")
	if summary := m.get("t"); summary.State != workload.Suspended || len(summary.Replicas) > 0 {
		t.Errorf("after Ctrl-C the job is %+v", summary)
	}
	expectIn(t, m.refusal("wait", "t", "--timeout", "10ms"), "still Suspended")

	m.run(0, "resume", "t")
	following := m.start("logs", "t", "-f")
	await(t, "[master-0] attempt 1", following.stdout.String)
	m.write("finish", "")
	following.finish(0)
	m.run(0, "wait", "t")
}

func TestAPlainJobStopsResumesAndFails(t *testing.T) {
	m := newMachine(t)
	m.run(0, "run", "-d", m.write("job.yaml", indexedJob("plain", untilFile("finish")+"; exit $((RANK * 4))")))
	m.run(0, "wait", "plain", "--for", "running")
	m.run(0, "stop", "plain")
	if summary := m.get("plain"); summary.Kind != "Job" || summary.State != workload.Suspended {
		t.Errorf("after stop the job is %+v", summary)
	}
	m.write("finish", "")
	m.run(0, "resume", "plain")
	expectIn(t, m.refusal("wait", "plain"), "exited with code 4")
}

func TestAJobThatCannotFitNamesFit(t *testing.T) {
	m := newMachine(t)
	file := m.write("job.yaml", strings.NewReplacer(
		"          containers:", "          nodeSelector: {example.com/accelerator: l4}\n          containers:",
		"              command:", "              resources: {limits: {example.com/gpu: 1, cpu: 999}}\n              command:",
	).Replace(torchJob(1, "", "Never", "echo trained")))
	expectIn(t, m.refusal("run", file), "job.yaml:11: error", "asks for 2 example.com/gpu in all, and this machine has none", "1998 cpu", "--fit", "Nothing was created")
	stdout, stderr := m.run(0, "run", file, "--fit")
	expectIn(t, stdout, "[worker-0] trained")
	expectIn(t, stderr, "nodeSelector[example.com/accelerator]", "--fit dropped it")
}

func TestTheHostIsUsedOnlyWithConsent(t *testing.T) {
	m := newMachine(t)
	m.run(0, "ls")
	m.env = []string{"TRAINYARD_RUNTIME=", "PATH=" + t.TempDir()}
	expectIn(t, m.refusal("run", m.write("job.yaml", torchJob(1, "", "Never", "true"))), "--runtime process", "TRAINYARD_RUNTIME=process")
	if listed := m.output("ls", "-o", "json"); listed != "[]\n" {
		t.Errorf("there are jobs: %s", listed)
	}
}

func TestNothingIsCreatedFromAFileWithOneBadObject(t *testing.T) {
	m := newMachine(t)
	const settings = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {a: b}}\n---\n"
	good := torchJob(1, "", "Never", "true")
	expectIn(t, m.refusal("run", m.write("typo.yaml", settings+strings.Replace(good, "replicas", "replica", 1))), "typo.yaml:17: error", `did you mean "replicas"?`)
	// Only the server knows the rules for a Service.
	const service = "{apiVersion: v1, kind: Service, metadata: {name: s}, spec: {ports: [{port: 99999}]}}\n---\n"
	expectIn(t, m.refusal("run", m.write("port.yaml", settings+service+good)), "Service s was refused")
	m.site().awaitNames("ConfigMap")
	m.site().awaitNames("Pod")
}

func TestCompanionsAndClaims(t *testing.T) {
	m := newMachine(t)
	manifest := func(keys string) string {
		return "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {" + keys + "}}\n---\n" +
			"{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: c}, spec: {storageClassName: ssd, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}\n---\n" +
			strings.NewReplacer(
				"          containers:", "          volumes: [{name: v, persistentVolumeClaim: {claimName: c}}]\n          containers:",
				"              command:", "              envFrom: [{secretRef: {name: s}}]\n              command:",
			).Replace(torchJob(1, "", "Never", `echo "$GREETING,$RESUME."`))
	}
	expectIn(t, m.output("run", m.write("job.yaml", manifest("GREETING: hello, RESUME: last"))), "[master-0] hello,last.")
	expectIn(t, m.output("run", m.write("job.yaml", manifest("GREETING: again")), "--replace"), "[master-0] again,.")
	s, claim := m.site(), parse("{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: c}}")
	s.patch(claim, "{}")
	folder := filepath.Join(m.home, "volumes", "pvc-"+string(claim.GetUID()))
	exists := func() string {
		_, err := os.Stat(folder)
		return fmt.Sprint(err == nil)
	}
	m.run(0, "rm", "t")
	expectIn(t, exists(), "true")
	check(t, s.api.Delete(t.Context(), claim))
	await(t, "false", exists)
}

func TestClaimsFindTheVolumesMeantForThem(t *testing.T) {
	m := newMachine(t)
	s, class := m.site(), "storageClassName: "+namespaceOf(t)
	claims := map[string]string{"ReadOnlyMany": "read-only", "ReadWriteOnce": "large"}
	for _, volume := range [][3]string{{"a-small", "ReadWriteOnce", "1Gi"}, {"read-only", "ReadOnlyMany", "5Gi"}, {"large", "ReadWriteOnce", "9Gi"}} {
		s.create(fmt.Sprintf("{apiVersion: v1, kind: PersistentVolume, metadata: {name: %s}, spec: {%s, accessModes: [%s], capacity: {storage: %s}, hostPath: {path: %q}}}",
			volume[0], class, volume[1], volume[2], m.dir))
	}
	for mode := range claims {
		s.create(fmt.Sprintf("{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: %s}, spec: {%s, accessModes: [%s], resources: {requests: {storage: 5Gi}}}}",
			strings.ToLower(mode), class, mode))
	}
	for mode, volume := range claims {
		await(t, "bound to "+volume, func() string {
			var claim corev1.PersistentVolumeClaim
			check(t, s.api.Get(t.Context(), client.ObjectKey{Name: strings.ToLower(mode)}, &claim))
			return "bound to " + claim.Spec.VolumeName
		})
	}
}

func TestAnExportedJobRunsAgain(t *testing.T) {
	m := newMachine(t)
	m.run(0, "run", m.write("job.yaml", indexedJob("first", "echo $RANK")))
	exported := parse("{apiVersion: batch/v1, kind: Job, metadata: {name: first}}")
	m.site().patch(exported, "{}")
	file := m.write("exported.yaml", string(must(yaml.Marshal(exported))))
	stdout, stderr := m.run(0, "run", file, "--name", "second")
	if expectIn(t, stdout, "[1] 1"); strings.Contains(stderr, "warning") {
		t.Error(stderr)
	}
	expectIn(t, m.output("run", file, "--name", "third", "--dry-run", "--context", "any"), "value: third-0.third", "publishNotReadyAddresses: true")
}

func TestAPlainJobStallsByItsMainContainer(t *testing.T) {
	m := newMachine(t)
	m.run(0, "run", m.write("job.yaml", `{apiVersion: batch/v1, kind: Job, metadata: {name: t, annotations: {trainyard.dev/stall-timeout: 3s}}, spec: {backoffLimit: 0, template: {
  metadata: {annotations: {trainyard.dev/main-container: train}}, spec: {restartPolicy: Never, containers: [
    {name: proxy, image: i, command: [sleep, "7"]},
    {name: train, image: i, command: [sh, -c, "for i in $$(seq 35); do echo step; sleep 0.2; done"]}]}}}}`))
	expectEqual(t, fmt.Sprint(m.get("t").Attempt), "0")
}
