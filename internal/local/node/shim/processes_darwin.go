package shim

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

const stateZombie = 5

// holdDescendants does nothing: macOS has no subreapers, so the mark must do.
func holdDescendants(*syscall.SysProcAttr) error { return nil }

func listProcesses(isMarked func(environment []byte) bool) []processEntry {
	processes, _ := unix.SysctlKinfoProcSlice("kern.proc.uid", os.Getuid())
	var table []processEntry
	for index := range processes {
		process := &processes[index]
		pid := int(process.Proc.P_pid)
		session, err := unix.Getsid(pid)
		if err != nil || process.Proc.P_stat == stateZombie {
			continue
		}
		argumentsAndEnvironment, _ := unix.SysctlRaw("kern.procargs2", pid)
		table = append(table, processEntry{pid: pid, parent: int(process.Eproc.Ppid), session: session, marked: isMarked(argumentsAndEnvironment)})
	}
	return table
}
