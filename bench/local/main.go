// Command local measures what local mode costs: to start, while it is idle, and for a command that only lists.
//
//	go run ./bench/local bin/trainyard
package main

import (
	"fmt"
	"log"
	"os"
	"time"

	"github.com/trainyard-ml/trainyard/bench/internal/rig"
)

const (
	jobs, rounds = 20, 21
	// The span holds each of the background process's periodic tasks at least once.
	rest, idleSpan = 30 * time.Second, 2 * time.Minute
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: go run ./bench/local bin/trainyard")
	}
	machine := rig.NewMachine(os.Args[1])
	defer machine.Close()
	seconds := func(args ...string) float64 { return rig.Time(func() { machine.Run(args...) }).Seconds() }
	first := seconds("up")
	again := rig.Repeat(3, func() float64 { machine.Run("down"); return seconds("up") })
	fmt.Printf("up: %.2f s in a new home, and %.2f s again\n", first, again)

	machine.Shell("mkdir project")
	trivial := rig.Repeat(jobs, func() time.Duration { return rig.Time(func() { machine.Shell(`cd project; "$T" run -- true`) }) })
	fmt.Printf("run of a command that does nothing: %d ms\n", trivial.Milliseconds())

	time.Sleep(rest)
	daemon := machine.Daemon()
	before := daemon.CPU()
	memory := rig.Repeat(int(idleSpan/time.Second), func() float64 { time.Sleep(time.Second); return daemon.ResidentMB() })
	fmt.Printf("idle with %d finished jobs: %.1f%% of a core, %.0f MB\n", jobs, 100*(daemon.CPU()-before).Seconds()/idleSpan.Seconds(), memory)

	list, floor := rig.Repeat(rounds, func() float64 { return seconds("ls") }), rig.Repeat(rounds, func() float64 { return seconds("--version") })
	fmt.Printf("ls: %.0f ms, %.2fx the %.0f ms of --version\n", 1000*list, list/floor, 1000*floor)
}
