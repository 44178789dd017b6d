// Command tune measures how well the algorithms search, beside Optuna, or what a trial costs, beside running its command directly.
//
//	go run ./bench/tune                  # the active Python needs optuna
//	go run ./bench/tune bin/trainyard
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/trainyard-ml/trainyard/bench/internal/rig"
)

var (
	seeds      = flag.Int("seeds", 20, "how many searches of each function")
	firstSeed  = flag.Int("first-seed", 0, "the seed of the first")
	trials     = flag.Int("trials", 100, "the trials of a search")
	algorithms = flag.String("algorithms", "tpe,random,sobol,cmaes,bayesianoptimization", "those to compare")
	rounds     = flag.Int("rounds", 3, "how often a search is timed")
)

func main() {
	if flag.Parse(); flag.NArg() == 0 {
		compareRegrets(strings.Split(*algorithms, ","))
	} else {
		measureOverhead(rig.Must(filepath.Abs(flag.Arg(0))))
	}
}

// measureOverhead times the whole of "trainyard tune", one trial at a time.
func measureOverhead(trainyard string) {
	dir := rig.Must(os.MkdirTemp("", "bench"))
	defer func() { _ = os.RemoveAll(dir) }()
	project := filepath.Join(dir, "project")
	rig.Check(os.Mkdir(project, 0o700))
	rig.Check(os.WriteFile(filepath.Join(project, "trial.sh"), []byte("echo loss=$2\n"), 0o600))
	rig.Check(os.WriteFile(filepath.Join(project, "trial.py"), []byte("import sys\nprint(f'loss={sys.argv[2]}')\n"), 0o600))
	timed := func(name string, args ...string) float64 {
		cmd, began := exec.Command(name, args...), time.Now()
		cmd.Dir, cmd.Env = project, append(os.Environ(), "TRAINYARD_HOME="+filepath.Join(dir, "home"), "TRAINYARD_CONTEXT=")
		if output, err := cmd.CombinedOutput(); err != nil {
			log.Panicf("%s: %v\n%s", cmd, err, output)
		}
		return time.Since(began).Seconds() * 1000
	}
	timed(trainyard, "up")
	defer timed(trainyard, "down")
	for _, way := range [][2]string{{"sh trial.sh", "-- sh trial.sh"}, {"python3 trial.py", "trial.py"}} {
		direct := strings.Fields(way[0])
		var floors, searches []float64
		for range *rounds {
			floor := 0.0
			for range *trials {
				floor += timed(direct[0], direct[1], "--x", "0.5")
			}
			search := timed(trainyard, append([]string{"tune", "--name", "s", "-p", "x=0:1", "--minimize", "loss", "--trials", strconv.Itoa(*trials)}, strings.Fields(way[1])...)...)
			floors, searches = append(floors, floor/float64(*trials)), append(searches, search/float64(*trials))
			timed(trainyard, "rm", "s")
		}
		floor, search := rig.Median(floors), rig.Median(searches)
		fmt.Printf("%-17s %6.1f ms directly, %6.1f ms as a trial (%.1f to %.1f)   %.1f×   %+.0f ms\n", way[0], floor, search, slices.Min(searches), slices.Max(searches), search/floor, search-floor)
	}
}
