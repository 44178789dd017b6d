package watch

import (
	"os"
	"strconv"
	"strings"
	"time"
)

const (
	// ticksPerSecond is Linux's USER_HZ.
	ticksPerSecond = 100
	// longestSearchPause spaces the searches for a run's processes, each of which reads all of /proc.
	longestSearchPause = 10 * time.Second
)

// processes measures a run that has no control group of its own. Without /proc it finds nothing.
type processes struct {
	ticks      map[int]int64
	total      int64
	searchedAt time.Time
	pause      time.Duration
}

// measure returns the CPU seconds so far, and the sum of the resident memory.
func (p *processes) measure(search func() []int, now time.Time) (cpu float64, memory int64) {
	if now.Sub(p.searchedAt) >= p.pause {
		found := map[int]int64{}
		for _, pid := range search() {
			found[pid] = p.ticks[pid]
		}
		p.ticks, p.searchedAt, p.pause = found, now, min(p.pause+lookInterval, longestSearchPause)
	}
	for pid, before := range p.ticks {
		const user, system, resident = 11, 12, 21
		stat := readKernelFile("/proc", strconv.Itoa(pid), "stat")
		if fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:]); len(fields) > resident {
			p.ticks[pid] = parse(fields[user]) + parse(fields[system])
			p.total, memory = p.total+max(p.ticks[pid]-before, 0), memory+parse(fields[resident])*int64(os.Getpagesize())
		}
	}
	return float64(p.total) / ticksPerSecond, memory
}
