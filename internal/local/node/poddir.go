package node

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/trainyard-ml/trainyard/internal/atomicfile"
	"github.com/trainyard-ml/trainyard/internal/local/node/shim"
	"github.com/trainyard-ml/trainyard/internal/local/rmtree"
)

const (
	podRecordVersion = 1
	podRecordFile    = "pod.json"
)

// podDir is the folder of one pod, named by its UID:
//
//	pod.json              the podRecord
//	devices.json          its GPUs and slices, while it may have processes
//	volumes/NAME          emptyDir and projected volumes
//	runs/CONTAINER/N      a shim.Run; the last two are kept
//	messages/CONTAINER/N  the run's termination message
//	observed/CONTAINER/N  what the hook writes in that run
type podDir string

// podRecord is what must be known about a pod even after its object is gone.
type podRecord struct {
	Version   int       `json:"version"`
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	Owner     types.UID `json:"owner,omitempty"`
	StartTime time.Time `json:"startTime"`
	Expired   bool      `json:"expired,omitempty"`
}

func podDirOf(root string, uid types.UID) podDir { return podDir(filepath.Join(root, string(uid))) }

// podDirs lists the pods' folders, and nothing else that may be under root.
func podDirs(root string) ([]podDir, error) {
	entries, err := os.ReadDir(root)
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	var dirs []podDir
	for _, entry := range entries {
		dir := podDirOf(root, types.UID(entry.Name()))
		if _, err := os.Stat(dir.path(podRecordFile)); err == nil && entry.IsDir() {
			dirs = append(dirs, dir)
		}
	}
	return dirs, err
}

func (d podDir) uid() types.UID { return types.UID(filepath.Base(string(d))) }

func (d podDir) path(parts ...string) string {
	return filepath.Join(string(d), filepath.Join(parts...))
}

func (d podDir) devices() string { return d.path("devices.json") }

func (d podDir) volumes() string { return d.path("volumes") }

func (d podDir) run(container string, number int32) shim.Run {
	return shim.Run(d.path("runs", container, strconv.Itoa(int(number))))
}

func (d podDir) message(container string, number int32) string {
	return d.path("messages", container, strconv.Itoa(int(number)))
}

func (d podDir) observed(container string, number int32) string {
	return d.path("observed", container, strconv.Itoa(int(number)))
}

// read returns an empty record for a damaged one: the pod's object restores it.
func (d podDir) read() podRecord {
	var record podRecord
	_ = atomicfile.ReadJSON(d.path(podRecordFile), &record)
	return record
}

func (d podDir) write(record podRecord) error {
	record.Version = podRecordVersion
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return err
	}
	return atomicfile.WriteJSONUnsynced(d.path(podRecordFile), record)
}

// runNumbers lists a container's runs, newest first.
func (d podDir) runNumbers(container string) []int32 {
	entries, _ := os.ReadDir(d.path("runs", container))
	var numbers []int32
	for _, entry := range entries {
		if number, err := strconv.ParseInt(entry.Name(), 10, 32); err == nil {
			numbers = append(numbers, int32(number))
		}
	}
	slices.Sort(numbers)
	slices.Reverse(numbers)
	return numbers
}

func (d podDir) runs() []shim.Run {
	containers, _ := os.ReadDir(d.path("runs"))
	var runs []shim.Run
	for _, container := range containers {
		for _, number := range d.runNumbers(container.Name()) {
			runs = append(runs, d.run(container.Name(), number))
		}
	}
	return runs
}

// prune removes a container's runs below a number.
func (d podDir) prune(container string, below int32) {
	for _, number := range d.runNumbers(container) {
		if number < below {
			_ = rmtree.Remove(string(d.run(container, number)))
			_ = rmtree.Remove(d.message(container, number))
			_ = rmtree.Remove(d.observed(container, number))
		}
	}
}

// remove takes the record last, so that a later node finishes an interrupted removal.
func (d podDir) remove() error {
	if err := errors.Join(rmtree.Remove(d.path("runs")), rmtree.Remove(d.volumes()), rmtree.Remove(d.path("observed"))); err != nil {
		return err
	}
	return rmtree.Remove(string(d))
}
