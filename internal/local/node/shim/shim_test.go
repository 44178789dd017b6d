package shim

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/trainyard-ml/trainyard/internal/local/node/podlog"
)

const (
	patience = 30 * time.Second
	// detachArg makes the test binary start a sleeper in a new session, as torchrun
	// does for its workers, and print its process ID.
	detachArg = "detach-a-sleeper"
)

var self string

func TestMain(m *testing.M) {
	Intercept()
	if slices.Contains(os.Args, detachArg) {
		sleeper := exec.Command("sleep", "300")
		sleeper.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
		if slices.Contains(os.Args, "unmarked") {
			sleeper.Env = []string{}
		}
		if sleeper.Start() == nil {
			fmt.Println(sleeper.Process.Pid)
		}
		return
	}
	self, _ = os.Executable()
	os.Exit(m.Run())
}

func shell(t *testing.T, script string) *Process {
	return &Process{Argv: []string{"sh", "-c", script}, Dir: t.TempDir(), Env: []string{"PATH=" + os.Getenv("PATH"), "SELF=" + self}}
}

func begin(t *testing.T, spec Spec) Run {
	t.Helper()
	run := Run(filepath.Join(t.TempDir(), "a run"))
	if err := run.Start(t.Context(), self, spec); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = run.Stop(0, "")
		finish(t, run)
	})
	return run
}

func finish(t *testing.T, run Run) Exit {
	t.Helper()
	select {
	case <-run.Ended():
	case <-time.After(patience):
		t.Fatalf("the run did not end; its log: %s", logOf(run))
	}
	state, err := run.State()
	if err != nil || state.Exit == nil {
		t.Fatalf("state %+v, %v", state, err)
	}
	return *state.Exit
}

func logOf(run Run) string {
	var text strings.Builder
	_ = podlog.Copy(context.Background(), &text, string(run), podlog.Options{})
	return text.String()
}

// awaitLines returns the log's lines once it has that many.
func awaitLines(t *testing.T, run Run, count int) []string {
	t.Helper()
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if lines := strings.Split(logOf(run), "\n"); len(lines) > count {
			return lines
		}
	}
	t.Fatalf("the log stayed at %q", logOf(run))
	return nil
}

func pidOf(t *testing.T, line string) int {
	t.Helper()
	pid, err := strconv.Atoi(line)
	if err != nil || pid <= 1 {
		t.Fatalf("%q is no process ID", line)
	}
	return pid
}

func lives(pid int) bool {
	return slices.ContainsFunc(listProcesses(func([]byte) bool { return false }), func(entry processEntry) bool { return entry.pid == pid })
}

func TestKeepsOutputAndExitCode(t *testing.T) {
	t.Parallel()
	run := begin(t, Spec{Process: shell(t, "echo out; echo err >&2; printf end; exit 7")})
	if exit := finish(t, run); exit.Code != 7 || logOf(run) != "out\nerr\nend" || run.Busy() {
		t.Errorf("exit %+v, log %q, busy %v", exit, logOf(run), run.Busy())
	}
	if err := run.Start(t.Context(), self, Spec{Process: shell(t, "true")}); err == nil {
		t.Error("the run was started twice")
	}
}

func TestExplainsACommandThatCannotStart(t *testing.T) {
	t.Parallel()
	for command, want := range map[string]string{
		"absent": "not in the pod's PATH", "./absent": "does not exist on this machine",
		"./plain": "chmod +x", "./crlf": "CRLF", "./text": "#! line",
	} {
		process := shell(t, "")
		process.Argv = []string{command}
		write := func(name, text string, mode os.FileMode) error {
			// A fork by a parallel test would hold the file open, and so "busy".
			syscall.ForkLock.RLock()
			defer syscall.ForkLock.RUnlock()
			return os.WriteFile(filepath.Join(process.Dir, name), []byte(text), mode)
		}
		if err := errors.Join(write("plain", "", 0o600), write("crlf", "#!/bin/sh\r\n", 0o700), write("text", "hello\n", 0o700)); err != nil {
			t.Fatal(err)
		}
		if exit := finish(t, begin(t, Spec{Process: process})); exit.Reason != ReasonStartError || !strings.Contains(exit.Message, want) {
			t.Errorf("%s: %+v, want %q", command, exit, want)
		}
	}
}

func TestAFailedSupervisorStartsNothing(t *testing.T) {
	t.Parallel()
	run := Run(filepath.Join(t.TempDir(), "run"))
	if err := run.Start(t.Context(), "false", Spec{Process: shell(t, "true")}); err == nil {
		t.Fatal("no error")
	}
	if _, err := run.State(); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("state: %v", err)
	}
	if err := run.Start(t.Context(), self, Spec{Process: shell(t, "true")}); err != nil || finish(t, run).Code != 0 {
		t.Errorf("second attempt: %v", err)
	}
}

func TestNothingSurvivesTheCommand(t *testing.T) {
	t.Parallel()
	script := `sleep 300 & echo $!; "$SELF" ` + detachArg
	if runtime.GOOS == "linux" {
		script += " unmarked"
	}
	run := begin(t, Spec{Process: shell(t, script)})
	finish(t, run)
	for _, line := range awaitLines(t, run, 2)[:2] {
		if lives(pidOf(t, line)) {
			t.Errorf("process %s survived", line)
		}
	}
}

func TestTheWholeGroupGetsTheGracePeriod(t *testing.T) {
	t.Parallel()
	run := begin(t, Spec{Process: shell(t, `sh -c 'trap "sleep 0.2; echo saved; exit" TERM; echo ready; while :; do sleep 0.05; done'; true`)})
	awaitLines(t, run, 1)
	if err := run.Stop(time.Hour, "a test"); err != nil {
		t.Fatal(err)
	}
	if exit := finish(t, run); exit.Code != 143 || exit.Cause != "a test" || !strings.HasSuffix(logOf(run), "saved\n") {
		t.Errorf("exit %+v, log %q", exit, logOf(run))
	}
}

func TestAShorterGraceBringsTheKillForward(t *testing.T) {
	t.Parallel()
	run := begin(t, Spec{Process: shell(t, `trap "" TERM; echo ready; sleep 300`)})
	awaitLines(t, run, 1)
	if err := errors.Join(run.Stop(time.Hour, ""), run.Stop(50*time.Millisecond, ""), run.Stop(time.Hour, "")); err != nil {
		t.Fatal(err)
	}
	if exit := finish(t, run); exit.Code != 137 {
		t.Errorf("exit %+v", exit)
	}
}

func TestAKilledSupervisorLeavesNoOrphan(t *testing.T) {
	t.Parallel()
	run := begin(t, Spec{Process: shell(t, `echo $PPID; "$SELF" `+detachArg+`; sleep 300`)})
	lines := awaitLines(t, run, 2)
	if err := syscall.Kill(pidOf(t, lines[0]), syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	<-run.Ended()
	if !run.Busy() {
		t.Error("the orphan does not count as busy")
	}
	if exit := finish(t, run); exit.Reason != ReasonLost || lives(pidOf(t, lines[1])) || run.Busy() {
		t.Errorf("exit %+v, orphan lives: %v", exit, lives(pidOf(t, lines[1])))
	}
}

func TestExec(t *testing.T) {
	t.Parallel()
	process := shell(t, "sleep 300")
	process.Env = append(process.Env, "WORD=hello")
	run := begin(t, Spec{Process: process})
	if err := run.Exec(t.Context(), self, []string{"sh", "-c", "echo $WORD; exit 3"}); err == nil || err.Error() != "sh: exit status 3: hello" {
		t.Errorf("got %v", err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if err := run.Exec(ctx, self, []string{"sleep", "300"}); err == nil || !strings.Contains(err.Error(), "in time") {
		t.Errorf("got %v", err)
	}
}

func TestRelatedLeavesStrangersAlone(t *testing.T) {
	got := related([]processEntry{
		{pid: 10, parent: 1, session: 10},  // the supervisor
		{pid: 13, parent: 12, session: 13}, // a grandchild, listed before its parent
		{pid: 12, parent: 10, session: 10},
		{pid: 20, parent: 1, session: 20, marked: true},
		{pid: 21, parent: 1, session: 20},
		{pid: 30, parent: 1, session: 30},
		{pid: 31, parent: 0, session: 0},
	}, 10, 10)
	if slices.Sort(got); !slices.Equal(got, []int{12, 13, 20, 21}) {
		t.Errorf("got %v", got)
	}
}

func TestReadsTheFirstRecordVersion(t *testing.T) {
	run := Run(t.TempDir())
	for name, text := range map[string]string{
		"claim":      "",
		"spec.json":  `{"version":1,"value":{"grace":1000000000,"notes":{"streak":2}}}`,
		"start.json": `{"version":1,"value":"2026-01-02T03:04:05Z"}`,
		"exit.json":  `{"version":1,"value":{"code":3,"at":"2026-01-02T03:04:06Z"}}`,
	} {
		if err := os.WriteFile(run.path(name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	state, err := run.State()
	if err != nil || state.Exit.Code != 3 || state.Spec.Notes.Streak != 2 || state.Exit.At.Sub(state.StartedAt) != state.Spec.Grace {
		t.Errorf("state %+v, %v", state, err)
	}
}
