package watch

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/trainyard-ml/trainyard/internal/observe"
)

const (
	maxKernelFile = 1 << 20
	// noLimit is below the number that version 1 has for none, whatever the size of a page.
	noLimit = 1 << 62
	// unified stands for the one hierarchy of version 2.
	unified = ""
)

// ControlGroup holds the folder of each of a process's controllers.
type ControlGroup map[string]string

// GroupOf finds the control group of a process, which may be "self". With a mark, only
// groups whose paths have it count: an engine that may make none leaves a container in its own.
func GroupOf(process, mark string) ControlGroup {
	return parseGroup(readKernelFile("/proc", process, "cgroup"), readKernelFile("/proc/self/mountinfo"), mark)
}

func parseGroup(memberships, mounts, mark string) ControlGroup {
	group := ControlGroup{}
	for line := range strings.Lines(memberships) {
		parts := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(parts) < 3 || !strings.Contains(parts[2], mark) {
			continue
		}
		for controller := range strings.SplitSeq(parts[1], ",") {
			if folder := mountedAt(mounts, controller, parts[2]); folder != "" {
				group[controller] = folder
			}
		}
	}
	return group
}

// mountedAt finds where a group of a controller can be seen.
func mountedAt(mounts, controller, path string) string {
	for line := range strings.Lines(mounts) {
		before, after, _ := strings.Cut(line, " - ")
		place, kind := strings.Fields(before), strings.Fields(after)
		if len(place) < 5 || len(kind) < 3 {
			continue
		}
		serves := controller == unified && kind[0] == "cgroup2" || kind[0] == "cgroup" && slices.Contains(strings.Split(kind[2], ","), controller)
		if rest, err := filepath.Rel(place[3], path); serves && err == nil && filepath.IsLocal(rest) && !strings.Contains(path, "/..") {
			return filepath.Join(place[4], rest)
		}
	}
	return ""
}

func (g ControlGroup) cpu() *observe.CPU {
	if folder, old := g["cpu"]; old {
		stat := g.counters("cpu", "cpu.stat")
		if len(stat) == 0 {
			return nil
		}
		period := number(folder, "cpu.cfs_period_us")
		return &observe.CPU{
			Limit: cores(number(folder, "cpu.cfs_quota_us"), period), Period: float64(period) / 1e6, Periods: stat["nr_periods"], Throttled: stat["nr_throttled"],
			Seconds: float64(number(g["cpuacct"], "cpuacct.usage")) / 1e9, ThrottledSeconds: float64(g.heldBack("cpu", "throttled_time", stat)) / 1e9,
		}
	}
	stat := g.counters(unified, "cpu.stat")
	if len(stat) == 0 {
		return nil
	}
	quota, period, _ := strings.Cut(readKernelFile(g[unified], "cpu.max"), " ")
	return &observe.CPU{
		Limit: cores(parse(quota), parse(period)), Period: float64(parse(period)) / 1e6, Periods: stat["nr_periods"], Throttled: stat["nr_throttled"],
		Seconds: float64(stat["usage_usec"]) / 1e6, ThrottledSeconds: float64(g.heldBack(unified, "throttled_usec", stat)) / 1e6,
	}
}

// heldBack counts the limits of the groups above too, where the kernel can (since 6.6). A pod's group
// has the same limit as its only container, and chance decides which of the two is met first.
func (g ControlGroup) heldBack(controller, counter string, stat map[string]int64) int64 {
	return max(stat[counter], g.counters(controller, "cpu.stat.local")[counter])
}

func cores(quota, period int64) float64 {
	if quota <= 0 || period <= 0 {
		return 0
	}
	return float64(quota) / float64(period)
}

// memory gives the present working set as the peak. The kernel's own peak counts the cache of
// files, and so reaches the limit in any job that reads much.
func (g ControlGroup) memory() *observe.Memory {
	controller, used, limit, events, cache := unified, "memory.current", "memory.max", "memory.events", "inactive_file"
	if _, old := g["memory"]; old {
		controller, used, limit, events, cache = "memory", "memory.usage_in_bytes", "memory.limit_in_bytes", "memory.oom_control", "total_inactive_file"
	}
	memory := observe.Memory{Peak: number(g[controller], used), Limit: number(g[controller], limit), Kills: g.counters(controller, events)["oom_kill"]}
	if memory.Peak == 0 {
		return nil
	}
	if memory.Limit >= noLimit {
		memory.Limit = 0
	}
	memory.Peak = max(memory.Peak-g.counters(controller, "memory.stat")[cache], 0)
	return &memory
}

// counters reads a file whose lines each have a name and a number.
func (g ControlGroup) counters(controller, name string) map[string]int64 {
	counters := map[string]int64{}
	for line := range strings.Lines(readKernelFile(g[controller], name)) {
		name, value, _ := strings.Cut(line, " ")
		counters[name] = parse(value)
	}
	return counters
}

func number(folder, name string) int64 { return parse(readKernelFile(folder, name)) }

// parse gives 0 for what is no number, such as "max".
func parse(text string) int64 {
	value, _ := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	return value
}

// readKernelFile returns nothing for a file that cannot be read, or whose folder is not known.
func readKernelFile(parts ...string) string {
	if parts[0] == "" {
		return ""
	}
	file, err := os.Open(filepath.Join(parts...))
	if err != nil {
		return ""
	}
	defer file.Close()
	data, _ := io.ReadAll(io.LimitReader(file, maxKernelFile))
	return string(data)
}
