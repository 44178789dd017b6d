// Command dashboard measures, on this machine, how the dashboard's server opens a log of 1 GB and lists 5,000 runs.
//
//	go run ./bench/dashboard bin/trainyard
package main

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

type bench struct {
	trainyard, dir string
	Host, Token    string
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: go run ./bench/dashboard bin/trainyard")
	}
	b := &bench{trainyard: must(filepath.Abs(os.Args[1])), dir: must(os.MkdirTemp("", "bench"))}
	defer func() { _ = os.RemoveAll(b.dir) }()
	defer b.shell(`"$T" down`)
	check(json.Unmarshal([]byte(b.shell(`"$T" ui -o json`)), b))
	b.longLog()
	b.manyRuns()
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func (b *bench) shell(script string) string {
	var said strings.Builder
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Stderr, cmd.Env = b.dir, &said, append(os.Environ(), "T="+b.trainyard, "TRAINYARD_HOME="+filepath.Join(b.dir, "home"), "TRAINYARD_CONTEXT=")
	output, err := cmd.Output()
	if err != nil {
		log.Panicf("%s: %v\n%.2000s", script, err, &said)
	}
	return string(output)
}

// ask reads a route of the dashboard's into answer.
func (b *bench) ask(route string, answer any) {
	request := must(http.NewRequest(http.MethodGet, b.Host+"/ui/api"+route, nil))
	request.Header.Set("Authorization", "Bearer "+b.Token)
	response, err := http.DefaultClient.Do(request)
	check(err)
	defer response.Body.Close()
	body := must(io.ReadAll(response.Body))
	if response.StatusCode != http.StatusOK {
		log.Panicf("%s: %s", route, body)
	}
	check(json.Unmarshal(body, answer))
}

// daemon is the background process's ID.
func (b *bench) daemon() int {
	var daemon struct{ PID int }
	check(json.Unmarshal(must(os.ReadFile(filepath.Join(b.dir, "home", "daemon.json"))), &daemon))
	return daemon.PID
}

// resident is the background process's memory in MiB.
func (b *bench) resident() int {
	return must(strconv.Atoi(strings.TrimSpace(b.shell(fmt.Sprint("ps -o rss= -p ", b.daemon()))))) >> 10
}

// timed returns the times of some rounds in milliseconds, in order.
func timed(rounds int, work func()) (times []float64) {
	for range rounds {
		began := time.Now()
		work()
		times = append(times, time.Since(began).Seconds()*1000)
	}
	return slices.Sorted(slices.Values(times))
}

func median(times []float64) float64 { return times[len(times)/2] }

func compare(what string, times []float64, floorName string, floor []float64) {
	fmt.Printf("%-30s %7.1f ms (slowest %7.1f)   %6.3f× %s (%.1f ms)\n", what, median(times), slices.Max(times), median(times)/median(floor), floorName, median(floor))
}
