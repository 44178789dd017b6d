//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// process is one of this machine's, where those of the test cluster's pods show too. One that has ended has no args.
type process struct {
	pid  int
	args []string
	env  map[string]string
}

func (p process) read(file string) string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", p.pid, file)) // it may end at any time
	return string(text)
}

func processOf(pid int) process {
	p := process{pid: pid, env: map[string]string{}}
	p.args = strings.FieldsFunc(p.read("cmdline"), func(r rune) bool { return r == 0 })
	for entry := range strings.SplitSeq(p.read("environ"), "\x00") {
		name, value, _ := strings.Cut(entry, "=")
		p.env[name] = value
	}
	return p
}

func processesWhere(wanted func(process) bool) (found []process) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if p := processOf(pid); len(p.args) > 0 && wanted(p) {
				found = append(found, p)
			}
		}
	}
	return found
}

func (p process) parent() process {
	_, rest, _ := strings.Cut(p.read("status"), "\nPPid:\t")
	number, _, _ := strings.Cut(rest, "\n")
	pid, _ := strconv.Atoi(number)
	return processOf(pid)
}

func (p process) isRank() bool {
	return len(p.args) > 1 && filepath.Base(p.args[0]) == "sh" && filepath.Base(p.args[1]) == "work.sh"
}

// ownProcesses returns those of this run's pods, and their supervisors.
func (c *chaosRun) ownProcesses() []process {
	return processesWhere(func(p process) bool { return p.env["CHAOS_DIR"] == c.shared || c.isSupervisor(p) })
}

func (c *chaosRun) isSupervisor(p process) bool {
	return !c.isCluster && slices.ContainsFunc(p.args, func(arg string) bool { return strings.HasPrefix(arg, filepath.Join(c.home, "pods")+"/") })
}
