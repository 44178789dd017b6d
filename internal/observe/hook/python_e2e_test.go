//go:build e2e

package hook_test

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/trainyard-ml/trainyard/internal/observe"
	"github.com/trainyard-ml/trainyard/internal/observe/hook"
)

// observed is a place in which the python3 on PATH runs with the hook.
type observed struct {
	*testing.T
	hook, reports, work string
	env                 []string
}

func newObserved(t *testing.T) *observed {
	o := &observed{T: t, hook: t.TempDir(), reports: t.TempDir(), work: t.TempDir()}
	o.check(hook.Install(o.hook))
	o.env = []string{"PYTHONPATH=" + o.hook, observe.FolderVariable + "=" + o.reports, "OMP_NUM_THREADS=1", "TF_CPP_MIN_LOG_LEVEL=3"}
	return o
}

func (o *observed) check(err error) {
	o.Helper()
	if err != nil {
		o.Fatal(err)
	}
}

func (o *observed) write(path, content string) {
	o.check(os.MkdirAll(filepath.Dir(path), 0o755))
	o.check(os.WriteFile(path, []byte(content), 0o644))
}

// python prepares a command that ends, with its children, when the test does.
func (o *observed) python(env []string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(o.Context(), 8*time.Minute)
	o.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, "python3", args...)
	cmd.Dir, cmd.Env = o.work, append(append(os.Environ(), o.env...), env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return cmd
}

func (o *observed) output(env []string, args ...string) string {
	o.Helper()
	output, err := o.python(env, args...).CombinedOutput()
	if err != nil {
		o.Fatalf("%v\n%s", err, output)
	}
	return string(output)
}

// processes reads what the hook has written, and refuses a field that Go does not know.
func (o *observed) processes() (all []observe.Process) {
	o.Helper()
	files, err := filepath.Glob(filepath.Join(o.reports, "*.json"))
	o.check(err)
	for _, file := range files {
		content, err := os.ReadFile(file)
		o.check(err)
		decoder := json.NewDecoder(bytes.NewReader(content))
		decoder.DisallowUnknownFields()
		var process observe.Process
		if err := decoder.Decode(&process); err != nil || len(content) > 16<<10 {
			o.Fatalf("%v in %d bytes: %s", err, len(content), content)
		}
		all = append(all, process)
	}
	return all
}

func (o *observed) await(what string, holds func(observe.Process) bool) observe.Process {
	o.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		for _, process := range o.processes() {
			if holds(process) {
				return process
			}
		}
	}
	o.Fatalf("no process %s: %+v", what, o.processes())
	return observe.Process{}
}

func testdata(t *testing.T, name string) string {
	path, err := filepath.Abs(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return path
}
