// Command observe measures what the Python hook costs, against the same work without it.
// It needs PyTorch, TensorFlow and tf-keras in the python3 on PATH:
//
//	go run ./bench/observe
//
// Whole runs differ from each other by more than the hook costs. So an observed and a plain
// process stay alive and take turns at a few steps each, and the median ratio of the turns is
// taken. New pairs even out the luck of memory layout, and their spread gives the error.
package main

import (
	"bufio"
	_ "embed"
	"flag"
	"fmt"
	"io"
	"log"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/trainyard-ml/trainyard/internal/observe"
	"github.com/trainyard-ml/trainyard/internal/observe/hook"
)

var (
	//go:embed steps.py
	stepsScript string
	//go:embed idle.py
	idleScript string

	pairs = flag.Int("pairs", 5, "pairs of processes for each model")
	turns = flag.Int("turns", 150, "turns that each process of a pair takes")
)

// turnLength is short beside the machine's noise, and long beside the cost of changing sides.
const turnLength = 25 * time.Millisecond

type bench struct{ hook, reports string }

func main() {
	flag.Parse()
	dir, err := os.MkdirTemp("", "bench")
	check(err)
	defer func() { _ = os.RemoveAll(dir) }()
	b := bench{filepath.Join(dir, "hook"), filepath.Join(dir, "reports")}
	check(os.Mkdir(b.reports, 0o700))
	check(hook.Install(b.hook))

	b.startUp("python -c pass", "pass", 100)
	b.startUp("python -c 'import torch'", "import torch", 2**pairs)
	output, err := b.python(true, idleScript).Output()
	check(err)
	share, err := strconv.ParseFloat(strings.TrimSpace(string(output)), 64)
	check(err)
	fmt.Printf("%-28s %.3f%% of a core\n", "the hook's thread", 100*share)
	for _, framework := range []string{"pytorch", "tensorflow"} {
		for _, width := range []string{"128", "2048"} {
			b.steps(framework, width)
		}
	}
}

func (b bench) python(observed bool, script string, args ...string) *exec.Cmd {
	cmd := exec.Command("python3", append([]string{"-c", script}, args...)...)
	cmd.Env = append(os.Environ(), "PYTHONPATH=", "OMP_NUM_THREADS=1", "TF_NUM_INTRAOP_THREADS=1", "TF_NUM_INTEROP_THREADS=1", "TF_CPP_MIN_LOG_LEVEL=3")
	if observed {
		cmd.Env = append(cmd.Env, "PYTHONPATH="+b.hook, observe.FolderVariable+"="+b.reports, observe.SwitchVariable+"=1")
	}
	return cmd
}

// alternate times both sides, each first half of the time, and returns the median plain time and ratio.
func alternate(rounds int, took func(observed bool) float64) (plain, ratio float64) {
	var plains, ratios []float64
	for round := range rounds {
		first := round%2 == 0
		times := map[bool]float64{first: took(first)}
		times[!first] = took(!first)
		plains, ratios = append(plains, times[false]), append(ratios, times[true]/times[false])
	}
	return median(plains), median(ratios)
}

func (b bench) startUp(name, script string, rounds int) {
	plain, ratio := alternate(rounds, func(observed bool) float64 {
		began := time.Now()
		check(b.python(observed, script).Run())
		return time.Since(began).Seconds()
	})
	fmt.Printf("%-28s %8.1f ms plain, %+.1f ms observed\n", name, 1e3*plain, 1e3*plain*(ratio-1))
}

func (b bench) steps(framework, width string) {
	var plains, ratios []float64
	for range *pairs {
		sides := map[bool]*trainer{true: b.start(true, framework, width), false: b.start(false, framework, width)}
		var warm float64
		for range 2 {
			sides[true].take(20)
			warm = sides[false].take(20)
		}
		steps := max(1, int(turnLength.Seconds()/warm))
		plain, ratio := alternate(*turns, func(observed bool) float64 { return sides[observed].take(steps) })
		plains, ratios = append(plains, plain), append(ratios, ratio)
		for _, side := range sides {
			check(side.input.Close())
			check(side.cmd.Wait())
		}
		b.requireSteps(sides[true].cmd.Process.Pid)
	}
	ratio, spread := meanAndError(ratios)
	fmt.Printf("%-28s %8.2f ms a step plain, ratio %.4f ± %.4f (%+.0f µs)\n", framework+", width "+width, 1e3*median(plains), ratio, spread, 1e6*median(plains)*(ratio-1))
}

// requireSteps keeps a hook that saw nothing from passing for a cheap one.
func (b bench) requireSteps(pid int) {
	files, _ := filepath.Glob(filepath.Join(b.reports, fmt.Sprintf("%d-*.json", pid)))
	for _, file := range files {
		if content, _ := os.ReadFile(file); strings.Contains(string(content), `"inputs"`) {
			return
		}
	}
	log.Fatal("the hook saw no training")
}

// trainer is a running steps.py.
type trainer struct {
	cmd    *exec.Cmd
	input  io.WriteCloser
	output *bufio.Scanner
}

func (b bench) start(observed bool, args ...string) *trainer {
	cmd := b.python(observed, stepsScript, args...)
	cmd.Stderr = os.Stderr
	input, err := cmd.StdinPipe()
	check(err)
	output, err := cmd.StdoutPipe()
	check(err)
	check(cmd.Start())
	return &trainer{cmd, input, bufio.NewScanner(output)}
}

// take has it take some steps, and returns the seconds for each.
func (t *trainer) take(steps int) float64 {
	_, err := fmt.Fprintln(t.input, steps)
	check(err)
	for t.output.Scan() {
		if text, ok := strings.CutPrefix(t.output.Text(), "took "); ok {
			took, err := strconv.ParseFloat(text, 64)
			check(err)
			return took / float64(steps)
		}
	}
	log.Fatal("the training ended early")
	return 0
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// meanAndError returns the mean and its standard error.
func meanAndError(values []float64) (mean, standardError float64) {
	count := float64(len(values))
	for _, value := range values {
		mean += value / count
	}
	for _, value := range values {
		standardError += (value - mean) * (value - mean)
	}
	return mean, math.Sqrt(standardError / (count - 1) / count)
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
