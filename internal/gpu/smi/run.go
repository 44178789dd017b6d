// Package smi asks nvidia-smi about this machine's GPUs. It links nothing of Kubernetes.
package smi

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	// Timeout allows for a driver without persistence mode, which wakes each GPU first.
	Timeout = 20 * time.Second
	// maxOutput allows for the tables of clock rates in the full query.
	maxOutput    = 32 << 20
	maxComplaint = 300
	// inWSL is where Windows puts the program, which is not on every PATH.
	inWSL = "/usr/lib/wsl/lib/nvidia-smi"
)

// ErrTimeout says that nvidia-smi hangs, so that nothing is known.
var ErrTimeout = errors.New("nvidia-smi does not answer")

// stuck counts the calls that outlive their kill, as those in a wedged driver do.
var stuck atomic.Int32

// Find returns the path of nvidia-smi, or nothing.
func Find() string {
	for _, name := range []string{"nvidia-smi", inWSL} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	return ""
}

// UnderWSL reports whether the GPUs are those of a Windows host.
func UnderWSL() bool {
	_, err := os.Stat("/dev/dxg")
	return err == nil
}

// List returns the GPUs and their slices, without details. With an error it
// still returns those that were listed: one broken GPU fails the command.
func List(ctx context.Context, program string) ([]GPU, error) {
	output, err := run(ctx, program, "-L")
	gpus := parseList(output)
	if err == nil && len(gpus) == 0 {
		err = fmt.Errorf("nvidia-smi -L lists no GPU: %s", cmp.Or(complaint(output), "it prints nothing"))
	}
	return gpus, err
}

// Inspect is List with each device's memory, load and MIG mode, as far as they are told.
func Inspect(ctx context.Context, program string) ([]GPU, error) {
	var details []byte
	var query sync.WaitGroup
	query.Go(func() { details, _ = run(ctx, program, "-q", "-x") })
	gpus, err := List(ctx, program)
	query.Wait()
	addDetails(gpus, details)
	return gpus, err
}

func run(ctx context.Context, program string, args ...string) ([]byte, error) {
	if stuck.Load() > 0 {
		return nil, ErrTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	var stdout, stderr limited
	command := exec.CommandContext(ctx, program, args...)
	command.Stdout, command.Stderr, command.WaitDelay = &stdout, &stderr, time.Second
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	ended := make(chan error, 1)
	go func() { ended <- command.Run() }()
	select {
	case err := <-ended:
		if ctx.Err() != nil {
			return nil, ErrTimeout
		}
		if err != nil {
			err = fmt.Errorf("nvidia-smi %s fails: %s", strings.Join(args, " "), cmp.Or(complaint(stderr.data), complaint(stdout.data), err.Error()))
		}
		return stdout.data, err
	case <-ctx.Done():
		stuck.Add(1)
		go func() {
			<-ended
			stuck.Add(-1)
		}()
		return nil, ErrTimeout
	}
}

// complaint is the first line of output that lists no device.
func complaint(output []byte) string {
	for line := range lines(output) {
		if line = bytes.TrimSpace(line); len(line) > 0 && !gpuLine.Match(line) && !sliceLine.Match(line) {
			return strings.ToValidUTF8(string(line[:min(len(line), maxComplaint)]), "?")
		}
	}
	return ""
}

type limited struct{ data []byte }

func (l *limited) Write(data []byte) (int, error) {
	if len(l.data)+len(data) > maxOutput {
		return 0, errors.New("it prints too much")
	}
	l.data = append(l.data, data...)
	return len(data), nil
}
