// Command observe measures what the Python hook costs, against the same work without it.
// It needs PyTorch, TensorFlow and tf-keras in the python3 on PATH:
//
//	go run ./bench/observe
//
// Two runs, and even two processes that take turns, differ by more than the hook costs. So one
// process takes steps in pairs, with the hook's wrappers and without, and what the hook costs
// outside steps is measured by itself. Steps are timed in CPU time, which other programs disturb least.
package main

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"time"

	"github.com/trainyard-ml/trainyard/bench/internal/rig"
	"github.com/trainyard-ml/trainyard/internal/observe"
	"github.com/trainyard-ml/trainyard/internal/observe/hook"
)

var (
	//go:embed steps.py
	stepsScript string
	//go:embed idle.py
	idleScript string

	seconds = flag.Float64("seconds", 60, "how long each model trains")
	// ownImport is a line of -X importtime, with the microseconds that one of the hook's modules took.
	ownImport = regexp.MustCompile(`(?m)^import time: +(\d+) \|.*\| +trainyard_observe`)
)

type bench struct{ hook, reports string }

func main() {
	flag.Parse()
	dir, err := os.MkdirTemp("", "bench")
	rig.Check(err)
	defer func() { _ = os.RemoveAll(dir) }()
	b := bench{filepath.Join(dir, "hook"), filepath.Join(dir, "reports")}
	rig.Check(os.Mkdir(b.reports, 0o700))
	rig.Check(hook.Install(b.hook))

	// A hook in a read-only folder is compiled by every Python.
	b.startUp("compiled each time", "-B")
	b.startUp("compiled once")
	var share float64
	lastLine(b.python(true, "-c", idleScript), &share)
	fmt.Printf("the hook's thread: %.3f%% of a core\n", 100*share)
	for _, framework := range []string{"pytorch", "tensorflow"} {
		for _, width := range []string{"128", "2048"} {
			b.steps(framework, width)
		}
	}
}

func (b bench) python(observed bool, args ...string) *exec.Cmd {
	cmd := exec.Command("python3", args...)
	cmd.Env = append(os.Environ(), "PYTHONPATH=", "PYTHONDONTWRITEBYTECODE=", "TF_CPP_MIN_LOG_LEVEL=3",
		"OMP_NUM_THREADS=1", "TF_NUM_INTRAOP_THREADS=1", "TF_NUM_INTEROP_THREADS=1")
	if observed {
		cmd.Env = append(cmd.Env, "PYTHONPATH="+b.hook, observe.FolderVariable+"="+b.reports, observe.SwitchVariable+"=1")
	}
	return cmd
}

func (b bench) startUp(name string, flags ...string) {
	var plain, added []float64
	for round := range 100 {
		took := map[bool]float64{}
		for _, observed := range []bool{round%2 == 0, round%2 != 0} {
			began := time.Now()
			rig.Check(b.python(observed, append(flags, "-c", "pass")...).Run())
			took[observed] = 1e3 * time.Since(began).Seconds()
		}
		plain, added = append(plain, took[false]), append(added, took[true]-took[false])
	}
	var loading float64
	// The first run leaves the compiled files, if it may.
	for range 2 {
		output, err := b.python(true, append(flags, "-X", "importtime", "-c", "import torch")...).CombinedOutput()
		rig.Check(err)
		loading = 0
		for _, match := range ownImport.FindAllSubmatch(output, -1) {
			microseconds, _ := strconv.Atoi(string(match[1]))
			loading += float64(microseconds) / 1e3
		}
	}
	fmt.Printf("start-up, %s: %.1f ms added to the %.1f ms of an empty program; %.0f ms of loading with PyTorch\n",
		name, rig.Median(added), rig.Median(plain), loading)
}

func (b bench) steps(framework, width string) {
	var pairs [][2]float64
	lastLine(b.python(true, "-c", stepsScript, framework, width, fmt.Sprint(*seconds)), &pairs)
	// A median would hide the few steps that the hook looks at closely.
	var plain, added, squares float64
	count := float64(len(pairs))
	for _, pair := range pairs {
		difference := pair[1] - pair[0]
		plain, added, squares = plain+pair[0]/count, added+difference/count, squares+difference*difference/count
	}
	margin := 1.96 * math.Sqrt((squares-added*added)/count)
	fmt.Printf("%s, width %s: %.2f ms of CPU a step, %+.0f µs observed, ratio %.4f ± %.4f (95%%) over %d pairs\n",
		framework, width, 1e3*plain, 1e6*added, 1+added/plain, margin/plain, len(pairs))
}

// lastLine runs a command, and reads the JSON that it prints last.
func lastLine(cmd *exec.Cmd, value any) {
	cmd.Stderr = os.Stderr
	output, err := cmd.Output()
	rig.Check(err)
	output = bytes.TrimSpace(output)
	rig.Check(json.Unmarshal(output[bytes.LastIndexByte(output, '\n')+1:], value))
}
