// Command metrics measures, on this machine, what a job that prints 100,000 lines a second costs itself and others, and how long its million points take to plot.
//
//	go run ./bench/metrics bin/trainyard
package main

import (
	_ "embed"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/trainyard-ml/trainyard/bench/internal/rig"
)

//go:embed chatter.py
var chatter []byte

const points, rate, rounds = "1000000", "100000", 5

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: go run ./bench/metrics bin/trainyard")
	}
	machine := rig.NewMachine(os.Args[1])
	defer machine.Close()
	shell := machine.Shell
	timed := func(script string) float64 {
		return rig.Repeat(rounds, func() time.Duration { return rig.Time(func() { shell(script) }) }).Seconds()
	}
	own := func(script string) float64 {
		_, text, _ := strings.Cut(shell(script), "seconds=")
		return rig.Must(strconv.ParseFloat(strings.TrimSpace(text), 64))
	}
	compare := func(what string, seconds float64, floorName string, floor float64) {
		fmt.Printf("%-32s %6.2f s   %5.2f× %s (%.2f s)\n", what, seconds, seconds/floor, floorName, floor)
	}
	shell(`mkdir project; "$T" up`)
	rig.Check(os.WriteFile(filepath.Join(machine.Dir, "project", "chatter.py"), chatter, 0o600))

	const small, loud = `cd project; "$T" run -- true`, `cd project; "$T" run -d chatter.py --name `
	alone, direct := timed(small), own(`python3 project/chatter.py `+points+` `+rate+` > log; tail -1 log`)
	shell(loud + `loud -- ` + points + ` ` + rate + `; "$T" wait loud --for Running`)
	beside := timed(small)
	compare("printing a million lines", own(`"$T" wait loud; "$T" logs loud --tail 1`), "printing to a file", direct)
	compare("another job, meanwhile", beside, "that job alone", alone)

	if shown := strings.Join(strings.Fields(shell(`"$T" metrics loud -m loss`)), " "); !strings.Contains(shown, " 9 "+points) {
		log.Panicf("points or the spike are missing:\n%s", shown)
	}
	floor := timed(`awk -F= '$3 > most { most = $3 } END { print most }' log`)
	for _, format := range []string{"text", "png", "svg", "csv", "json"} {
		compare("metrics -o "+format, timed(`"$T" metrics loud -m loss -o `+format+` > /dev/null`), "awk finding their maximum", floor)
	}
}
