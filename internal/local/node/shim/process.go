package shim

import (
	"errors"
	"os"
	"sync/atomic"
	"syscall"
	"time"
)

const groupPoll = 10 * time.Millisecond

// hostProcess is a command in a process group of its own, with its descendants.
type hostProcess struct {
	pid        int
	mark       string
	terminated atomic.Bool
	killed     atomic.Bool
}

func startProcess(run Run, process *Process, output *os.File) (workload, error) {
	executable, err := os.Executable()
	if err != nil {
		return nil, err
	}
	attributes := &syscall.SysProcAttr{Setpgid: true}
	if err := holdDescendants(attributes); err != nil {
		return nil, err
	}
	child, err := spawn(executable, run, process, attributes, output)
	if err != nil {
		return nil, err
	}
	return &hostProcess{pid: child.Pid, mark: process.Mark}, nil
}

func (p *hostProcess) signal(signal syscall.Signal) {
	p.terminated.Store(true)
	_ = syscall.Kill(-p.pid, signal)
	if signal == syscall.SIGKILL {
		p.killed.Store(true)
		go killSurvivors(p.mark, os.Getpid()) // The command may have left its group.
	}
}

func (p *hostProcess) wait() Exit {
	exited, childless := make(chan syscall.WaitStatus, 1), make(chan struct{})
	go func() {
		defer close(childless)
		reap(p.pid, exited)
	}()
	status := <-exited

	// A wrapping shell dies of SIGTERM at once. The program under it got the same
	// signal and may be saving a checkpoint, so it keeps the grace period.
	for p.terminated.Load() && !p.killed.Load() && syscall.Kill(-p.pid, 0) == nil {
		time.Sleep(groupPoll)
	}
	_ = syscall.Kill(-p.pid, syscall.SIGKILL)
	killSurvivors(p.mark, os.Getpid())
	select {
	case <-childless:
	case <-time.After(killTimeout):
	}
	if status.Signaled() {
		return Exit{Code: 128 + int32(status.Signal())}
	}
	return Exit{Code: int32(status.ExitStatus())}
}

// reap collects children, adopted ones included, until there are none.
func reap(main int, exited chan<- syscall.WaitStatus) {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, 0, nil)
		if err != nil && !errors.Is(err, syscall.EINTR) {
			return
		}
		if pid == main {
			exited <- status
			main = 0
		}
	}
}
