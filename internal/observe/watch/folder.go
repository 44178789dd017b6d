package watch

import (
	"cmp"
	"encoding/json"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/trainyard-ml/trainyard/internal/observe"
)

const (
	// maxFiles is how many of the folder's entries are looked at, and maxFileSize the most that is read of one.
	maxFiles    = 1024
	maxFileSize = 32 << 10
)

// folder is where the hook writes. So may anything else in the container.
type folder struct {
	path  string
	since time.Time
	files map[string]file
}

type file struct {
	info fs.FileInfo
	// process is nil if the file holds none.
	process *observe.Process
}

// read returns the processes that matter most, in that order.
func (f *folder) read() []observe.Process {
	files := map[string]file{}
	for _, name := range f.names() {
		info, err := os.Lstat(filepath.Join(f.path, name))
		if err != nil || !strings.HasSuffix(name, ".json") || info.ModTime().Before(f.since) {
			continue
		}
		known, seen := f.files[name]
		if !seen || !os.SameFile(known.info, info) || !known.info.ModTime().Equal(info.ModTime()) || known.info.Size() != info.Size() {
			known = file{info, readProcess(filepath.Join(f.path, name))}
		}
		files[name] = known
	}
	f.files = files
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(files)), func(name string) bool { return files[name].process == nil })
	slices.SortStableFunc(names, func(a, b string) int { return compareWorth(files[a].process, files[b].process) })
	var processes []observe.Process
	for i, name := range names {
		if process := files[name].process; i < observe.MaxProcesses {
			processes = append(processes, *process)
		} else if process.Ended || i >= maxFiles/2 { // or a loop of short programs would crowd out one that trains later
			_ = os.Remove(filepath.Join(f.path, name))
		}
	}
	return processes
}

func (f *folder) names() []string {
	dir, err := os.OpenFile(f.path, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return nil
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(maxFiles)
	return names
}

func readProcess(path string) *observe.Process {
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	// The flags and the second look are for a file that has been swapped since.
	content, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer content.Close()
	if info, err := content.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	var process observe.Process
	if json.NewDecoder(io.LimitReader(content, maxFileSize)).Decode(&process) != nil || process.PID <= 0 {
		return nil
	}
	return &process
}

// compareWorth puts first those that train, then those in a group, the living, and the latest.
func compareWorth(a, b *observe.Process) int {
	worth := func(process *observe.Process) (sum int) {
		for _, has := range []bool{trains(*process), process.Group != nil, !process.Ended, len(process.Versions) > 0} {
			if sum *= 2; has {
				sum++
			}
		}
		return sum
	}
	return cmp.Or(cmp.Compare(worth(b), worth(a)), cmp.Compare(b.Started, a.Started))
}
