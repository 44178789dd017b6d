package integration

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/trainyard-ml/trainyard/internal/local/home"
	"github.com/trainyard-ml/trainyard/internal/workload"
)

// machine runs the command line as one user in one folder.
type machine struct {
	t         *testing.T
	home, dir string
	// program, env and flags override or add to the usual ones.
	program    string
	env, flags []string
}

// sharedHome's path is longer than a socket's may be, and has a space in it.
func sharedHome() string { return filepath.Join(scratch, "a home", strings.Repeat("x", 110)) }

// newMachine gives a test its own folder and namespace in the shared home.
func newMachine(t *testing.T) *machine {
	t.Parallel()
	return &machine{t: t, home: sharedHome(), dir: must(filepath.EvalSymlinks(t.TempDir())), flags: []string{"-n", namespaceOf(t)}}
}

// ownMachine gives a test a home to itself.
func ownMachine(t *testing.T) *machine {
	m := newMachine(t)
	m.home, m.flags = t.TempDir(), nil
	t.Cleanup(func() { m.run(0, "down") })
	return m
}

func (m *machine) command(args ...string) *exec.Cmd {
	end := len(args)
	if dashes := slices.Index(args, "--"); dashes >= 0 {
		end = dashes
	}
	command := exec.Command(program, slices.Concat(args[:end], m.flags, args[end:])...)
	if m.program != "" {
		command.Path = m.program
	}
	command.Dir = m.dir
	inherited := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, "TRAINYARD_") || strings.HasPrefix(entry, "OMP_") || strings.HasPrefix(entry, "PYTHONPATH=")
	})
	command.Env = slices.Concat(inherited, []string{"TRAINYARD_HOME=" + m.home, "TRAINYARD_RUNTIME=process", "PWD=" + m.dir}, m.env)
	return command
}

// buffer may be read while a command writes to it.
type buffer struct {
	mu   sync.Mutex
	data bytes.Buffer
}

func (b *buffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.Write(data)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.String()
}

// call is a command that has been started.
type call struct {
	t              *testing.T
	command        *exec.Cmd
	stdout, stderr buffer
}

func (m *machine) start(args ...string) *call {
	m.t.Helper()
	c := &call{t: m.t, command: m.command(args...)}
	c.command.Stdout, c.command.Stderr = &c.stdout, &c.stderr
	check(m.t, c.command.Start())
	m.t.Cleanup(func() { _ = c.command.Process.Kill() })
	return c
}

// finish waits for the command, which must end with the given status.
func (c *call) finish(status int) (stdout, stderr string) {
	c.t.Helper()
	defer time.AfterFunc(patience, func() { _ = c.command.Process.Kill() }).Stop()
	_ = c.command.Wait()
	if got := c.command.ProcessState.ExitCode(); got != status {
		c.t.Fatalf("%v ended with %d, want %d\n%s%s", c.command.Args[1:], got, status, &c.stdout, &c.stderr)
	}
	return c.stdout.String(), c.stderr.String()
}

func (m *machine) run(status int, args ...string) (stdout, stderr string) {
	m.t.Helper()
	return m.start(args...).finish(status)
}

func (m *machine) output(args ...string) string {
	m.t.Helper()
	stdout, _ := m.run(0, args...)
	return stdout
}

// refusal runs a command that must fail, and returns what it said.
func (m *machine) refusal(args ...string) string {
	m.t.Helper()
	_, stderr := m.run(1, args...)
	return stderr
}

// write puts a file in the folder, and returns its name.
func (m *machine) write(name, content string) string {
	m.t.Helper()
	check(m.t, os.MkdirAll(filepath.Dir(filepath.Join(m.dir, name)), 0o700))
	check(m.t, os.WriteFile(filepath.Join(m.dir, name), []byte(content), 0o600))
	return name
}

// file returns a function that reads a file of the folder.
func (m *machine) file(name string) func() string {
	return func() string {
		content, _ := os.ReadFile(filepath.Join(m.dir, name))
		return string(content)
	}
}

func (m *machine) get(name string) (summary workload.Summary) {
	m.t.Helper()
	check(m.t, json.Unmarshal([]byte(m.output("get", name, "-o", "json")), &summary))
	return summary
}

func (m *machine) config() *rest.Config {
	return must(clientcmd.RESTConfigFromKubeConfig([]byte(m.output("kubeconfig"))))
}

// site gives access as kubectl has it.
func (m *machine) site() site { return site{m.t, newClient(m.config(), namespaceOf(m.t))} }

func (m *machine) daemonPID() int {
	m.t.Helper()
	pid, running := home.Home(m.home).Running()
	if !running {
		m.t.Fatal("the background process is not running")
	}
	return pid
}

// untilFile is a script that waits for a file, or for its folder to be removed.
func untilFile(name string) string {
	return `until [ -e ` + name + ` ] || [ ! -d "$PWD" ]; do sleep 0.05; done`
}
