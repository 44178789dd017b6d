package shim

import (
	"bytes"
	"os"
	"syscall"
	"time"
)

const (
	// markVariable holds a random value for each run. Descendants inherit it, so
	// they can be found when parentage is lost: on macOS, or without a supervisor.
	markVariable = "TRAINYARD_RUN_ID"

	killTimeout = 10 * time.Second
)

// processEntry describes one live process.
type processEntry struct {
	pid, parent, session int
	marked               bool
}

// survivors lists the processes of a run: those with its mark, those in a session
// with one of them, and the descendants of these and of supervisor, if not 0.
func survivors(mark string, supervisor int) []int {
	if mark == "" {
		return nil
	}
	needle := []byte(markVariable + "=" + mark + "\x00")
	table := listProcesses(func(environment []byte) bool { return bytes.Contains(environment, needle) })
	return related(table, supervisor, os.Getpid())
}

func related(table []processEntry, supervisor, self int) []int {
	var found []int
	members, sessions := map[int]bool{}, map[int]bool{}
	if supervisor != 0 {
		members[supervisor] = true
	}
	for grew := true; grew; {
		grew = false
		for _, entry := range table {
			if entry.pid == self || members[entry.pid] {
				continue
			}
			if entry.marked || members[entry.parent] || sessions[entry.session] {
				members[entry.pid], grew = true, true
				sessions[entry.session] = entry.session > 1
				found = append(found, entry.pid)
			}
		}
	}
	return found
}

// killSurvivors goes on until none is left that it may signal, as they may be forking.
func killSurvivors(mark string, supervisor int) {
	for deadline := time.Now().Add(killTimeout); time.Now().Before(deadline); time.Sleep(groupPoll) {
		signalled := false
		for _, pid := range survivors(mark, supervisor) {
			signalled = syscall.Kill(pid, syscall.SIGKILL) == nil || signalled
		}
		if !signalled {
			return
		}
	}
}

// Members lists the live processes of a run.
func (p *Process) Members() []int { return survivors(p.Mark, 0) }
