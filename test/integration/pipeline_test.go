package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/trainyard-ml/trainyard/internal/gpu/smi/smitest"
	"github.com/trainyard-ml/trainyard/internal/pipeline"
	"github.com/trainyard-ml/trainyard/internal/workload"
)

// workflow is what kfp 1.8 compiles, with some more fields of its spec, and a graph named main of some tasks.
func workflow(spec, tasks string, templates ...string) string {
	return fmt.Sprintf("apiVersion: argoproj.io/v1alpha1\nkind: Workflow\nmetadata: {generateName: w-}\nspec: {entrypoint: main, %s templates: [{name: main, dag: {tasks: [%s]}}, %s]}\n",
		spec, tasks, strings.Join(templates, ", "))
}

// shellStep is a template with some more fields, whose container runs a script with some arguments.
func shellStep(name, fields, script string, args ...string) string {
	return fmt.Sprintf("{name: %s, %s container: {image: 'example.invalid/sh:1', command: %s}}", name, fields, pipeline.JSON(append([]string{"sh", "-ec", script, "sh"}, args...)))
}

// diary returns a path for steps to append to, and a function that reads it.
func diary(t *testing.T) (path string, read func() string) {
	outside := &machine{t: t, dir: t.TempDir()}
	return filepath.Join(outside.dir, "diary"), func() string { return strings.Join(strings.Fields(outside.file("diary")()), " ") }
}

func expectEqual(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

const (
	makesFile = "outputs: {artifacts: [{name: file, path: /tmp/outputs/file/data}]},"
	takesFile = "inputs: {artifacts: [{name: file, path: /tmp/inputs/file/data}]},"
	makeUse   = "{name: make, template: make}, {name: use, template: use, arguments: {artifacts: [{name: file, from: '{{tasks.make.outputs.artifacts.file}}'}]}}"
)

func TestAFailedRunResumesFromWhatSucceeded(t *testing.T) {
	m := newMachine(t)
	path, read := diary(t)
	m.write("w.yaml", workflow("onExit: bye, arguments: {parameters: [{name: word}]},", makeUse,
		shellStep("make", makesFile, `echo make >> `+path+`; printf %s "$1" > "$2"`, "{{workflow.parameters.word}}", "/tmp/outputs/file/data"),
		shellStep("use", takesFile, `echo use >> `+path+`; cat "$1"; echo; [ -e flag ]`, "/tmp/inputs/file/data"),
		shellStep("bye", "", `echo "$1" >> `+path, "{{workflow.status}}")))
	expectIn(t, m.refusal("run", "w.yaml"), `parameter "word" has no default`, "Nothing was created")
	const word = `{{workflow.name}} $(HOME) $$ "; exit 1`
	stdout, stderr := m.run(1, "run", "w.yaml", "--name", "r", "-p", "word="+word)
	expectIn(t, stdout, "] "+word+"\n")
	expectIn(t, stderr, "Steps: make → use → on-exit", "Step use failed: it exited with code 1", "trainyard resume r")
	expectIn(t, m.start("why", "r").output(), "r/use")
	expectIn(t, m.refusal("logs", "r/usr"), `did you mean "use"`)

	m.write("flag", "")
	m.run(0, "resume", "r")
	m.run(0, "wait", "r")
	expectEqual(t, read(), "make use Failed use Succeeded")
	m.run(0, "outputs", "r/make", "got")
	expectEqual(t, m.file("got/file")(), word)
	m.run(0, "rm", "r")
	expectIn(t, m.refusal("logs", "r"), "no job")
}

// output is that of a command whose status does not matter.
func (c *call) output() string {
	_ = c.command.Wait()
	return c.stdout.String()
}

func TestTheCacheKnowsWhatChangesAResult(t *testing.T) {
	m := newMachine(t)
	path, read := diary(t)
	m.write("colour.sh", `echo "$COLOUR"`)
	m.env = []string{"DIARY=" + path} // a path that a step names counts as its input
	expect := func(want, tail string, flags ...string) {
		t.Helper()
		check(t, os.RemoveAll(path))
		m.write("w.yaml", workflow("", makeUse,
			shellStep("make", makesFile, `echo make >> "$DIARY"; sh colour.sh > "$1"`, "/tmp/outputs/file/data"),
			shellStep("use", takesFile, `echo use >> "$DIARY"; cat "$1"`+tail, "/tmp/inputs/file/data")))
		m.run(0, append([]string{"run", "w.yaml"}, flags...)...)
		expectEqual(t, read(), want)
	}
	expect("make use", "", "--name", "first")
	m.run(0, "outputs", "first", "first")
	expect("", "", "--name", "second")
	expect("use", "; true", "--name", "third")
	for _, name := range []string{"first", "second", "third"} {
		m.run(0, "rm", name)
	}
	expect("make use", "; :", "--name", "fourth")
	for _, content := range must(filepath.Glob(filepath.Join(m.home, "store", "jobs", namespaceOf(t), "fourth", "*", "content", "make", "*"))) {
		check(t, os.Remove(content))
	}
	expect("make", "; :")
	expect("make use", "; :", "--no-cache")
	m.write("colour.sh", `echo "is $COLOUR"`)
	expect("make use", "; :")
	m.env = append(m.env, "COLOUR=blue")
	expect("make use", "; :")
}

func TestNoFinishedStepRunsTwiceThroughCrashes(t *testing.T) {
	m := ownMachine(t)
	path, read := diary(t)
	tasks, want := []string{"{name: s0, template: s, arguments: {parameters: [{name: i, value: '0'}]}}"}, "0"
	for i := 1; i < 12; i++ {
		tasks = append(tasks, fmt.Sprintf("{name: s%d, template: s, arguments: {parameters: [{name: i, value: '{{tasks.s%d.outputs.parameters.next}}'}]}}", i, i-1))
		want += fmt.Sprint(" ", i)
	}
	const ports = "inputs: {parameters: [{name: i}]}, outputs: {parameters: [{name: next, valueFrom: {path: /tmp/outputs/next/data}}]},"
	m.run(0, "run", "-d", "--name", "r", m.write("w.yaml", workflow("", strings.Join(tasks, ", "),
		shellStep("s", ports, `echo $1 >> `+path+`; expr $1 + 1 > "$2"`, "{{inputs.parameters.i}}", "/tmp/outputs/next/data"))))
	for _, reached := range []string{"1 2", "5 6"} {
		await(t, reached, read)
		check(t, syscall.Kill(m.daemonPID(), syscall.SIGKILL))
		m.run(0, "ls")
	}
	m.run(0, "wait", "r")
	expectEqual(t, read(), want)
}

func TestALoopKeepsItsLimitAndRecursionEnds(t *testing.T) {
	m := newMachine(t)
	path, read := diary(t)
	const item = "inputs: {parameters: [{name: i}]},"
	m.run(0, "run", m.write("loop.yaml", workflow("", "{name: loop, template: body, withItems: [1, 2, 3], arguments: {parameters: [{name: i, value: '{{item}}'}]}}",
		"{name: body, parallelism: 1, "+item+" dag: {tasks: [{name: s, template: s, arguments: {parameters: [{name: i, value: '{{inputs.parameters.i}}'}]}}]}}",
		shellStep("s", item, `echo $1 >> `+path+`; sleep 0.2; echo $1 >> `+path, "{{inputs.parameters.i}}"))))
	expectEqual(t, read(), "1 1 2 2 3 3")
	expectIn(t, m.refusal("run", m.write("endless.yaml", workflow("", "{name: again, template: main}", shellStep("s", "", "true")))), "nest more than 200 deep")
}

func TestStepsRetryTimeOutAndStop(t *testing.T) {
	m := newMachine(t)
	expectIn(t, m.refusal("run", m.write("w.yaml", workflow("", "{name: flaky, template: flaky}, {name: slow, template: slow}",
		shellStep("flaky", "retryStrategy: {limit: 2},", `[ $TRAINYARD_ATTEMPT = 2 ]`), shellStep("slow", "activeDeadlineSeconds: 1,", "exec sleep 600")))),
		"Step flaky succeeded", "Step slow failed: it ran past its timeout of 1s")

	m.run(0, "run", "-d", "--name", "r", m.write("w.yaml", workflow("", "{name: s, template: s}",
		shellStep("s", "", `trap 'echo stopped >> marks; exit 0' TERM; echo started >> marks; `+untilFile("finish")))))
	await(t, "started", m.file("marks"))
	m.run(0, "stop", "r")
	expectEqual(t, m.file("marks")()+string(m.get("r").State), "started\nstopped\n"+string(workload.Suspended))
	m.write("finish", "")
	m.run(0, "resume", "r")
	m.run(0, "wait", "r")
	expectEqual(t, m.file("marks")(), "started\nstopped\nstarted\n")
}

func TestAJobIsAStep(t *testing.T) {
	m := newMachine(t)
	m.write("job.yaml", torchJob(1, "", "Never", `mkdir -p '{{parts}}'; echo "{{word}} $WORLD_SIZE" > '{{parts}}'/$RANK; echo 0.$RANK > '{{score}}'`))
	m.write("step.yaml", m.output("component", "job.yaml", "-p", "word=plain", "--output", "parts", "--result", "score:Float"))
	m.run(0, "run", "step.yaml", "--name", "r", "-p", "word=given")
	m.run(0, "outputs", "r/job", "got")
	expectEqual(t, m.file("got/parts/0")()+m.file("got/parts/1")()+m.file("got/score")(), "given 2\ngiven 2\n0.0\n")

	m.write("job.yaml", torchJob(1, "", "Never", `trap 'sleep 0.5; echo stopped >> marks; exit 1' TERM; echo started >> marks; `+untilFile("finish")))
	m.run(0, "run", m.write("step.yaml", m.output("component", "job.yaml")), "-d", "--name", "long")
	await(t, "started\nstarted\n", m.file("marks"))
	m.run(0, "stop", "long")
	expectEqual(t, m.file("marks")(), "started\nstarted\nstopped\nstopped\n")
	m.write("finish", "")
	m.run(0, "resume", "long")
	m.run(0, "wait", "long")
	expectIn(t, m.output("run", "--again", "r", "-p", "word=other", "-d"), "r-")

	resource := func(script string) string {
		manifest := strings.Replace(torchJob(1, "", "Never", script), "name: t", "generateName: made-", 1)
		return m.write("w.yaml", workflow("", "{name: train, template: train}", fmt.Sprintf(
			"{name: train, resource: {action: create, successCondition: status.replicaStatuses.Master.succeeded==1, manifest: %s}}", pipeline.JSON(manifest))))
	}
	m.run(0, "run", resource("echo rank $RANK"), "--name", "made")
	expectIn(t, m.output("logs", "made"), "[train/master-0] rank 0")
	expectIn(t, m.refusal("run", resource("exit 4")), "PyTorchJob made-", "exited with code 4")

	m.write("fixed.yaml", strings.NewReplacer("action: create", "action: apply", "generateName: made-", "name: fixed").Replace(m.file(resource("true"))()))
	m.run(0, "run", "fixed.yaml")
	expectIn(t, m.refusal("run", "fixed.yaml"), `"fixed" already exists`)
}

func TestStepsTakeTurnsOnAGPU(t *testing.T) {
	m, program := ownMachine(t), smitest.New(t)
	m.env = []string{"PATH=" + filepath.Dir(string(program)) + ":" + os.Getenv("PATH")}
	path, read := diary(t)
	asking := func(resource string) string {
		return m.write("w.yaml", workflow("", "{name: a, template: s}, {name: b, template: s}", strings.Replace(
			shellStep("s", "", `echo "<$CUDA_VISIBLE_DEVICES" >> `+path+`; sleep 0.2; echo ">" >> `+path), "command:", "resources: {limits: {"+resource+": 1}}, command:", 1)))
	}
	m.run(0, "run", asking("nvidia.com/gpu"))
	expectEqual(t, read(), strings.TrimSpace(strings.Repeat("<"+smitest.Whole+" > ", 2)))
	m.run(0, "run", asking("nvidia.com/mig-1g.10gb"))
	expectIn(t, read(), "<MIG-")
	expectIn(t, m.refusal("run", asking("nvidia.com/mig-7g.80gb")), "--fit", "Nothing was created")
}

func TestAScheduleMakesRunsOneAtATime(t *testing.T) {
	m := newMachine(t)
	m.write("w.yaml", workflow("arguments: {parameters: [{name: n}]},", "{name: s, template: s}",
		shellStep("s", "", `echo "$1" >> marks; `+untilFile("finish"), "{{workflow.parameters.n}}")))
	_, stderr := m.run(2, "schedule", "w.yaml", "--cron", "61 * * * *", "-p", "n=1")
	expectIn(t, stderr, "cannot be read")
	expectEqual(t, m.output("schedule", "w.yaml", "--every", "1s", "--name", "often", "--keep", "1", "-p", "n=run [[Index]]"), "often\n")
	await(t, "waits for an earlier one", func() string { return m.output("schedule", "ls") })
	await(t, "run 1\n", m.file("marks"))
	expectEqual(t, m.file("marks")(), "run 1\n")
	m.write("finish", "")
	await(t, "run 1\nrun 2\nrun 3\n", m.file("marks"))
	m.run(0, "schedule", "stop", "often")
	await(t, "<1>", func() string { return fmt.Sprintf("<%d>", strings.Count(m.output("ls"), "often-")) })
	m.run(0, "schedule", "rm", "often")
	expectIn(t, m.refusal("schedule", "resume", "often"), "there is no schedule")

	for _, n := range []string{"old", "new"} {
		m.run(0, "schedule", "w.yaml", "--every", "1d", "--start", "2020-01-01T00:00:00Z", "--end", "2020-01-02T00:00:00Z", "--name", "back", "-p", "n="+n+" [[ScheduledTime.Jan 2]]")
		await(t, n+" Jan 2\n", m.file("marks"))
		m.run(0, "schedule", "rm", "back")
	}
}
