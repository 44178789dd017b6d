// Package home is the folder that holds local mode's state, and the background
// process that serves it. It links none of Kubernetes' servers.
package home

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/trainyard-ml/trainyard/internal/local/launch"
	"github.com/trainyard-ml/trainyard/internal/store"
)

// NodeName is the name of this machine's Node.
const NodeName = "local"

// Home is the absolute path of a state folder.
type Home string

// Locate returns TRAINYARD_HOME, or its default under the XDG state folder.
func Locate() (Home, error) {
	dir := os.Getenv("TRAINYARD_HOME")
	if dir == "" {
		state := os.Getenv("XDG_STATE_HOME")
		if !filepath.IsAbs(state) {
			user, err := os.UserHomeDir()
			if err != nil {
				return "", fmt.Errorf("%w; set TRAINYARD_HOME to a folder for local state", err)
			}
			state = filepath.Join(user, ".local", "state")
		}
		dir = filepath.Join(state, "trainyard")
	}
	dir, err := filepath.Abs(dir)
	return Home(dir), err
}

// Path joins names to the folder.
func (h Home) Path(names ...string) string {
	return filepath.Join(append([]string{string(h)}, names...)...)
}

// Kubeconfig is the path of the owner's credentials.
func (h Home) Kubeconfig() string { return h.Path("kubeconfig") }

// Log is the path of the background process's log.
func (h Home) Log() string { return h.Path("daemon.log") }

// Pods is the node's folder.
func (h Home) Pods() string { return h.Path("pods") }

// Launches holds the folders and environments that pods start with.
func (h Home) Launches() launch.Store { return launch.Store(h.Path("launch")) }

// Store holds jobs' code and logs.
func (h Home) Store() store.Dir { return store.Dir(h.Path("store")) }

// Work holds the folders that scripts run in, which are also their outputs.
func (h Home) Work() string { return h.Path("work") }

// WorkOf is the part of Work that is one job's.
func (h Home) WorkOf(job store.Job) string { return filepath.Join(h.Work(), job.Path()) }

// Environments holds the Python environments that were made for scripts.
func (h Home) Environments() string { return h.Path("environments") }

// exists reports whether local mode has ever been started here.
func (h Home) exists() bool {
	_, err := os.Stat(h.Path(formatFile))
	return err == nil
}

// prepare makes the folder, private to its owner.
func (h Home) prepare() error {
	if err := h.makePrivate(); err != nil {
		return fmt.Errorf("cannot keep local state in %s: %w; set TRAINYARD_HOME to an empty folder of your own", h, err)
	}
	if marked, err := h.checkFormat(); marked || err != nil {
		return err
	}
	return os.WriteFile(h.Path(formatFile), fmt.Appendln(nil, Format), 0o600)
}

func (h Home) makePrivate() error {
	if err := os.MkdirAll(string(h), 0o700); err != nil {
		return err
	}
	info, err := os.Stat(string(h))
	if err != nil {
		return err
	}
	if stat, ok := info.Sys().(*syscall.Stat_t); ok && int(stat.Uid) != os.Geteuid() {
		return errors.New("it belongs to another user")
	}
	entries, err := os.ReadDir(string(h))
	if err != nil {
		return err
	}
	// The format file is the first that we write, so without it these are not ours.
	entries = slices.DeleteFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() == "lost+found" || entry.Name() == ".DS_Store" })
	if len(entries) > 0 && !h.exists() {
		return errors.New("it holds other files")
	}
	return os.Chmod(string(h), 0o700)
}
