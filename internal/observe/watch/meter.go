package watch

import (
	"context"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/trainyard-ml/trainyard/internal/gpu/smi"
	"github.com/trainyard-ml/trainyard/internal/observe"
)

const (
	// A GPU is read often at first, and then seldom, as each reading starts nvidia-smi.
	firstGPUPause = 3 * time.Second
	lastGPUPause  = 20 * time.Second
	maxReadings   = 30
	maxGPUs       = 64
)

// Meter says what can be measured of a run. Any part may be left out.
type Meter struct {
	// Container finds the container's control group, and its /dev/shm. It is asked once, in the background.
	Container func() (group ControlGroup, sharedMemory string)
	// Processes lists those of a run that has no container.
	Processes func() []int
	// SMI is the path of nvidia-smi. Devices, if any, are the UUIDs that count of those it shows.
	SMI     string
	Devices []string
}

// OwnMeter measures the container that this program is in.
func OwnMeter() Meter {
	own := Meter{Container: func() (ControlGroup, string) { return GroupOf("self", ""), "/dev/shm" }, SMI: smi.Find()}
	// A privileged container is shown all of its node's.
	if list := os.Getenv("NVIDIA_VISIBLE_DEVICES"); strings.HasPrefix(list, "GPU-") || strings.HasPrefix(list, "MIG-") {
		own.Devices = strings.Split(list, ",")
	}
	return own
}

// meter keeps peaks, and the last figures of a container that has gone.
type meter struct {
	Meter
	mutex        sync.Mutex
	group        ControlGroup
	sharedMemory string
	usage        observe.Usage
	processes    processes
	history      history
	// gpus is the last reading of each of the usage's.
	gpus []observe.GPUSample
}

// follow does what is slow: it finds the container, and then reads the GPUs until ctx ends.
func (m *meter) follow(ctx context.Context) {
	if m.Container != nil {
		group, sharedMemory := m.Container()
		m.mutex.Lock()
		m.group, m.sharedMemory = group, sharedMemory
		m.mutex.Unlock()
	}
	for wait := firstGPUPause; m.SMI != "" && ctx.Err() == nil; wait = min(wait+time.Second, lastGPUPause) {
		cards, _ := smi.Inspect(ctx, m.SMI) // one broken GPU leaves the others listed
		m.noteGPUs(cards, time.Now())
		select {
		case <-ctx.Done():
		case <-time.After(wait):
		}
	}
}

func (m *meter) measure(age time.Duration) observe.Usage {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if cpu := m.group.cpu(); cpu != nil {
		m.usage.CPU = cpu
	}
	memory, cpuSeconds, used := m.group.memory(), 0.0, int64(0)
	if m.Processes != nil {
		cpuSeconds, used = m.processes.measure(m.Processes, time.Now())
	} else if memory != nil && m.usage.CPU != nil {
		cpuSeconds, used = m.usage.CPU.Seconds, memory.Peak
	}
	m.history.note(age.Seconds(), cpuSeconds, used, m.gpus)
	m.usage.Memory, m.usage.History = withPeak(m.usage.Memory, memory), m.history.samples
	m.usage.SharedMemory = withPeak(m.usage.SharedMemory, fullness(m.sharedMemory))
	return m.usage
}

func withPeak(before, now *observe.Memory) *observe.Memory {
	if now == nil {
		return before
	}
	if before != nil {
		now.Peak = max(now.Peak, before.Peak)
	}
	return now
}

func fullness(folder string) *observe.Memory {
	var space syscall.Statfs_t
	if syscall.Statfs(folder, &space) != nil {
		return nil
	}
	block := uint64(space.Bsize)
	return &observe.Memory{Limit: int64(space.Blocks * block), Peak: int64((space.Blocks - space.Bfree) * block)}
}

// noteGPUs changes nothing in place, as reports share what it has made.
func (m *meter) noteGPUs(cards []smi.GPU, now time.Time) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	gpus, readings := slices.Clone(m.usage.GPUs), slices.Clone(m.gpus)
	note := func(device observe.GPU, usage smi.Usage) {
		i := slices.IndexFunc(gpus, func(known observe.GPU) bool { return known.UUID == device.UUID })
		if len(m.Devices) > 0 && !slices.Contains(m.Devices, device.UUID) || i < 0 && len(gpus) == maxGPUs {
			return
		}
		if i < 0 {
			i, gpus, readings = len(gpus), append(gpus, device), append(readings, observe.GPUSample{Percent: -1})
		}
		gpu := &gpus[i]
		if usage.MemoryUsed != nil && usage.MemoryTotal != nil {
			gpu.Memory = observe.Memory{Limit: *usage.MemoryTotal, Peak: max(gpu.Memory.Peak, *usage.MemoryUsed)}
			readings[i].Memory = *usage.MemoryUsed
		}
		if usage.Utilisation != nil {
			gpu.Busy = slices.Concat(gpu.Busy[max(len(gpu.Busy)+1-maxReadings, 0):], []observe.Reading{{At: now, Percent: int(*usage.Utilisation)}})
			readings[i].Percent = float64(*usage.Utilisation)
		}
	}
	for _, card := range cards {
		if !card.MIG {
			note(observe.GPU{UUID: card.UUID, Name: card.Model}, card.Usage)
		}
		for _, slice := range card.Slices {
			note(observe.GPU{UUID: slice.UUID, Name: card.Model + " MIG " + slice.Profile, Slice: true}, slice.Usage)
		}
	}
	m.usage.GPUs, m.gpus = gpus, readings
}
