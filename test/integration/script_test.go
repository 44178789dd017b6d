package integration

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/trainyard-ml/trainyard/internal/local/home"
	"github.com/trainyard-ml/trainyard/internal/workload"
)

// These tests run shell commands, as they may not count on Python.

// runShell runs a shell script as the job t, and expects an exit status.
func (m *machine) runShell(status int, script string, flags ...string) (stdout, stderr string) {
	m.t.Helper()
	m.write("job.sh", script)
	return m.run(status, slices.Concat([]string{"run", "--name", "t"}, flags, []string{"--", "sh", "job.sh"})...)
}

func sortedLines(text string) string {
	return strings.Join(slices.Sorted(strings.Lines(text)), "")
}

func TestACommandGetsTorchrunsVariables(t *testing.T) {
	m := newMachine(t)
	stdout, _ := m.runShell(0, `echo $RANK/$WORLD_SIZE $LOCAL_RANK/$LOCAL_WORLD_SIZE $GROUP_RANK $MASTER_ADDR`, "--workers", "2", "--processes", "2")
	want := "[master-0] 0/4 0/2 0 127.0.0.1\n[master-0] 1/4 1/2 0 127.0.0.1\n[worker-0] 2/4 0/2 1 127.0.0.1\n[worker-0] 3/4 1/2 1 127.0.0.1\n"
	if got := sortedLines(stdout); got != want {
		t.Errorf("got\n%s", got)
	}
}

func TestOneRanksFailureEndsItsReplica(t *testing.T) {
	_, stderr := newMachine(t).runShell(1, `[ $LOCAL_RANK = 1 ] && exit 7; sleep 1000`, "--processes", "2")
	expectIn(t, stderr, "exited with code 7")
}

func TestWordsAndPathsArriveIntact(t *testing.T) {
	m := newMachine(t)
	m.write("내 $(RANK) 프로젝트/자료 1/a.txt", "data")
	m.dir = filepath.Join(m.dir, "내 $(RANK) 프로젝트")
	m.write("job.sh", `printf '<%s>' "$@" "$X"; cat in/a.txt; echo model >"결과 1.pt"`)
	stdout := m.output("run", "--name", "t", "--env", "X=$(RANK) $$", "--data", "자료 1:in", "--", "sh", "job.sh", `"a" 'b'`, "$(RANK)", "$$", "", "--name")
	expectIn(t, stdout, `<"a" 'b'><$(RANK)><$$><><--name><$(RANK) $$>data`)
	m.output("outputs", "t", "받은 것")
	expectIn(t, m.file("받은 것/결과 1.pt")(), "model")
	_, stderr := m.run(0, "run", "--dry-run", "--", "true")
	expectIn(t, stderr, ": 2 files") // the download is no part of the project
}

func TestLaterEditsNeverChangeAJob(t *testing.T) {
	m := newMachine(t)
	m.env = []string{"GATE=" + filepath.Join(t.TempDir(), "open")}
	m.runShell(0, `echo "first version, attempt $TRAINYARD_ATTEMPT"; echo $TRAINYARD_ATTEMPT >>attempts; `+untilFile(`"$GATE"`), "-d")
	logs := func() string { return m.output("logs", "t") }
	await(t, "attempt 0", logs)
	m.output("stop", "t")
	m.write("job.sh", "echo second version")
	check(t, os.WriteFile(strings.TrimPrefix(m.env[0], "GATE="), nil, 0o600))
	m.output("resume", "t")
	m.output("wait", "t")
	await(t, "[master-0] first version, attempt 0\n[master-0] first version, attempt 1\n", logs)
	m.output("outputs", "t", "out")
	expectIn(t, m.file("out/attempts")(), "0\n1\n")

	m.env = nil // the repeat has the environment of the first, too
	expectIn(t, m.output("run", "--again", "t", "--name", "u"), "first version, attempt 0")
	if first, again := m.get("t").Origin, m.get("u").Origin; again.Code != first.Code || again.Repeats != "t" || !slices.Equal(again.Command, first.Command) {
		t.Errorf("%+v does not repeat %+v", again, first)
	}
}

func TestRetriesRestartAllWorkers(t *testing.T) {
	m := newMachine(t)
	m.runShell(0, `echo attempt $TRAINYARD_ATTEMPT; [ $TRAINYARD_ATTEMPT = 1 ] || { [ $RANK = 0 ] && sleep 1000; exit 3; }`, "--workers", "2", "--retries", "1")
	await(t, "[worker-0] attempt 0\n[master-0] attempt 1\n[worker-0] attempt 1\n", func() string { return m.output("logs", "t") })
	if got := m.output("logs", "t", "--attempt", "0", "-r", "worker-0"); got != "[worker-0] attempt 0\n" {
		t.Errorf("got %q", got)
	}
}

func TestOnlyTheChosenExitCodesAreRetried(t *testing.T) {
	stdout, stderr := newMachine(t).runShell(1, `echo attempt $TRAINYARD_ATTEMPT; exit $((75 + TRAINYARD_ATTEMPT))`, "--retries", "5", "--retry-on", "75")
	if expectIn(t, stderr, "exited with code 76"); strings.Contains(stdout, "attempt 2") {
		t.Errorf("got %q", stdout)
	}
}

func TestASilentScriptIsStartedAgain(t *testing.T) {
	stdout, _ := newMachine(t).runShell(0, `echo attempt $TRAINYARD_ATTEMPT; [ $TRAINYARD_ATTEMPT != 0 ] || sleep 1000`, "--stall-timeout", "2s")
	expectIn(t, stdout, "attempt 1")
}

func TestAnElasticJobFailsIfItsLeadGaveUpOnTheOthers(t *testing.T) {
	m := newMachine(t)
	// The first worker ends as torchrun does after five minutes.
	m.write("torchrun", `[ $TRAINYARD_REPLICA = worker-0 ] && echo "Error waiting on exit barrier. Elapsed: 300 seconds" >&2; exit 0`)
	stdout, _ := m.run(1, "run", "--workers", "1:2", "--", "sh", "./torchrun")
	expectIn(t, stdout, "Elapsed: 300 seconds", "was still running on another worker")
}

func TestAScriptThatWasStoppedHasNotSucceeded(t *testing.T) {
	// Its parent is the agent, which a node that is shutting down would signal.
	_, stderr := newMachine(t).runShell(1, `trap 'exit 0' TERM; kill $PPID; while sleep 0.05; do :; done; sleep 1000`)
	expectIn(t, stderr, "exited with code 143")
}

func TestStoredLogsAreWholeAfterACrash(t *testing.T) {
	m := ownMachine(t)
	m.run(0, "run", "-d", m.write("job.yaml", torchJob(1, "cleanPodPolicy: All", "Never", `[ $RANK = 0 ] || exit 0; seq 3; `+untilFile("step")+`; seq 4 6`)))
	await(t, "Z 3\n", func() string {
		var stored []byte
		for _, chunk := range must(filepath.Glob(filepath.Join(m.home, "store/jobs/default/t/*/logs/*master*/*"))) {
			stored = append(stored, must(os.ReadFile(chunk))...)
		}
		return string(stored)
	})
	check(t, syscall.Kill(m.daemonPID(), syscall.SIGKILL))
	m.write("step", "")
	await(t, "false", func() string { _, running := home.Home(m.home).Running(); return fmt.Sprint(running) })
	await(t, `"replicas": []`, func() string { return m.output("get", "t", "-o", "json") })
	await(t, "<1 2 3 4 5 6>", func() string {
		return "<" + strings.Join(strings.Fields(strings.ReplaceAll(m.output("logs", "t"), "[master-0]", "")), " ") + ">"
	})
}

func TestEveryRankFindsRankZerosCheckpointAfterARestart(t *testing.T) {
	m := newMachine(t)
	script := `[ $TRAINYARD_ATTEMPT = 1 ] && exec cat snapshot.pt; [ $RANK = 0 ] || sleep 1000; echo epoch 3 >snapshot.pt; exit 1`
	stdout, _ := m.runShell(0, script, "--workers", "2", "--retries", "1")
	if got := sortedLines(stdout); got != "[master-0] epoch 3\n[worker-0] epoch 3\n" {
		t.Errorf("got %q", got)
	}
}

func TestDataInTheProjectIsNoPartOfTheCode(t *testing.T) {
	m := newMachine(t)
	m.write("images/a", strings.Repeat("x", 2000))
	stdout, _ := m.runShell(0, "wc -c <../data/a", "--max-size", "1Ki", "--data", "images:../data")
	expectIn(t, stdout, "2000")
}

func TestFilesOutliveAJobUntilItIsRemoved(t *testing.T) {
	m := newMachine(t)
	_, stderr := m.runShell(0, `echo trained; mkdir checkpoints; echo 1 >checkpoints/1.pt; echo best >"$TRAINYARD_OUTPUT_DIR/model.pt"`)
	expectIn(t, stderr, "Outputs: checkpoints/, model.pt", filepath.Join(m.home, "work", namespaceOf(t), "t"))
	code := must(filepath.Glob(filepath.Join(m.home, "store", "*", namespaceOf(t), "*.tar")))
	if len(code) != 1 {
		t.Fatalf("the archives are %q", code)
	}
	await(t, "t", func() string { return m.output("ls", "--stored") })
	api := m.site().api
	w := must(workload.Find(t.Context(), api, namespaceOf(t), "t"))
	check(t, w.Delete(t.Context(), api)) // as kubectl would
	check(t, w.AwaitGone(t.Context(), api))

	await(t, "[master-0] trained", func() string { return m.output("logs", "t") })
	expectIn(t, m.output("outputs", "t"), "checkpoints/1.pt", "model.pt")
	expectIn(t, m.output("ls", "--stored"), "deleted")
	m.output("rm", "t")
	expectIn(t, m.refusal("outputs", "t"), "there is no job")
	for _, path := range []string{code[0], filepath.Join(m.home, "work", namespaceOf(t), "t")} {
		if _, err := os.Stat(path); err == nil {
			t.Errorf("%s remains", path)
		}
	}
}

func TestAManifestsLogsOutliveItsPods(t *testing.T) {
	m := newMachine(t)
	m.output("run", m.write("job.yaml", torchJob(1, "cleanPodPolicy: All", "Never", `[ $RANK = 0 ] && echo brief`+"; true")), "-d")
	m.output("wait", "t")
	await(t, "[]", func() string { return m.output("get", "t", "-o", "json") })
	await(t, "[master-0] brief", func() string { return m.output("logs", "t") })
}

func TestAJobRecordsItsCommit(t *testing.T) {
	m := newMachine(t)
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("git is not installed")
	}
	git := func(args ...string) string {
		return string(must(exec.Command("git", append([]string{"-C", m.dir, "-c", "user.name=a", "-c", "user.email=a@example.com", "-c", "commit.gpgsign=false"}, args...)...).Output()))
	}
	m.write("job.sh", "true")
	git("init")
	git("add", ".")
	git("commit", "-m", "first")
	for _, script := range []string{"true", ": edited"} {
		m.runShell(0, script, "--replace")
		if origin := m.get("t").Origin; origin.Commit+"\n" != git("rev-parse", "HEAD") || origin.Dirty != (script != "true") {
			t.Errorf("%q has the origin %+v", script, origin)
		}
	}
}

func TestAPrintedManifestRuns(t *testing.T) {
	m := newMachine(t)
	path := filepath.Join(m.dir, "job.yaml")
	dryRun := m.command("run", "--dry-run", "--", "sh", m.write("job.sh", "echo from the manifest"))
	file := must(os.Create(path))
	dryRun.Stdout = file
	check(t, errors.Join(dryRun.Run(), file.Close()))
	m.write("job.sh", "edited")
	expectIn(t, m.refusal("run", path), "not in the file store")
	m.write("job.sh", "echo from the manifest")
	expectIn(t, m.output("run", path), "from the manifest")
}

func TestAPrintedManifestsProjectIsNotPackedBeyondItsLimit(t *testing.T) {
	m := newMachine(t)
	hole := filepath.Join(m.dir, m.write("hole", ""))
	for size, want := range map[string]string{"500Mi": "limit of 500 MiB", "600Mi": "limit of 600 MiB"} {
		check(t, os.Truncate(hole, 0))
		path := m.write("job.yaml", m.output("run", "--dry-run", "--max-size", size, "--", "sh", m.write("job.sh", "true")))
		check(t, os.Truncate(hole, 50<<30))
		expectIn(t, m.refusal("run", path), want)
	}
}

func TestBadScriptsMakeNoJob(t *testing.T) {
	m := newMachine(t)
	m.write("train.py", "print(1)")
	m.write("big/weights.bin", strings.Repeat("x", 2000))
	for _, test := range []struct {
		status     int
		args, want string
	}{
		{1, "trian.py", `did you mean "train.py"`},
		{1, "train.py --python no-such-python", "no-such-python"},
		{1, "train.py --max-size 1Ki", "big/"},
		{1, "-- no-such-command", `no command "no-such-command"`},
		{1, "--gpus no-such-model -- true", "Add --fit to run without GPUs"},
		{1, "--secret absent -- true", "has no Secret absent"},
		{1, "--data absent:data -- true", "neither a folder here nor a volume claim"},
		{1, "--name Bad_Name -- true", "Bad_Name"},
		{1, "--again absent", "there is no job"},
		{2, "train.py --lr 0.1", "arguments go after --"},
		{2, "train.py --workers 0", "--workers must be"},
		{2, "train.py --workers 4:2", "such as 2:4"},
		{2, "train.py --workers 2:4 --framework jax", "cannot change its size"},
		{2, "train.py --retries 1 --retry-on 0", "from 1 to 255"},
		{2, "train.py --retry-on 75", "--retries 3"},
		{2, "train.py --workers 1:2 --retry-on 75", "range of workers"},
		{2, "train.py --stall-timeout 5ms", "at least 1s"},
		{2, "train.py --memory 16", "with its unit"},
		{2, "job.yaml --workers 2", "--workers is for a .py script"},
		{2, "--again t --gpus 1", "as it was"},
	} {
		_, stderr := m.run(test.status, append([]string{"run"}, strings.Fields(test.args)...)...)
		expectIn(t, stderr, test.want)
	}
	check(t, os.Truncate(filepath.Join(m.dir, m.write("big/hole", "")), 129<<30))
	expectIn(t, m.refusal("run", "train.py", "--max-size", "1Ti"), "128 GiB") // the store's limit, before any packing
	if left := m.output("ls") + m.output("ls", "--stored"); left != "" {
		t.Errorf("there remains\n%s", left)
	}
}
