package integration

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// series words one of a run's as STEP:VALUE.
func (m *machine) series(run, name string, flags ...string) string {
	m.t.Helper()
	var all map[string]map[string][]struct{ Step, Value float64 }
	check(m.t, json.Unmarshal([]byte(m.output(append([]string{"metrics", run, "-o", "json"}, flags...)...)), &all))
	var words []string
	for _, point := range all[run][name] {
		words = append(words, fmt.Sprint(point.Step, ":", point.Value))
	}
	return strings.Join(words, " ")
}

func loneJob(restart, script string) string {
	master, _, _ := strings.Cut(torchJob(0, "", restart, script), "    Worker:")
	return master
}

func TestMetricsOutlastRetriesAndTheJob(t *testing.T) {
	m := newMachine(t)
	m.runShell(0, `for i in $(seq $((TRAINYARD_ATTEMPT + 1)) $((TRAINYARD_ATTEMPT + 3))); do echo step=$i loss=$RANK$TRAINYARD_ATTEMPT$i; done
		[ $TRAINYARD_ATTEMPT = 1 ] || [ $RANK = 1 ]`, "--workers", "2", "--retries", "1")
	expectEqual(t, m.series("t", "loss"), "1:1 2:12 3:13 4:14")
	expectIn(t, m.series("t", "loss@worker-0", "-r", "all"), "2:112 3:113 4:114")
	expectIn(t, m.refusal("metrics", "t", "-m", "los"), `did you mean "loss"`)

	m.run(0, "run", "--name", "other", "--env", "SIZE=2", "--", "sh", "-c", "echo step=1 loss=5; echo step=2 loss=6")
	expectIn(t, m.output("metrics", "t", "other"), "step 4", "SIZE=2", "workers=2")
	m.run(0, "metrics", "t", "-o", "loss.svg")
	expectIn(t, m.file("loss.svg")(), "<polyline", ">loss<")

	check(t, m.site().api.Delete(t.Context(), m.workload("t")))
	await(t, "no job", func() string { c := m.start("get", "t"); c.output(); return c.stderr.String() })
	await(t, "1:1 2:12 3:13 4:14", func() string { return m.series("t", "loss") })
}

func TestAContainersRestartDoublesNoPoint(t *testing.T) {
	m := newMachine(t)
	m.run(0, "run", m.write("job.yaml", loneJob("OnFailure", `if [ -e once ]; then echo epoch=1 a=3; echo epoch=2 a=4; else touch once; echo epoch=1 a=1; echo epoch=2 a=2; exit 1; fi`)))
	expectEqual(t, m.series("t", "a"), "1:3 2:4")
	if logs := m.output("logs", "t"); strings.Count(logs, "\n") != 4 {
		t.Errorf("the log is:\n%s", logs)
	}
}

func TestARetryThatPrintsNothingDoublesNoPoint(t *testing.T) {
	m := newMachine(t)
	m.runShell(0, `cd "$TRAINYARD_CHECKPOINT_DIR"; a=$TRAINYARD_ATTEMPT; mkdir version_$a; printf "step,loss\n1,1$a\n2,2$a\n" > version_$a/metrics.csv; [ $a = 1 ]`, "--retries", "1")
	expectEqual(t, m.series("t", "loss"), "1:11 2:21")
}

func TestABarCountsAsFarAsItHasCome(t *testing.T) {
	m := newMachine(t)
	m.runShell(0, `for i in 1 2; do printf '\rEpoch 1: %dit [00:00, 5it/s, loss=%d]' $i $i; done`)
	expectEqual(t, m.series("t", "loss"), "1:2")
}

func TestBarsAndTheCheckpointFolderAreRead(t *testing.T) {
	m := newMachine(t)
	m.runShell(0, `for i in 1 2 3 4; do printf '\r %d0%%|# | %d/9 [00:00<00:01, 5it/s, val/loss=%d]' $i $i $i; done; echo
		cd "$TRAINYARD_CHECKPOINT_DIR"; mkdir version_0; printf 'step,acc\n7,0.5\n' > version_0/metrics.csv`)
	await(t, "1:1 2:2 3:3 4:4", func() string { return m.series("t", "val/loss", "-m", "*oss") })
	expectEqual(t, m.series("t", "acc"), "7:0.5")
	if logs := m.output("logs", "t"); strings.Count(logs, "\n") > 3 {
		t.Errorf("every state is shown:\n%s", logs)
	}
}

func TestWhatAProcessUsesIsKept(t *testing.T) {
	if _, err := os.Stat("/proc/self/stat"); err != nil {
		t.Skip("processes are measured through /proc")
	}
	m := newMachine(t)
	m.run(0, "run", "-d", m.write("job.yaml", loneJob("Never", untilFile("finish"))))
	await(t, ":", func() string { return m.series("t", "system/memory-mib") })
	m.write("finish", "")
	m.run(0, "wait", "t")
	expectIn(t, m.output("metrics", "t"), "system/cpu-cores")
}

func TestAModelOutlivesItsJobAndFeedsAnother(t *testing.T) {
	m := newMachine(t)
	m.runShell(0, `mkdir out; printf first > out/w; echo notes > notes; echo accuracy=0.5; echo accuracy=0.75`)
	expectIn(t, m.refusal("model", "save", "t", "net", "outt"), `did you mean "out/"`)
	expectEqual(t, m.output("model", "save", "t", "net", "out"), "net:1\n")
	expectEqual(t, m.output("model", "save", "t", "net"), "net:2\n")
	m.run(0, "rm", "t")
	expectIn(t, m.output("model", "show", "net:1"), "accuracy = 0.75", "sh job.sh", "Code:", "a7937b64b8caa58f03721bb6bacf5c78cb235febe0e70b1b84cd99541461a08e")
	m.run(0, "model", "get", "net:1", "got")
	expectEqual(t, m.file("got/w")(), "first")

	stdout, _ := m.runShell(0, `cat base/w; echo; printf second > base/w; cp base/w w`, "--model", "net:1:base")
	expectIn(t, stdout, "first")
	expectIn(t, m.output("model", "save", "t", "tuned", "-o", "json"), `"net:1@sha256:`)
	m.run(0, "model", "get", "net:1", "again")
	expectEqual(t, m.file("again/w")(), "first")

	expectIn(t, m.refusal("model", "rm", "net"), "has 2 versions")
	m.run(0, "model", "rm", "net:2")
	expectIn(t, m.refusal("run", "--model", "net:2:base", "--", "true"), "model net:2", "model ls")
	stored := must(filepath.Glob(filepath.Join(m.home, "store", "models", namespaceOf(t), "net", "1", "a79*")))
	check(t, os.WriteFile(stored[0], []byte("wrong"), 0o600))
	expectIn(t, m.refusal("model", "get", "net", "damaged"), "net:1 is damaged")
	expectEqual(t, m.file("damaged/w")(), "")
	check(t, os.WriteFile(filepath.Join(filepath.Dir(stored[0]), "model.json"), []byte("{"), 0o600))
	expectIn(t, m.output("model", "ls"), "its record is damaged", "tuned")
	m.run(0, "model", "rm", "net:1")
	expectIn(t, m.refusal("model", "ls", "tunde"), `did you mean "tuned"`)
	_, stderr := m.run(2, "run", "--model", "tuned:v1", "--", "true")
	expectIn(t, stderr, "NAME:VERSION:FOLDER")
}

const importsModel = `{"schemaVersion": "2.1.0", "pipelineInfo": {"name": "p"},
"root": {"dag": {"tasks": {"import": {"componentRef": {"name": "import"}}, "use": {"componentRef": {"name": "use"}, "dependentTasks": ["import"],
	"inputs": {"artifacts": {"model": {"taskOutputArtifact": {"producerTask": "import", "outputArtifactKey": "artifact"}}}}}}}},
"components": {
	"import": {"executorLabel": "import", "outputDefinitions": {"artifacts": {"artifact": {"artifactType": {"schemaTitle": "system.Model"}}}}},
	"use": {"executorLabel": "use", "inputDefinitions": {"artifacts": {"model": {"artifactType": {"schemaTitle": "system.Model"}}}}}},
"deploymentSpec": {"executors": {
	"import": {"importer": {"artifactUri": {"constant": "model://net"}, "typeSchema": {"schemaTitle": "system.Model"}}},
	"use": {"container": {"image": "example.invalid/sh:1", "command": ["sh", "-c", "cat \"$0/w\"", "{{$.inputs.artifacts['model'].path}}"]}}}}}`

func TestAPipelineImportsAModel(t *testing.T) {
	m := newMachine(t)
	expectIn(t, m.refusal("run", m.write("p.json", importsModel)), "model net of namespace")
	for version, value := range []string{"1", "2"} {
		m.runShell(0, "echo size="+value+" > w", "--replace")
		m.run(0, "model", "save", "t", "net")
		m.run(0, "run", "p.json", "--name", "r", "--replace")
		expectEqual(t, m.series("r", "use/size"), fmt.Sprint("1:", version+1))
	}
}
