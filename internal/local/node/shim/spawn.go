package shim

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	// The descriptors that the mounting helper inherits.
	requestFD = 3
	failureFD = 4

	defaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
)

// spawn starts process, directly or, if it has mounts, through a copy of
// executable that makes them and then becomes the command.
func spawn(executable string, run Run, process *Process, attributes *syscall.SysProcAttr, output *os.File) (*os.Process, error) {
	null, err := os.Open(os.DevNull)
	if err != nil {
		return nil, err
	}
	defer func() { _ = null.Close() }()
	options := &os.ProcAttr{Files: []*os.File{null, output, output}, Sys: attributes}
	if len(process.Mounts) > 0 {
		return spawnWithMounts(executable, run, process, options)
	}
	path, err := process.locate()
	if err != nil {
		return nil, err
	}
	options.Dir, options.Env = process.Dir, process.environment()
	child, err := os.StartProcess(path, process.Argv, options)
	if err != nil {
		return nil, explainExec(path, err)
	}
	return child, nil
}

func spawnWithMounts(executable string, run Run, process *Process, options *os.ProcAttr) (*os.Process, error) {
	requestOut, requestIn, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer closeAll([]*os.File{requestOut, requestIn})
	failureOut, failureIn, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer func() { _ = failureOut.Close() }()

	isolateMounts(options.Sys)
	options.Env = []string{markVariable + "=" + process.Mark}
	options.Files = append(options.Files, requestOut, failureIn)
	child, err := os.StartProcess(executable, []string{executable, enterArg, string(run)}, options)
	closeAll([]*os.File{requestOut, failureIn})
	if err != nil {
		return nil, errors.Join(err, CanMount())
	}
	sendErr := json.NewEncoder(requestIn).Encode(process)
	// The pipe closes with nothing in it when the helper becomes the command.
	var failure tail
	if _, _ = io.Copy(&failure, failureOut); failure.String() != "" {
		sendErr = errors.New(failure.String())
	}
	if sendErr != nil {
		_ = child.Kill()
		_, _ = child.Wait()
		return nil, sendErr
	}
	return child, nil
}

// init keeps the mounting helper on its first thread, the only one that has the
// parent-death signal which the command is to inherit.
func init() {
	if len(os.Args) > 1 && os.Args[1] == enterArg {
		runtime.LockOSThread()
	}
}

// enter is the mounting helper. It returns only after reporting a failure.
func enter(run Run) {
	syscall.CloseOnExec(requestFD)
	syscall.CloseOnExec(failureFD)
	_, _ = fmt.Fprint(os.NewFile(failureFD, "failure"), becomeCommand(run))
}

func becomeCommand(run Run) error {
	var process Process
	if err := json.NewDecoder(io.LimitReader(os.NewFile(requestFD, "request"), maxRecordBytes)).Decode(&process); err != nil {
		return err
	}
	if err := enterMounts(run.path(shadowsDir), &process); err != nil {
		return err
	}
	path, err := process.locate()
	if err != nil {
		return err
	}
	if err := os.Chdir(process.Dir); err != nil {
		return err
	}
	return explainExec(path, syscall.Exec(path, process.Argv, process.environment()))
}

func (p *Process) environment() []string {
	env := slices.DeleteFunc(slices.Clone(p.Env), func(entry string) bool { return strings.HasPrefix(entry, markVariable+"=") })
	return append(env, markVariable+"="+p.Mark)
}

// locate finds the command as a shell in p.Dir with p.Env would.
func (p *Process) locate() (string, error) {
	if len(p.Argv) == 0 {
		return "", errors.New("the command is empty")
	}
	if info, err := os.Stat(p.Dir); err != nil || !info.IsDir() {
		return "", fmt.Errorf("the start folder %s is gone, or hidden by a volume: restore it, change the mountPath, or submit the job from another folder", p.Dir)
	}
	fromDir := func(path string) string {
		if filepath.IsAbs(path) {
			return path
		}
		return filepath.Join(p.Dir, path)
	}
	name := p.Argv[0]
	if strings.Contains(name, "/") {
		return fromDir(name), nil
	}
	search := defaultPath
	for _, entry := range p.Env {
		if value, isPath := strings.CutPrefix(entry, "PATH="); isPath {
			search = value
		}
	}
	for _, folder := range filepath.SplitList(search) {
		path := fromDir(filepath.Join(folder, name))
		if info, err := os.Stat(path); err == nil && !info.IsDir() && unix.Access(path, unix.X_OK) == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("command %q is not in the pod's PATH: install it, activate its environment before you submit, or give its full path", name)
}

func explainExec(path string, err error) error {
	var fix string
	switch _, statErr := os.Stat(path); {
	case errors.Is(statErr, os.ErrNotExist):
		fix = "it does not exist on this machine; if it is part of the image, use --runtime container"
	case errors.Is(err, os.ErrNotExist):
		fix = "its interpreter does not exist; check its #! line, and that its lines do not end in CRLF"
	case errors.Is(err, os.ErrPermission):
		fix = "permission denied; make it executable (chmod +x) or put its interpreter before it"
	case errors.Is(err, syscall.ENOEXEC):
		fix = "it is not a program for this machine; give a script a #! line or put its interpreter before it"
	case errors.Is(err, syscall.E2BIG):
		fix = "its arguments or environment are too large; pass large values in a file"
	default:
		return fmt.Errorf("cannot run %s: %w", path, err)
	}
	return fmt.Errorf("cannot run %s: %s", path, fix)
}
