package shim

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"github.com/trainyard-ml/trainyard/internal/local/node/podlog"
)

const (
	superviseArg = "__supervise-container"
	enterArg     = "__enter-mounts"

	// The descriptors that a supervisor inherits.
	lockFD    = 3
	controlFD = 4
	settledFD = 5

	// reservedBytes of disk are held back so that a full disk loses no exit code.
	reservedBytes = 16 << 10
	// drainTimeout bounds the wait for output from a process that got away.
	drainTimeout = 2 * time.Second
)

// CauseShutdown is the Exit.Cause of a run whose supervisor was told to end.
const CauseShutdown = "The container's supervisor process was told to end."

// Intercept returns at once unless this process was started as one of the
// package's helpers; then it does that work and exits. Call it before anything else.
func Intercept() {
	if len(os.Args) != 3 || os.Args[1] != superviseArg && os.Args[1] != enterArg {
		return
	}
	// Capabilities belong to a thread, and a child's parent-death signal watches one.
	runtime.LockOSThread()
	if os.Args[1] == enterArg {
		enter(Run(os.Args[2]))
		os.Exit(codeStartError)
	}
	if err := supervise(Run(os.Args[2])); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// workload is a started process or container.
type workload interface {
	// signal asks for SIGTERM or SIGKILL and does not wait.
	signal(syscall.Signal)
	// wait returns when all of the workload is gone. It is called once.
	wait() Exit
}

func supervise(run Run) error {
	for _, fd := range []int{lockFD, controlFD, settledFD} {
		syscall.CloseOnExec(fd)
	}
	// Handling these also undoes an inherited "ignore", as under nohup, for the command.
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)

	spec, err := readRecord[Spec](string(run), specFile)
	if err != nil {
		return err
	}
	log, err := podlog.Create(string(run))
	if err != nil {
		return err
	}
	output, input, err := os.Pipe()
	if err != nil {
		return err
	}
	if err := os.WriteFile(run.path(claimFile), make([]byte, reservedBytes), 0o600); err != nil {
		return errors.Join(err, os.Remove(run.path(claimFile)))
	}
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		_, _ = io.Copy(log, output)
	}()

	var exit Exit
	startedAt := time.Now()
	work, err := start(run, spec, input)
	_ = input.Close()
	if err != nil {
		exit = Exit{Code: codeStartError, Reason: ReasonStartError, Message: err.Error()}
	} else {
		_ = writeRecord(string(run), startFile, startedAt)
		_ = syscall.Close(settledFD)
		exit = attend(work, stopRequests(signals, spec.Grace))
	}
	exit.At = time.Now()
	select {
	case <-drained:
	case <-time.After(drainTimeout):
	}
	_ = os.Truncate(run.path(claimFile), 0)
	return writeRecord(string(run), exitFile, exit)
}

func start(run Run, spec Spec, output *os.File) (workload, error) {
	switch {
	case spec.Container != nil:
		return startContainer(run, spec.Container, output)
	case spec.Process != nil:
		return startProcess(run, spec.Process, output)
	}
	return nil, errors.New("there is nothing to run")
}

// attend carries out requests to stop until the workload has ended.
func attend(work workload, requests <-chan stopRequest) Exit {
	ended := make(chan Exit)
	go func() { ended <- work.wait() }()
	var (
		cause  string
		killAt time.Time
		kill   <-chan time.Time
	)
	for {
		select {
		case exit := <-ended:
			exit.Cause = cause
			return exit
		case <-kill:
			work.signal(syscall.SIGKILL)
		case request := <-requests:
			cause = cmp.Or(cause, request.Cause)
			if killAt.IsZero() {
				work.signal(syscall.SIGTERM)
			}
			if at := time.Now().Add(request.Grace); killAt.IsZero() || at.Before(killAt) {
				killAt, kill = at, time.After(request.Grace)
			}
		}
	}
}

func stopRequests(signals <-chan os.Signal, grace time.Duration) <-chan stopRequest {
	requests := make(chan stopRequest)
	go func() {
		<-signals
		requests <- stopRequest{Grace: grace, Cause: CauseShutdown}
	}()
	go func() {
		for lines := bufio.NewScanner(os.NewFile(controlFD, controlFile)); lines.Scan(); {
			var request stopRequest
			if json.Unmarshal(lines.Bytes(), &request) == nil {
				requests <- request
			}
		}
	}()
	return requests
}
