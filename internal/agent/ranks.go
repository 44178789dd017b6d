package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"
)

const (
	// peerGrace is how long a replica's other ranks have to end once one has failed.
	peerGrace = 10 * time.Second
	// stopGrace is how long they have when the replica is stopped. The rest of its pod's grace is for saving.
	stopGrace = 30 * time.Second
	groupPoll = 10 * time.Millisecond
	// signalled is added to a signal's number to make an exit status, as in a shell.
	signalled  = 128
	terminated = signalled + int(syscall.SIGTERM)
)

// ranks are a replica's processes, each the leader of a group. The groups are
// their own, so that a signal to ours does not reach them twice.
type ranks struct {
	groups  []int
	running int
	exits   chan syscall.WaitStatus
}

// runRanks runs the command once for each environment, and returns the status of
// the first to fail. The end of ctx is passed on as SIGTERM, and is a failure
// even if they then exit with 0, as Lightning does: their work is not done.
func runRanks(ctx context.Context, start launch, stderr *os.File) (int, error) {
	r := &ranks{exits: make(chan syscall.WaitStatus, len(start.envs))}
	defer r.signal(syscall.SIGKILL)
	for _, env := range start.envs {
		if err := r.start(start.command, start.dir, env, stderr); err != nil {
			return 0, err
		}
	}
	go r.reap()
	status, stop, killed := 0, ctx.Done(), false
	var kill <-chan time.Time
	for r.running > 0 {
		select {
		case <-stop:
			stop, status, kill = nil, cmp.Or(status, terminated), time.After(cmp.Or(start.grace, stopGrace))
			start.witness.stopping()
			r.signal(syscall.SIGTERM)
		case <-kill:
			r.signal(syscall.SIGKILL)
			killed = true
		case exit := <-r.exits:
			r.running--
			start.witness.exited(exit)
			if status = cmp.Or(status, exitStatus(exit)); status != 0 && kill == nil && stop != nil {
				r.signal(syscall.SIGTERM)
				kill = time.After(peerGrace)
			}
		}
	}
	// A wrapping shell dies of SIGTERM at once, while the program under it may be saving a checkpoint.
	for stop == nil && !killed && slices.ContainsFunc(r.groups, func(group int) bool { return syscall.Kill(-group, 0) == nil }) {
		select {
		case <-kill:
			killed = true
		case <-time.After(groupPoll):
		}
	}
	start.witness.killed(killed)
	return status, nil
}

func (r *ranks) start(command []string, dir string, env []string, stderr *os.File) error {
	process := exec.Command(command[0], command[1:]...)
	process.Dir, process.Env, process.Stdout, process.Stderr = dir, env, os.Stdout, stderr
	process.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := process.Start(); errors.Is(err, exec.ErrNotFound) && command[0] == "mpiexec" {
		return errors.New("the ranks of an MPI job need mpiexec, and there is none here; install an MPI, or if the script needs none, name its framework with --framework")
	} else if errors.Is(err, exec.ErrNotFound) || errors.Is(err, os.ErrNotExist) {
		return noSuchCommand(command[0])
	} else if err != nil {
		return fmt.Errorf("cannot run %s: %w; make it executable and give it a #! line, or put its interpreter before it", command[0], errors.Unwrap(err))
	}
	r.groups, r.running = append(r.groups, process.Process.Pid), r.running+1
	return nil
}

func noSuchCommand(name string) error {
	return fmt.Errorf("there is no command %q here; check its name, and that it is installed or part of the project", name)
}

// reap collects all children, since as a container's first process we inherit orphans too.
func (r *ranks) reap() {
	waiting := slices.Clone(r.groups)
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, 0, nil)
		if err != nil && !errors.Is(err, syscall.EINTR) {
			return
		}
		if i := slices.Index(waiting, pid); i >= 0 {
			waiting = slices.Delete(waiting, i, i+1)
			r.exits <- status
		}
	}
}

func (r *ranks) signal(signal syscall.Signal) {
	for _, group := range r.groups {
		_ = syscall.Kill(-group, signal)
	}
}

func exitStatus(status syscall.WaitStatus) int {
	if status.Signaled() {
		return signalled + int(status.Signal())
	}
	return status.ExitStatus()
}
