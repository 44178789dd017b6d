package shim

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/trainyard-ml/trainyard/internal/local/rmtree"
)

// maxCauseBytes keeps a request, even fully escaped, within the 512 bytes that
// every system writes to a pipe in one piece.
const maxCauseBytes = 76

// Run is the folder of one run.
type Run string

// State is what is known about a run.
type State struct {
	Spec Spec
	// StartedAt is zero until the command runs, and stays so if it could not.
	StartedAt time.Time
	// Exit is nil while any part of the run lives.
	Exit *Exit
}

// Start runs spec under a new supervisor, a copy of executable. It returns once
// the command runs or has failed to, which State tells apart, or when ctx ends.
// After an error nothing was started.
func (r Run) Start(ctx context.Context, executable string, spec Spec) error {
	if r.Alive() || r.Began() {
		return fmt.Errorf("%s has already been started", r)
	}
	if spec.Process != nil {
		process := *spec.Process
		process.Mark = rand.Text()
		spec.Process = &process
	}
	files, err := r.create(spec)
	defer func() { closeAll(files) }()
	if err != nil {
		return err
	}
	settled, settling, err := os.Pipe()
	if err != nil {
		return err
	}
	defer func() { _ = settled.Close() }()
	files = append(files, settling)

	supervisor := exec.Command(executable, superviseArg, string(r))
	supervisor.Dir = "/"
	supervisor.Stderr, supervisor.ExtraFiles = files[0], files[1:]
	supervisor.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := supervisor.Start(); err != nil {
		return fmt.Errorf("cannot start the supervisor: %w", err)
	}
	go func() { _ = supervisor.Wait() }()
	closeAll(files)
	files = nil

	defer context.AfterFunc(ctx, func() { _ = settled.Close() })()
	if _, err := io.Copy(io.Discard, settled); err == nil && !r.Began() {
		// The pipe can close a moment before the lock, which the next attempt needs.
		select {
		case <-r.Ended():
		case <-ctx.Done():
		}
		return fmt.Errorf("the supervisor %s ended before it started anything: %s", executable, r.complaints())
	}
	return nil
}

// create makes the folder and returns the supervisor's standard error, lock and
// control pipe. The supervisor inherits the lock already taken, so there is no
// moment at which a run that is about to start looks dead.
func (r Run) create(spec Spec) (files []*os.File, err error) {
	if err := rmtree.Remove(string(r)); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(string(r), 0o700); err != nil {
		return nil, err
	}
	if err := writeRecord(string(r), specFile, spec); err != nil {
		return nil, err
	}
	if err := unix.Mkfifo(r.path(controlFile), 0o600); err != nil {
		return nil, fmt.Errorf("cannot make a named pipe in %s: %w", r, err)
	}
	for _, name := range []string{complaintsFile, lockFile, controlFile} {
		file, err := os.OpenFile(r.path(name), os.O_RDWR|os.O_CREATE, 0o600)
		if err != nil {
			return files, err
		}
		files = append(files, file)
	}
	return files, flock(files[1], unix.LOCK_EX)
}

// Alive reports whether the supervisor lives.
func (r Run) Alive() bool {
	return errors.Is(r.shareLock(unix.LOCK_NB), unix.EWOULDBLOCK)
}

// endings holds a channel for each run that is being waited for. Waiting for a
// lock occupies a thread and cannot be cancelled, so all who wait share one.
var endings sync.Map

// Ended returns a channel that is closed once the supervisor is gone.
func (r Run) Ended() <-chan struct{} {
	entry, awaited := endings.LoadOrStore(r, make(chan struct{}))
	ended := entry.(chan struct{})
	if !awaited {
		go func() {
			defer close(ended)
			defer endings.Delete(r)
			_ = r.shareLock(0)
		}()
	}
	return ended
}

// Busy reports whether anything of the run may live, even without a supervisor.
func (r Run) Busy() bool {
	if r.Alive() {
		return true
	}
	if _, err := os.Stat(r.path(exitFile)); err == nil {
		return false
	}
	spec, _ := readRecord[Spec](string(r), specFile)
	if spec.Container != nil {
		state, err := spec.Container.inspect()
		return err == nil && state.Running
	}
	return spec.Process != nil && len(survivors(spec.Process.Mark, 0)) > 0
}

// State reads the run. If its supervisor died early, State first ends whatever
// was left behind and records that. A run that never began is os.ErrNotExist.
func (r Run) State() (State, error) {
	// The lock comes first: once it is free, the records are final.
	alive := r.Alive()
	if !alive && !r.Began() {
		return State{}, os.ErrNotExist
	}
	// A record that is missing or damaged leaves the rest of the state usable.
	var state State
	state.Spec, _ = readRecord[Spec](string(r), specFile)
	state.StartedAt, _ = readRecord[time.Time](string(r), startFile)
	if alive {
		return state, nil
	}
	exit, err := readRecord[Exit](string(r), exitFile)
	if err != nil {
		exit = r.bury(state.Spec)
	}
	state.Exit = &exit
	return state, nil
}

func (r Run) bury(spec Spec) Exit {
	if spec.Process != nil {
		killSurvivors(spec.Process.Mark, 0)
	} else if spec.Container != nil {
		spec.Container.remove()
	}
	exit := Exit{Code: codeKilled, At: time.Now(), Reason: ReasonLost,
		Message: "The machine restarted or the container's supervisor process was killed, so the exit code is unknown."}
	_ = writeRecord(string(r), exitFile, exit)
	return exit
}

// Stop asks for SIGTERM now and SIGKILL after grace, and does not wait. A later
// call can only bring SIGKILL forward. A short cause, if given, is kept in Exit.
func (r Run) Stop(grace time.Duration, cause string) error {
	request, err := json.Marshal(stopRequest{Grace: grace, Cause: cause[:min(len(cause), maxCauseBytes)]})
	if err != nil {
		return err
	}
	control, err := os.OpenFile(r.path(controlFile), os.O_WRONLY|unix.O_NONBLOCK, 0)
	if err == nil {
		_, err = control.Write(append(request, '\n'))
		_ = control.Close()
	}
	if errors.Is(err, unix.ENXIO) || errors.Is(err, unix.EPIPE) || errors.Is(err, os.ErrNotExist) {
		return nil // It has ended already.
	}
	return err
}

func (r Run) path(name string) string { return filepath.Join(string(r), name) }

// Began reports whether a supervisor got as far as trying to start the command.
func (r Run) Began() bool {
	_, err := os.Stat(r.path(claimFile))
	return err == nil
}

func (r Run) complaints() string {
	var text tail
	if file, err := os.Open(r.path(complaintsFile)); err == nil {
		_, _ = io.Copy(&text, file)
		_ = file.Close()
	}
	return text.String()
}

func (r Run) shareLock(flags int) error {
	file, err := os.Open(r.path(lockFile))
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	return flock(file, unix.LOCK_SH|flags)
}

func flock(file *os.File, how int) error {
	for {
		if err := unix.Flock(int(file.Fd()), how); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

func closeAll(files []*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}
