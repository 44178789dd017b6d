package daemon

import (
	"context"
	"errors"
	"runtime"
	"time"

	"github.com/prometheus/procfs"
	corev1 "k8s.io/api/core/v1"

	"github.com/trainyard-ml/trainyard/internal/amount"
	"github.com/trainyard-ml/trainyard/internal/local/home"
)

// usageSpan is how long the CPUs are watched for.
const usageSpan = 250 * time.Millisecond

var errUnmeasured = errors.New("it is read from /proc, which this system lacks")

// machineUsage measures what all of this machine's processes use.
func machineUsage(context.Context) (map[string]amount.Set, error) {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return nil, errUnmeasured
	}
	before, beforeErr := proc.Stat()
	time.Sleep(usageSpan)
	after, afterErr := proc.Stat()
	memory, memoryErr := proc.Meminfo()
	if errors.Join(beforeErr, afterErr, memoryErr) != nil || memory.MemTotalBytes == nil || memory.MemAvailableBytes == nil {
		return nil, errUnmeasured
	}
	busy := func(cpu procfs.CPUStat) float64 { return cpu.User + cpu.Nice + cpu.System + cpu.IRQ + cpu.SoftIRQ }
	cores := min((busy(after.CPUTotal)-busy(before.CPUTotal))/usageSpan.Seconds(), float64(runtime.NumCPU()))
	return map[string]amount.Set{home.NodeName: {
		{Name: corev1.ResourceCPU, Value: int64(10*cores+0.5) * 100},
		{Name: corev1.ResourceMemory, Value: int64(*memory.MemTotalBytes - *memory.MemAvailableBytes)},
	}}, nil
}
