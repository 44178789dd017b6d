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
	"slices"
	"time"

	"github.com/trainyard-ml/trainyard/bench/internal/rig"
)

type bench struct {
	rig.Machine
	Host, Token string
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: go run ./bench/dashboard bin/trainyard")
	}
	b := &bench{Machine: rig.NewMachine(os.Args[1])}
	defer b.Close()
	rig.Check(json.Unmarshal([]byte(b.Shell(`"$T" ui -o json`)), b))
	b.longLog()
	b.manyRuns()
}

// ask reads a route of the dashboard's into answer.
func (b *bench) ask(route string, answer any) {
	request := rig.Must(http.NewRequest(http.MethodGet, b.Host+"/ui/api"+route, nil))
	request.Header.Set("Authorization", "Bearer "+b.Token)
	response, err := http.DefaultClient.Do(request)
	rig.Check(err)
	defer response.Body.Close()
	body := rig.Must(io.ReadAll(response.Body))
	if response.StatusCode != http.StatusOK {
		log.Panicf("%s: %s", route, body)
	}
	rig.Check(json.Unmarshal(body, answer))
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

func compare(what string, times []float64, floorName string, floor []float64) {
	fmt.Printf("%-30s %7.1f ms (slowest %7.1f)   %6.3f× %s (%.1f ms)\n", what, rig.Median(times), slices.Max(times), rig.Median(times)/rig.Median(floor), floorName, rig.Median(floor))
}
