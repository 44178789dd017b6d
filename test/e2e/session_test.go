//go:build e2e

package e2e

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

const (
	commandTimeout = 5 * time.Minute
	awaitTimeout   = 2 * time.Minute
)

// session is one user's terminal, aimed at a namespace of a target.
type session struct {
	*testing.T
	*target
	namespace string
	// user is the kubeconfig of who sits there, or empty for the administrator.
	user string
	// dir is the working folder, or empty for testdata.
	dir string
	// exported is added to the target's environment.
	exported []string
	// environment is the folder of the programs that jobs run, or empty for those of PyTorch and TensorFlow.
	environment string
	// faulty says that its training is meant to be wrong.
	faulty bool
}

// in returns the same session aimed at another namespace.
func (s *session) in(namespace string) *session {
	moved := *s
	moved.namespace = namespace
	return &moved
}

func (s *session) trainyard(args ...string) result {
	s.Helper()
	flags := []string{"-n", s.namespace}
	if s.isCluster {
		flags = append(flags, "--kubeconfig", cmp.Or(s.user, s.kubeconfig))
	}
	r := s.command(s.repoPath("bin/trainyard"), append(flags, args...)...)
	s.wantNoFalseAlarm(r.stderr)
	return r
}

func (s *session) kubectl(args ...string) result {
	s.Helper()
	return s.command("kubectl", append([]string{"--kubeconfig", cmp.Or(s.user, s.kubeconfig), "-n", s.namespace}, args...)...)
}

// create makes the objects of a YAML text.
func (s *session) create(objects string) {
	s.Helper()
	s.kubectl("create", "-f", filepath.Join(s.folderOf(files{"objects.yaml": objects}), "objects.yaml")).ok()
}

// command runs a program to its end.
func (s *session) command(program string, args ...string) result {
	s.Helper()
	// Not the test's context, which has ended by the time cleanups run.
	ctx, cancel := context.WithTimeout(context.Background(), commandTimeout)
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = slices.Concat(os.Environ(), s.env, s.exported)
	// Local pods that kubectl creates start in the folder of "trainyard up",
	// and look for their scripts there.
	cmd.Dir = cmp.Or(s.dir, s.repoPath("test/e2e/testdata"))
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	cmd.WaitDelay = 10 * time.Second
	err := cmd.Run()

	r := result{s.T, cmd.String(), cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
	var exited *exec.ExitError
	if ctx.Err() != nil || (err != nil && !errors.As(err, &exited)) {
		s.Fatalf("%v\n%s", errors.Join(err, ctx.Err()), r)
	}
	return r
}

// await retries a condition until it returns nil, and otherwise fails with its last error.
func (s *session) await(condition func() error) {
	s.Helper()
	deadline := time.Now().Add(awaitTimeout)
	for {
		start := time.Now()
		err := condition()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			s.Fatalf("after %s: %v", awaitTimeout, err)
		}
		// A look starts a program, so on a busy machine frequent ones slow down what they wait for.
		time.Sleep(min(250*time.Millisecond+4*time.Since(start), 2*time.Second))
	}
}

func (s *session) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *session) wantIn(text string, parts ...string) {
	s.Helper()
	s.check(contains(text, parts...))
}

func contains(text string, parts ...string) error {
	for _, part := range parts {
		if !strings.Contains(text, part) {
			return fmt.Errorf("want %q in:\n%s", part, text)
		}
	}
	return nil
}

// result is what a finished command left behind.
type result struct {
	t              *testing.T
	command        string
	status         int
	stdout, stderr string
}

func (r result) String() string {
	return fmt.Sprintf("$ %s\nexit status %d\nstdout:\n%s\nstderr:\n%s", r.command, r.status, r.stdout, r.stderr)
}

// exits fails the test unless the command ended with the given status.
func (r result) exits(status int) result {
	r.t.Helper()
	if r.status != status {
		r.t.Fatalf("want exit status %d\n%s", status, r)
	}
	return r
}

// ok returns the standard output of a command that must have succeeded.
func (r result) ok() string {
	r.t.Helper()
	return r.exits(0).stdout
}

// decode reads the JSON output of a command that must have succeeded.
func (r result) decode(into any) {
	r.t.Helper()
	if err := json.Unmarshal([]byte(r.ok()), into); err != nil {
		r.t.Fatalf("%v\n%s", err, r)
	}
}
