package home

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/trainyard-ml/trainyard/internal/atomicfile"
	"github.com/trainyard-ml/trainyard/internal/local/launch"
)

const (
	// DaemonCommand is the hidden command that the background process runs.
	DaemonCommand = "local-daemon"

	// aliveLock is held for as long as the background process lives, which a
	// stored pid could not show. It inherits the lock as its descriptor 3.
	aliveLock = "daemon.lock"
	aliveFD   = 3
	// controlLock is held by a command while it starts or stops that process.
	controlLock = "control.lock"
	// recordFile is removed by a deliberate stop, and left by a crash.
	recordFile = "daemon.json"

	startTimeout = 3 * time.Minute
	stopTimeout  = 10 * time.Second
	pollInterval = 10 * time.Millisecond
)

// record is what the background process says of itself.
type record struct {
	PID   int   `json:"pid"`
	Build build `json:"build"`
	Ready bool  `json:"ready"`
}

// Up makes sure that the background process is ready, and is no older than this
// program. Pods are not disturbed. It calls progress before anything slow.
func (h Home) Up(ctx context.Context, progress func(string)) error {
	if err := h.prepare(); err != nil {
		return err
	}
	return h.control(ctx, func() error { return h.up(ctx, progress) })
}

// Revive is Up, unless the background process was stopped on purpose.
func (h Home) Revive(ctx context.Context, progress func(string)) error {
	return h.control(ctx, func() error {
		if _, err := h.record(); errors.Is(err, fs.ErrNotExist) {
			return ErrDown
		}
		return h.up(ctx, progress)
	})
}

// ErrDown says that somebody stopped local mode.
var ErrDown = errors.New("local mode was stopped; start it with: trainyard up")

func (h Home) up(ctx context.Context, progress func(string)) error {
	path, err := os.Executable()
	if err != nil {
		return err
	}
	own, err := identify(path)
	if err != nil {
		return err
	}
	if running, err := h.awaitReady(ctx); err == nil {
		if !own.supersedes(running.Build) {
			return nil
		}
		progress("Replacing an older background process; jobs keep running.")
		if err := h.stop(ctx); err != nil {
			return err
		}
	} else if errors.Is(err, errExited) {
		progress("Starting local mode.")
	} else {
		return err
	}
	if err := h.keepExecutable(path, own); err != nil {
		return fmt.Errorf("copying the program to %s: %w", h, err)
	}
	if err := h.spawn(own); err != nil {
		return fmt.Errorf("starting the background process: %w", err)
	}
	if _, err = h.awaitReady(ctx); errors.Is(err, errExited) {
		return fmt.Errorf("local mode did not start: %s\nThe whole log is %s", h.lastWords(), h.Log())
	}
	return err
}

// Running reports whether the background process lives, and its pid.
func (h Home) Running() (pid int, running bool) {
	record, _ := h.record()
	return record.PID, h.alive()
}

// Down stops the background process. Pods are not disturbed.
func (h Home) Down(ctx context.Context) error {
	if !h.exists() {
		return nil
	}
	return h.control(ctx, func() error {
		return errors.Join(h.stop(ctx), os.RemoveAll(h.Path(recordFile)), h.Launches().ForgetDefaults())
	})
}

func (h Home) stop(ctx context.Context) error {
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		signalled := false
		err := wait.PollUntilContextTimeout(ctx, pollInterval, stopTimeout, true, func(context.Context) (bool, error) {
			if !h.alive() {
				return true, nil
			}
			if record, err := h.record(); err == nil && record.PID > 0 && !signalled {
				signalled = syscall.Kill(record.PID, signal) == nil
			}
			return false, nil
		})
		if err == nil || ctx.Err() != nil {
			return err
		}
	}
	return fmt.Errorf("the background process of %s does not stop", h)
}

func (h Home) spawn(own build) error {
	// The earlier process's pid must be gone before the lock vouches for it.
	if err := atomicfile.WriteJSON(h.Path(recordFile), record{Build: own}); err != nil {
		return err
	}
	alive, err := h.lock(context.Background(), aliveLock)
	if err != nil {
		return err
	}
	defer func() { _ = alive.Close() }()
	_ = os.Rename(h.Log(), h.Log()+".previous")
	log, err := os.OpenFile(h.Log(), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	command := exec.Command(h.Executable(), DaemonCommand)
	command.Dir = string(h)
	command.Env = append(launch.ForDaemon(os.Environ()), "TRAINYARD_HOME="+string(h))
	command.Stdout, command.Stderr = log, log
	command.ExtraFiles = []*os.File{alive}
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := command.Start(); err != nil {
		return err
	}
	go func() { _ = command.Wait() }() // leaves no zombie if it ends before we do
	return nil
}

var errExited = errors.New("the background process is not running")

func (h Home) awaitReady(ctx context.Context) (record, error) {
	var current record
	err := wait.PollUntilContextTimeout(ctx, pollInterval, startTimeout, true, func(context.Context) (bool, error) {
		if !h.alive() {
			return false, errExited
		}
		current, _ = h.record()
		return current.Ready, nil
	})
	if wait.Interrupted(err) && ctx.Err() == nil {
		err = fmt.Errorf("local mode is not ready after %s; see %s, and stop it with: trainyard down", startTimeout, h.Log())
	}
	return current, err
}

// Announce is how the background process says that it lives, or is ready.
func (h Home) Announce(ready bool) error {
	var held, want syscall.Stat_t
	if syscall.Fstat(aliveFD, &held) != nil || syscall.Stat(h.Path(aliveLock), &want) != nil || held.Ino != want.Ino {
		return errors.New("this command is for Trainyard's own use; start local mode with: trainyard up")
	}
	syscall.CloseOnExec(aliveFD) // or the pods would hold it after we are gone
	current, err := h.record()
	if err != nil {
		return err
	}
	current.PID, current.Ready = os.Getpid(), ready
	return atomicfile.WriteJSON(h.Path(recordFile), current)
}

func (h Home) record() (record, error) {
	var current record
	err := atomicfile.ReadJSON(h.Path(recordFile), &current)
	return current, err
}

func (h Home) alive() bool {
	file, err := os.Open(h.Path(aliveLock))
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	return errors.Is(syscall.Flock(int(file.Fd()), syscall.LOCK_SH|syscall.LOCK_NB), syscall.EWOULDBLOCK)
}

func (h Home) control(ctx context.Context, work func() error) error {
	// A command that has run for long may find that a newer release has come since.
	if _, err := h.checkFormat(); err != nil {
		return err
	}
	lock, err := h.lock(ctx, controlLock)
	if err != nil {
		return err
	}
	defer func() { _ = lock.Close() }()
	return work()
}

// lock waits for a file's lock, which lasts until the file is closed.
func (h Home) lock(ctx context.Context, name string) (*os.File, error) {
	file, err := os.OpenFile(h.Path(name), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	err = wait.PollUntilContextTimeout(ctx, pollInterval, startTimeout, true, func(context.Context) (bool, error) {
		err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return false, nil
		}
		return true, err
	})
	if err != nil {
		_ = file.Close()
		return nil, fmt.Errorf("locking %s: %w", file.Name(), err)
	}
	return file, nil
}

// lastWords is the last line of the log, which holds the error that ended it.
func (h Home) lastWords() string {
	log, _ := os.ReadFile(h.Log())
	text := strings.TrimSpace(string(log))
	return strings.TrimPrefix(text[strings.LastIndexByte(text, '\n')+1:], "trainyard: ")
}
