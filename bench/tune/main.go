// Command tune measures how well the algorithms search, beside Optuna, or what a trial costs, beside running its command directly.
//
//	go run ./bench/tune                  # the active Python needs optuna
//	go run ./bench/tune bin/trainyard
package main

import (
	"flag"
	"fmt"
	"slices"
	"strconv"
	"strings"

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
		measureOverhead(flag.Arg(0))
	}
}

// measureOverhead times the whole of "trainyard tune", one trial at a time.
func measureOverhead(program string) {
	machine := rig.NewMachine(program)
	defer machine.Close()
	project := machine.Project(map[string]string{"trial.sh": "echo loss=$2\n", "trial.py": "import sys\nprint(f'loss={sys.argv[2]}')\n"})
	timed := func(name string, args ...string) float64 {
		return rig.Time(func() { rig.Output(machine.CommandIn(project, name, args...)) }).Seconds() * 1000
	}
	machine.Run("up")
	for _, way := range [][2]string{{"sh trial.sh", "-- sh trial.sh"}, {"python3 trial.py", "trial.py"}} {
		direct := strings.Fields(way[0])
		var floors, searches []float64
		for range *rounds {
			floor := 0.0
			for range *trials {
				floor += timed(direct[0], direct[1], "--x", "0.5")
			}
			search := timed(machine.Program, append([]string{"tune", "--name", "s", "-p", "x=0:1", "--minimize", "loss", "--trials", strconv.Itoa(*trials)}, strings.Fields(way[1])...)...)
			floors, searches = append(floors, floor/float64(*trials)), append(searches, search/float64(*trials))
			timed(machine.Program, "rm", "s")
		}
		floor, search := rig.Median(floors), rig.Median(searches)
		fmt.Printf("%-17s %6.1f ms directly, %6.1f ms as a trial (%.1f to %.1f)   %.1f×   %+.0f ms\n", way[0], floor, search, slices.Min(searches), slices.Max(searches), search/floor, search-floor)
	}
}
