// Command restart times a local job of four ranks from the kill of one until all
// run again. The floor is starting those four programs by hand.
//
// Usage: go run ./bench/restart bin/trainyard
package main

import (
	"bufio"
	"fmt"
	"log"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/trainyard-ml/trainyard/bench/internal/rig"
)

const (
	ranks, rounds = 4, 7
	// A rank has restarted once its script runs. What that imports is its own affair.
	script = "import os, time\nprint('up', os.environ.get('TRAINYARD_ATTEMPT', 0), os.getpid(), flush=True)\ntime.sleep(600)\n"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: go run ./bench/restart bin/trainyard")
	}
	machine := rig.NewMachine(os.Args[1])
	defer machine.Close()
	project := machine.Project(map[string]string{"train.py": script})
	command := func(name string, args ...string) *exec.Cmd { return machine.CommandIn(project, name, args...) }

	var floors, restarts []time.Duration
	for range rounds {
		run := command(machine.Program, "run", "train.py", "--workers", strconv.Itoa(ranks), "--retries", "1")
		output := start(run)
		victim := awaitRanks(output, "0", ranks)
		began := time.Now()
		rig.Check(syscall.Kill(victim, syscall.SIGKILL))
		awaitRanks(output, "1", ranks)
		restarts = append(restarts, time.Since(began))
		rig.Check(run.Process.Signal(os.Interrupt))
		_ = run.Wait()
		floors = append(floors, byHand(func() *exec.Cmd { return command("python3", "train.py") }))
	}
	median, floor := rig.Median(restarts).Seconds(), rig.Median(floors).Seconds()
	fmt.Printf("from a kill until %d ranks run again: %.2f s (%.2f to %.2f), %.0f× the %.2f s of starting them by hand\n",
		ranks, median, slices.Min(restarts).Seconds(), slices.Max(restarts).Seconds(), median/floor, floor)
}

func byHand(rank func() *exec.Cmd) time.Duration {
	began := time.Now()
	var outputs []*bufio.Scanner
	for range ranks {
		cmd := rank()
		outputs = append(outputs, start(cmd))
		defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }()
	}
	for _, output := range outputs {
		awaitRanks(output, "0", 1)
	}
	return time.Since(began)
}

func start(cmd *exec.Cmd) *bufio.Scanner {
	output, err := cmd.StdoutPipe()
	rig.Check(err)
	rig.Check(cmd.Start())
	return bufio.NewScanner(output)
}

// awaitRanks returns the process id of the last of so many ranks to come up in an attempt.
func awaitRanks(output *bufio.Scanner, attempt string, count int) int {
	for output.Scan() {
		if _, pid, found := strings.Cut(output.Text(), "up "+attempt+" "); found {
			if count--; count == 0 {
				number, err := strconv.Atoi(pid)
				rig.Check(err)
				return number
			}
		}
	}
	panic("the ranks did not come up")
}
