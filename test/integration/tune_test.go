package integration

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ml/trainyard/internal/workload"
)

type searched struct {
	State, Reason, Message string
	Best                   struct {
		Trial      string
		Parameters map[string]any
		Value      float64
	}
	Trials []struct {
		Trial, State, Message string
		Parameters            map[string]any
	}
}

func (m *machine) search(name string) (s searched) {
	m.t.Helper()
	check(m.t, json.Unmarshal([]byte(m.output("get", name, "-o", "json")), &s))
	return s
}

func (s searched) states() string {
	var states []string
	for _, trial := range s.Trials {
		states = append(states, trial.State)
	}
	return strings.Join(states, " ")
}

// tuneShell searches with a script in which $2 is the first value.
func (m *machine) tuneShell(script string, flags ...string) *call {
	m.write("trial.sh", script)
	return m.start(append(append([]string{"tune", "--name", "s"}, flags...), "--", "sh", "trial.sh")...)
}

func (m *machine) workload(name string) *unstructured.Unstructured {
	return must(workload.Find(m.t.Context(), m.site().api, namespaceOf(m.t), name)).Unstructured
}

func TestASearchRanksItsTrialsWhateverTheyDo(t *testing.T) {
	m := newMachine(t)
	stdout, stderr := m.tuneShell(`case $2 in 1) echo no such flag; exit 3;; 2) echo score=nan;; 3) echo scor=1;; *) echo score=99; echo score=$((10 - $2)); echo $2 > w;; esac`,
		"-p", "x=int:1:5", "--maximize", "score", "--algorithm", "grid", "--parallel", "3", "--env", "A=b c").finish(0)
	expectIn(t, stderr, "s-1 with x=1 failed", "exited with code 3", "[master-0] no such flag", "its score is NaN", "name one that it did: scor", "all 5 trials have ended")
	expectIn(t, stdout, "Best: s-4, score 6 with x=4", "Repeat it with: trainyard run --env 'A=b c' -n "+namespaceOf(t)+" -- sh trial.sh --x 4")
	if s := m.search("s"); s.Best.Value != 6 || s.Best.Parameters["x"] != 4.0 || s.states() != "Failed MetricsUnavailable MetricsUnavailable Succeeded Succeeded" {
		t.Errorf("%+v", s)
	}
	expectIn(t, m.output("model", "save", "s", "best", "-o", "json"), `"score": 6`, `"experiment": "s"`, `"x": "4"`)
	expectIn(t, m.output("metrics", "s", "-m", "score"), "s-4  x=4")
	expectIn(t, m.output("logs", "s"), "[s-5/master-0] score=5")
	expectIn(t, m.output("why", "s"), "Trial s-3: MetricsUnavailable")
	expectIn(t, m.output("run", "--again", "s/5"), "score=5")

	m.run(0, "resume", "s", "--trials", "9")
	m.run(0, "wait", "s")
	expectEqual(t, m.search("s").Reason, "ExperimentSuggestionEndReached")
	m.run(0, "rm", "s")
	if stored := m.output("ls", "--stored"); strings.Count(stored, "\n") != 2 {
		t.Errorf("more than the repeat is left:\n%s", stored)
	}
}

func TestAnEarlierSearchOfTheNameKeepsItsFiles(t *testing.T) {
	m := newMachine(t)
	m.tuneShell("echo a=earlier; echo a=1", "-p", "x=1", "--minimize", "a").finish(0)
	expectIn(t, m.refusal("stop", "s/1"), "such as s-1")
	made := m.workload("s-1").GetCreationTimestamp().Time
	check(t, m.site().api.Delete(t.Context(), m.workload("s"), client.PropagationPolicy("Foreground")))
	await(t, "No jobs", func() string { _, stderr := m.run(0, "ls"); return stderr })
	await(t, "true", func() string { return fmt.Sprint(time.Since(made) > time.Second) }) // objects' times are in seconds
	m.tuneShell("echo a=2", "-p", "x=1", "--minimize", "a").finish(0)
	m.run(0, "rm", "s")
	expectIn(t, m.output("logs", "s-1"), "a=earlier")
}

func TestValuesReachATrialAsTheyAre(t *testing.T) {
	m := newMachine(t)
	const odd = `$(HOME) $$ ${trialParameters.y} {y} ' \ ; #`
	m.write("trial.sh", `printf '%s\n' "$1" "$Y" "$2"; echo a=1`)
	stdout := m.output("tune", "--name", "s", "-p", "x="+odd, "-p", "y=-1e-5", "--minimize", "a", "--env", "Y=is {y}", "--", "sh", "trial.sh", "x={x}", "${x}")
	expectEqual(t, m.output("logs", "s/best"), "[master-0] x="+odd+"\n[master-0] is -1e-5\n[master-0] ${x}\n[master-0] a=1\n")
	expectIn(t, stdout, `--env 'Y=is -1e-5'`)
}

func TestASeedOutlastsTheBackgroundProcess(t *testing.T) {
	m := ownMachine(t)
	path, read := diary(t)
	script, flags := `echo $2 >> `+path+`; echo loss=$2`, []string{"-p", "x=log:0.001:1", "--minimize", "loss", "--seed", "7", "--trials", "13", "--replace"}
	m.tuneShell(script, flags...).finish(0)
	undisturbed := read()
	running := m.tuneShell(script, flags...)
	await(t, "true", func() string { return fmt.Sprint(strings.Count(read(), " ") >= 13+5) })
	check(t, syscall.Kill(m.daemonPID(), syscall.SIGKILL))
	running.finish(0)
	expectEqual(t, read(), undisturbed+" "+undisturbed)
}

func TestALaggingTrialIsStoppedAndASearchCanPause(t *testing.T) {
	m := newMachine(t)
	gate := filepath.Join(t.TempDir(), "open")
	m.tuneShell(`echo loss=$((($2 - 1) % 2 + 1)); [ $2 = 1 ] || `+untilFile(gate)+`; echo loss=0.$2`, "-p", "x=1,2,3", "--minimize", "loss", "--algorithm", "grid", "--early-stop", "asha", "-d").finish(0)
	await(t, "Succeeded EarlyStopped Running", func() string { return m.search("s").states() })
	await(t, "Suspended", func() string { return string(m.get("s-2").State) })
	m.run(0, "stop", "s")
	expectEqual(t, m.search("s").State+" "+string(m.get("s-3").State), "Suspended Suspended")
	check(t, os.WriteFile(gate, nil, 0o600))
	m.run(0, "resume", "s")
	m.run(0, "wait", "s")
	expectEqual(t, m.search("s").states()+" "+string(m.get("s-2").State), "Succeeded EarlyStopped Succeeded Suspended")
}

func TestAPipelineIsATrial(t *testing.T) {
	m := newMachine(t)
	m.write("w.yaml", workflow("arguments: {parameters: [{name: size}]},", "{name: fit, template: fit}", shellStep("fit", "", `echo "accuracy=0.$1"`, "{{workflow.parameters.size}}")))
	expectIn(t, m.refusal("tune", "w.yaml", "-p", "sise=1,2", "--maximize", "accuracy"), "sise", "Nothing was created")
	for _, name := range []string{"first", "cached"} {
		expectIn(t, m.output("tune", "w.yaml", "-p", "size=3,7", "--maximize", "accuracy", "--name", name, "--algorithm", "grid"), "accuracy 0.7 with size=7", "-p size=7")
	}
	expectIn(t, m.output("get", "cached-2"), "first-2")
}

func katibExperiment(spec, template, script string) string {
	return fmt.Sprintf(`apiVersion: kubeflow.org/v1beta1
kind: Experiment
metadata: {name: e}
spec:
  objective: {type: maximize, objectiveMetricName: accuracy, goal: 0.85}
  parameters:
    - {name: x, parameterType: discrete, feasibleSpace: {list: ["1", "9", "10"]}}
  %s
  trialTemplate:
    %s
    trialParameters: [{name: x, reference: x}, {name: trial, reference: "${trialSpec.Name}"}]
    trialSpec:
      apiVersion: batch/v1
      kind: Job
      spec:
        template:
          spec:
            restartPolicy: Never
            containers:
              - {name: train, image: example.invalid/train, command: [sh, -c, %q]}
`, spec, template, script)
}

func TestKatibsManifestRunsUntilItsGoal(t *testing.T) {
	m := newMachine(t)
	script := `[ $KATIB_TRIAL_NAME = ${trialParameters.trial} ] || exit 0; [ ${trialParameters.x} != 10 ] || ` + untilFile("never") + `; echo "got accuracy of 0.${trialParameters.x}"; echo "got accuracy of 0"`
	spec := "algorithm: {algorithmName: grid}\n  metricsCollectorSpec: {source: {filter: {metricsFormat: ['got (\\w+) of (\\S+)']}}}"
	expectIn(t, m.output("run", m.write("e.yaml", katibExperiment(spec, "primaryContainerName: train", script))), "accuracy 0.9 with x=9", "run --again e-2")
	if s := m.search("e"); s.Reason != "ExperimentGoalReached" || s.Trials[2].State != "Killed" {
		t.Errorf("%+v", s)
	}
	expectEqual(t, m.series("e-2", "accuracy"), "1:0.9 2:0")
	err := m.site().api.Patch(t.Context(), m.workload("e"), client.RawPatch("application/merge-patch+json", []byte(`{"spec": {"parameters": []}}`)))
	expectIn(t, fmt.Sprint(err), "the parameters cannot change")

	check(t, m.site().api.Delete(t.Context(), m.workload("e"), client.PropagationPolicy("Foreground")))
	await(t, "No jobs", func() string { _, stderr := m.run(0, "ls"); return stderr })
	m.run(0, "rm", "e")
	expectEqual(t, m.output("ls", "--stored", "-o", "json"), "[]\n")
}

func TestWhatASearchCannotDoIsRefusedByName(t *testing.T) {
	m := newMachine(t)
	const grid, uses = "algorithm: {algorithmName: grid}", "echo ${trialParameters.x}"
	for want, manifest := range map[string]string{
		"e.yaml:8: error: spec.algorithm.algorithmName is darts, and architecture search": katibExperiment("algorithm: {algorithmName: darts}", "", uses),
		`cannot be "tpee"`:                                                 katibExperiment("algorithm: {algorithmName: tpee}", "", uses),
		"is Custom, which is not supported":                                katibExperiment(grid+"\n  metricsCollectorSpec: {collector: {kind: Custom}}", "", uses),
		`primaryContainerName cannot be "main"`:                            katibExperiment(grid, "primaryContainerName: main", uses),
		"(x) reaches no trial":                                             katibExperiment(grid, "", "true"),
		"${trialParameters.y} is not among":                                katibExperiment(grid, "", uses+"${trialParameters.y}"),
		`e.yaml:18: error: spec.template.spec has no field "restartPolcy"`: strings.Replace(katibExperiment(grid, "", uses), "restartPolicy", "restartPolcy", 1),
	} {
		stdout, _ := m.run(1, "check", m.write("e.yaml", manifest))
		expectIn(t, stdout, want)
	}
	for want, flags := range map[string]string{
		"enas is not supported": "-p x=1,2 --algorithm enas", "has no grid": "-p x=0:1 --algorithm grid", "given twice": "-p x=1 -p x=2", "go together": "-p x=1 --algorithm hyperband",
	} {
		_, stderr := m.tuneShell("", strings.Fields("--minimize a "+flags)...).finish(2)
		expectIn(t, stderr, want)
	}
}

func TestCorpusOfKatib(t *testing.T) {
	paths := must(filepath.Glob(filepath.Join(corpusFolder(t), "katib", "*.yaml")))
	refused := map[string]string{"darts-cpu.yaml": "architecture search", "simple-pbt.yaml": "pbt", "custom-metrics-collector.yaml": "is Custom"}
	m := newMachine(t)
	m.run(0, "run", "--", "true") // it makes the namespace
	for _, path := range paths {
		want := refused[filepath.Base(path)]
		if output, err := m.command("check", path).CombinedOutput(); (err != nil) != (want != "") || !strings.Contains(string(output), want) {
			t.Errorf("check: %v, want %q:\n%s", err, want, output)
		}
		if err := dryRun(t, m.site().api, namespaceOf(t), path); err != nil && (want == "" || !strings.Contains(err.Error(), want)) {
			t.Errorf("%s on a server: %v", path, err)
		}
	}
	if len(paths) <= len(refused) {
		t.Errorf("the corpus has only %q", paths)
	}
}
