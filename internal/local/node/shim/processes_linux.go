package shim

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// holdDescendants makes orphans this process's children, and the command about
// to be started die with this process.
func holdDescendants(attributes *syscall.SysProcAttr) error {
	attributes.Pdeathsig = syscall.SIGKILL
	return os.NewSyscallError("prctl", unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))
}

func listProcesses(isMarked func(environment []byte) bool) []processEntry {
	folders, _ := os.ReadDir("/proc")
	var table []processEntry
	for _, folder := range folders {
		pid, err := strconv.Atoi(folder.Name())
		if err != nil {
			continue
		}
		stat, err := os.ReadFile("/proc/" + folder.Name() + "/stat")
		if err != nil {
			continue
		}
		entry := processEntry{pid: pid}
		var state string
		var group int
		afterName := string(stat[bytes.LastIndexByte(stat, ')')+1:])
		if _, err := fmt.Sscan(afterName, &state, &entry.parent, &group, &entry.session); err != nil || entry.session == 0 {
			continue // No run is in session 0, where the kernel's threads are.
		}
		if state == "Z" {
			// A process whose first thread has exited also shows as a zombie.
			if threads, _ := os.ReadDir("/proc/" + folder.Name() + "/task"); len(threads) <= 1 {
				continue
			}
		}
		environment, _ := os.ReadFile("/proc/" + folder.Name() + "/environ")
		entry.marked = isMarked(environment)
		table = append(table, entry)
	}
	return table
}
