package shim

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// mounter builds a process's view of the file system in its own namespace.
type mounter struct {
	// shadows is where the stand-ins for host folders are kept.
	shadows string
	// shadowed holds the folders that have a stand-in.
	shadowed map[string]bool
	// writable lists the trees in which a mount point may simply be created.
	writable []string
}

func enterMounts(shadows string, process *Process) error {
	if err := os.MkdirAll(shadows, 0o700); err != nil {
		return err
	}
	shadows, err := pin(shadows)
	if err != nil {
		return err
	}
	m := &mounter{shadows: shadows, shadowed: map[string]bool{}}
	for _, folder := range process.Writable {
		if folder, err := filepath.EvalSymlinks(folder); err == nil && folder != "/" {
			m.writable = append(m.writable, folder)
		}
	}
	mounts := slices.Clone(process.Mounts)
	slices.SortStableFunc(mounts, func(a, b Mount) int { return cmp.Compare(len(a.Target), len(b.Target)) })
	for index := range mounts {
		if mounts[index].Source, err = pin(mounts[index].Source); err != nil {
			return err
		}
	}
	for _, mount := range mounts {
		if err := m.mount(mount); err != nil {
			return fmt.Errorf("cannot mount a volume at %s: %w", mount.Target, err)
		}
	}
	// Last, because nested mount points had to be created in these.
	for _, mount := range mounts {
		if !mount.ReadOnly {
			continue
		}
		if err := makeReadOnly(mount.Target); err != nil {
			return fmt.Errorf("cannot make %s read-only: %w", mount.Target, err)
		}
	}
	return dropCapabilities()
}

// pin returns a name for path that later mounts cannot cover. It lasts until exec.
func pin(path string) (string, error) {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return "", &os.PathError{Op: "open", Path: path, Err: err}
	}
	return "/proc/self/fd/" + strconv.Itoa(fd), nil
}

func (m *mounter) mount(mount Mount) error {
	source, err := os.Stat(mount.Source)
	if err != nil {
		return err
	}
	if target, err := os.Stat(mount.Target); err != nil {
		if err := m.makeMountPoint(mount.Target, source.IsDir()); err != nil {
			return err
		}
	} else if target.IsDir() != source.IsDir() {
		return errors.New("one of the two is a file and the other a folder: choose another mountPath")
	}
	target, err := filepath.EvalSymlinks(mount.Target)
	if err != nil {
		return err
	}
	m.writable = append(m.writable, target)
	return bind(mount.Source, target)
}

func (m *mounter) makeMountPoint(target string, isDir bool) error {
	missing := target // the topmost part that does not exist
	for !exists(filepath.Dir(missing)) {
		missing = filepath.Dir(missing)
	}
	ancestor, err := filepath.EvalSymlinks(filepath.Dir(missing))
	if err != nil {
		return err
	}
	inWritable := slices.ContainsFunc(m.writable, func(tree string) bool { return strings.HasPrefix(ancestor+"/", tree+"/") })
	if !inWritable && !m.shadowed[ancestor] {
		if err := m.shadow(ancestor); err != nil {
			return fmt.Errorf("making a private copy of %s: %w", ancestor, err)
		}
	}
	m.writable = append(m.writable, filepath.Join(ancestor, filepath.Base(missing)))
	if err := os.MkdirAll(filepath.Dir(target), 0o755); err != nil {
		return err
	}
	return makeEmpty(target, isDir)
}

// shadow covers folder with a stand-in that shows the same entries, and in which
// new ones can be made without touching the host. Probes and hooks build the same
// stand-ins again, so every step tolerates having been done before.
func (m *mounter) shadow(folder string) error {
	standIn := m.shadows + "/" + strconv.Itoa(len(m.shadowed))
	m.shadowed[folder] = true
	entries, err := os.ReadDir(folder)
	if err != nil && !errors.Is(err, os.ErrPermission) {
		return err
	}
	// While unbindable, the stand-in is left out of the entry that contains it.
	if err := errors.Join(makeEmpty(standIn, true), bind(standIn, standIn), unix.Mount("", standIn, "", unix.MS_UNBINDABLE, "")); err != nil {
		return err
	}
	for _, entry := range entries {
		original, replica := filepath.Join(folder, entry.Name()), filepath.Join(standIn, entry.Name())
		if link, err := os.Readlink(original); err == nil {
			if err := os.Symlink(link, replica); err != nil && !errors.Is(err, os.ErrExist) {
				return err
			}
		} else if err := makeEmpty(replica, entry.IsDir()); err != nil {
			return err
		} else if err := bind(original, replica); err != nil && exists(original) {
			return fmt.Errorf("%s: %w", original, err)
		}
	}
	if err := unix.Mount("", standIn, "", unix.MS_PRIVATE, ""); err != nil {
		return err
	}
	if folder == "/" {
		return errors.Join(unix.Chroot(standIn), unix.Chdir("/"))
	}
	return unix.Mount(standIn, folder, "", unix.MS_MOVE, "")
}

func bind(source, target string) error {
	return unix.Mount(source, target, "", unix.MS_BIND|unix.MS_REC, "")
}

func makeReadOnly(target string) error {
	var stat unix.Statfs_t
	if err := unix.Statfs(target, &stat); err != nil {
		return err
	}
	// A user namespace may not clear these. statfs and mount give them the same bits.
	kept := uintptr(stat.Flags) & (unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC)
	return unix.Mount("", target, "", unix.MS_REMOUNT|unix.MS_BIND|unix.MS_RDONLY|kept, "")
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func makeEmpty(path string, isDir bool) error {
	if isDir {
		return os.MkdirAll(path, 0o755)
	}
	file, err := os.OpenFile(path, os.O_RDONLY|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	return file.Close()
}
