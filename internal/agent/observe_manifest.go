package agent

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/trainyard-ml/trainyard/internal/agent/cmdline"
	"github.com/trainyard-ml/trainyard/internal/atomicfile"
	"github.com/trainyard-ml/trainyard/internal/observe"
	"github.com/trainyard-ml/trainyard/internal/observe/hook"
	"github.com/trainyard-ml/trainyard/internal/observe/watch"
)

const (
	// These are below the root of the hook's folders.
	reportingFile = "reporting.json"
	lockFile      = "watcher.lock"
	socketFile    = "watcher.socket"

	// notStarted is the status of a container whose runtime cannot start its command.
	notStarted = 128
)

// A manifest's command stays its container's first process, with its own signals and exit status. So no
// agent is left above it to watch: the hook starts one beside it, and waits for its last report.
func observeManifest(args []string) (int, error) {
	root := filepath.Dir(os.Getenv(observe.FolderVariable))
	verb := args[0]
	if verb == "start" || verb == "flush" {
		defer awaitLeave()
	}
	switch {
	case verb == cmdline.ObserveExec && len(args) > 3:
		if filepath.IsAbs(root) && os.Getenv(observe.SwitchVariable) != "0" && prepareContainer(root, args[1], args[2]) == nil {
			_ = os.Setenv(observe.PathVariable, observe.HookFirst(filepath.Join(root, observe.HookFolder), os.Getenv(observe.PathVariable)))
		}
		return notStarted, become(args[3:])
	case !filepath.IsAbs(root):
	case verb == cmdline.ObservePrepare && len(args) == 3:
		err := prepareContainer(root, args[1], args[2])
		if own := os.Getenv(observe.PathVariable); err == nil && own != "" {
			err = atomicfile.Copy(filepath.Join(root, observe.HookFolder, hook.PathFile), strings.NewReader(own), 0o644)
		}
		return 0, err
	case verb == "start":
		return 0, startWatcher(root)
	case verb == "watch":
		return 0, serveWatcher(root)
	case verb == "flush":
		return 0, flushWatcher(root)
	}
	return 0, errors.New("this command is for the pods of an observed job; if a newer trainyard made the job, upgrade the installation")
}

// awaitLeave waits for the hook's byte. An earlier exit's SIGCHLD would interrupt a system call of the training.
func awaitLeave() { _, _ = os.Stdin.Read(make([]byte, 1)) }

func prepareContainer(root, server, tokenFile string) error {
	if err := layOut(root); err != nil {
		return err
	}
	to, err := readReporting(server, tokenFile)
	if err != nil {
		return nil // the hook must be there all the same
	}
	data, err := json.Marshal(to)
	return cmp.Or(err, os.WriteFile(filepath.Join(root, reportingFile), data, 0o644))
}

// become finds a command as a container's runtime would, and returns only if it cannot be run.
func become(command []string) error {
	program, err := exec.LookPath(command[0])
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, os.ErrNotExist) {
		return fmt.Errorf("the image has no command %q; check the container's command", command[0])
	} else if err == nil || errors.Is(err, exec.ErrDot) {
		err = syscall.Exec(program, command, os.Environ())
	}
	return fmt.Errorf("cannot run %s: %w; make it executable and give it a #! line, or put its interpreter before it", command[0], err)
}

// lockWatcher returns nil if there is a watcher already. The lock goes with its container.
func lockWatcher(root string) *os.File {
	lock, err := os.OpenFile(filepath.Join(root, lockFile), os.O_RDONLY|os.O_CREATE, 0o644)
	if err != nil {
		return nil
	}
	if syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil {
		_ = lock.Close()
		return nil
	}
	return lock
}

// startWatcher leaves a watcher that holds none of the caller's pipes, and hears none of its group's signals.
// It is handed the lock and the socket, so that a flush finds it from the moment that this returns.
func startWatcher(root string) error {
	lock := lockWatcher(root)
	if lock == nil {
		return nil
	}
	defer lock.Close()
	address := &net.UnixAddr{Net: "unix", Name: filepath.Join(root, socketFile)}
	_ = os.Remove(address.Name) // an earlier run's
	listener, err := net.ListenUnix(address.Net, address)
	if err != nil {
		return err
	}
	listener.SetUnlinkOnClose(false)
	defer listener.Close()
	socket, socketErr := listener.File()
	own, ownErr := os.Executable()
	if err := cmp.Or(socketErr, ownErr, os.Chmod(address.Name, 0o666)); err != nil {
		return err
	}
	defer socket.Close()
	keepFilesFromChildren()
	watcher := exec.Command(own, cmdline.ObserveCommand, "watch")
	watcher.Dir, watcher.ExtraFiles, watcher.SysProcAttr = "/", []*os.File{socket, lock}, &syscall.SysProcAttr{Setsid: true}
	return watcher.Start()
}

// keepFilesFromChildren covers those that were inherited. If a watcher held a rank's
// sockets, the peers of that rank would never hear of its death.
func keepFilesFromChildren() {
	entries, _ := os.ReadDir("/dev/fd")
	for _, entry := range entries {
		if fd, err := strconv.Atoi(entry.Name()); err == nil && fd > syscall.Stderr {
			syscall.CloseOnExec(fd)
		}
	}
}

// serveWatcher watches until its container ends. Each connection asks for a report, and is closed once that is stored.
func serveWatcher(root string) error {
	const socket = 3
	keepFilesFromChildren()
	var to reporting
	listener, err := net.FileListener(os.NewFile(socket, socketFile))
	if err := cmp.Or(err, atomicfile.ReadJSON(filepath.Join(root, reportingFile), &to)); err != nil {
		return err
	}
	watcher := to.watch(root, runBegan(root))
	for {
		caller, err := listener.Accept()
		if err != nil {
			return err
		}
		go func() {
			watcher.Flush()
			_ = caller.Close()
		}()
	}
}

// runBegan tells a container's restarts apart, after which no init container runs: each gets a new /dev.
func runBegan(root string) time.Time {
	var times []time.Time
	for _, name := range []string{"/dev/stdout", filepath.Join(root, reportingFile)} {
		if info, err := os.Lstat(name); err == nil {
			times = append(times, info.ModTime())
		}
	}
	return slices.MaxFunc(append(times, time.Unix(0, 0)), time.Time.Compare)
}

func flushWatcher(root string) error {
	if err := startWatcher(root); err != nil { // it may have been killed
		return err
	}
	watcher, err := net.DialTimeout("unix", filepath.Join(root, socketFile), watch.Patience)
	if err != nil {
		return err
	}
	defer watcher.Close()
	_ = watcher.SetDeadline(time.Now().Add(watch.Patience + watch.Patience/4))
	_, err = io.Copy(io.Discard, watcher)
	return err
}
