package integration

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/trainyard-ml/trainyard/internal/manifest"
	"github.com/trainyard-ml/trainyard/internal/target"
	"github.com/trainyard-ml/trainyard/internal/workload"
)

func TestCommandsThatNeedNoServerStartNone(t *testing.T) {
	m := newMachine(t)
	m.home, m.flags = filepath.Join(m.dir, "home"), nil
	good := m.write("good.yaml", torchJob(1, "schedulingPolicy: {queue: q}", "Never", "true"))
	bad := m.write("bad.yaml", strings.Replace(torchJob(1, "", "Never", "true"), "image:", "imgae:", 1))

	expectIn(t, m.output("check", good), "good.yaml:5: warning", "good.yaml: ok")
	stdout, _ := m.run(1, "check", good, bad, "absent.yaml", "-o", "json")
	var report struct{ Findings []manifest.Finding }
	check(t, json.Unmarshal([]byte(stdout), &report))
	if len(report.Findings) != 3 || report.Findings[1].Line != 13 || report.Findings[2].ID != "unreadable" {
		t.Errorf("check printed %s", stdout)
	}
	expectIn(t, stdout, `"severity": "error"`, `"evidence": "              imgae:`, `"fix": "did you mean \"image\"?"`)
	m.refusal("run", bad)
	expectIn(t, m.output("run", good, "--dry-run", "--name", "other"), "name: other")
	expectIn(t, m.output("install", "--dry-run", "--image", "example.invalid/operator:1"), "image: example.invalid/operator:1", "name: tfjobs.kubeflow.org", "--default-runtimes=true")
	expectIn(t, m.output("version", "-o", "json"), `"version"`)
	expectIn(t, m.output("completion", "bash"), "__start_trainyard")
	m.run(0, "__complete", "get", "")
	m.run(0, "down")

	for _, args := range [][]string{
		{"frobnicate"}, {"run"}, {"run", good, "extra"}, {"run", good, "--runtime", "vm"}, {"run", good, "--fit", "--context", "c"},
		{"ls", "-o", "xml"}, {"ls", "--wat"}, {"ls", "-n", "Not_One"}, {"wait", "t", "--for", "Done"}, {"rm"},
		{"install"}, {"install", "--image", "i"}, {"uninstall"}, {"up", "--context", "c"},
	} {
		if stdout, stderr := m.run(2, args...); stdout != "" || !strings.Contains(stderr, "--help") {
			t.Errorf("%v printed %q and %q", args, stdout, stderr)
		}
	}
	if _, err := os.Stat(m.home); err == nil {
		t.Error("local mode was started")
	}
}

func TestJobNamesAreCompletedAndSuggested(t *testing.T) {
	m := newMachine(t)
	m.run(0, "run", "-d", "--name", "resnet", m.write("job.yaml", torchJob(1, "suspend: true", "Never", "true")))
	expectIn(t, m.refusal("get", "resnte"), `did you mean "resnet"?`)
	m.flags = nil
	expectIn(t, m.output("__complete", "logs", ""), "resnet\tPyTorchJob")
	expectIn(t, m.output("get", "resnet"), namespaceOf(t), "Suspended")
}

func TestAClusterIsUsedOnlyWhenNamed(t *testing.T) {
	m := newMachine(t)
	s := site{t, newClient(sharedCluster(), namespaceOf(t))}
	s.create("{apiVersion: v1, kind: ConfigMap, metadata: {name: makes-the-namespace}}")
	m.env = []string{"KUBECONFIG=" + clusterKubeconfig()}
	running := m.start("run", m.write("job.yaml", indexedJob("remote", "true")), "--context", "trainyard-local")
	await(t, "Created Job remote on context trainyard-local", running.stderr.String)
	check(t, running.command.Process.Signal(os.Interrupt))
	_, stderr := running.finish(1)
	expectIn(t, stderr, "Detached", "keeps running", "--context trainyard-local")
	expectIn(t, m.refusal("get", "remote"), "there is no job")
	expectIn(t, m.refusal("ls", "--context", "trainyard-locl"), `did you mean "trainyard-local"?`)

	m.env = append(m.env, "TRAINYARD_CONTEXT=trainyard-local")
	if state := m.get("remote").State; state != workload.Starting {
		t.Errorf("after Ctrl-C the job is %s", state)
	}
	m.run(0, "run", "-d", "job.yaml", "--replace")
	s.awaitNames("Service", "remote")
	m.run(0, "rm", "remote")
	s.awaitNames("Service")

	closed := strings.Replace(string(must(os.ReadFile(clusterKubeconfig()))), sharedCluster().Host, "https://127.0.0.1:1", 1)
	expectIn(t, m.refusal("ls", "--kubeconfig", m.write("closed", closed)), "cannot reach context trainyard-local")
}

func TestAClusterWithoutAKindIsSaidToLackTrainyard(t *testing.T) {
	t.Parallel()
	sharedCluster()
	cluster := must(target.Cluster(clusterKubeconfig(), "", rest.NoWarnings{}))
	for _, absent := range []string{"{apiVersion: kubeflow.org/v1, kind: Absent}", "{apiVersion: absent.example/v1, kind: Absent}"} {
		expectIn(t, cluster.Explain(cluster.Client.Create(t.Context(), parse(absent))).Error(), "Trainyard is not installed there")
	}
}
