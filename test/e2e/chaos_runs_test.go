//go:build e2e

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/trainyard-ml/trainyard/test/chaos"
)

// order is a run to submit.
type order struct {
	name string
	// command submits it.
	command []string
	owes    []debt
}

// debt is a replica that must come to its end.
type debt struct {
	unit string
	rank int
	// output is where its file is among those of the job or run "of", or empty if it keeps none.
	of, output string
}

// orders are those that have been submitted, whether or not that seemed to work.
type orders struct {
	mu   sync.Mutex
	list []order
}

func (o *orders) all() []order {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Clone(o.list)
}

// submitAll keeps one run of each kind under way until ctx ends. Together they want more devices than there are.
func (c *chaosRun) submitAll(ctx context.Context, lanes *sync.WaitGroup) *orders {
	var submitted orders
	for i, lane := range []struct {
		kind     string
		maxSteps int
		order    func(name string, steps int) order
	}{
		{"long", 120, c.scriptOrder(2)},
		{"pair", 20, c.scriptOrder(2, "--gpus", chaosDevice)},
		{"single", 12, c.scriptOrder(1, "--gpus", chaosDevice)},
		{"manifest", 16, c.manifestOrder},
		{"pipeline", 6, c.pipelineOrder},
		{"search", 8, c.searchOrder},
	} {
		random := rand.New(rand.NewPCG(c.seed, uint64(i+1)))
		lanes.Go(func() {
			for n := 1; ctx.Err() == nil; n++ {
				next := lane.order(fmt.Sprintf("%s%d", lane.kind, n), lane.maxSteps/2+random.IntN(lane.maxSteps/2+1))
				submitted.mu.Lock()
				submitted.list = append(submitted.list, next)
				submitted.mu.Unlock()
				accepted := c.submit(next)
				for pause(ctx, 2*time.Second) && accepted && !c.follow(next.name) {
					continue
				}
			}
		})
	}
	return &submitted
}

func (c *chaosRun) submit(o order) (accepted bool) {
	c.note(chaos.Event{What: chaos.Submit, Run: o.name})
	for _, debt := range o.owes {
		c.note(chaos.Event{What: chaos.Owed, Run: o.name, Unit: debt.unit, Rank: debt.rank, Name: debt.output})
	}
	submission := c.trainyard(slices.Concat(o.command[:1], []string{"-d", "--name", o.name}, o.command[1:])...)
	if submission.status != 0 {
		c.note(chaos.Event{What: chaos.Refused, Run: o.name, Problem: submission.stderr})
		return false
	}
	c.note(chaos.Event{What: chaos.Accepted, Run: o.name})
	return true
}

// follow notes what of a run has succeeded, and reports whether it has ended.
func (c *chaosRun) follow(name string) bool {
	var run struct {
		State  string
		Steps  []struct{ Name, State string }
		Trials []struct{ Trial, State string }
	}
	if json.Unmarshal([]byte(c.trainyard("get", name, "-o", "json").stdout), &run) != nil {
		return false
	}
	states := map[string]string{name: run.State}
	for _, step := range run.Steps {
		states[name+"."+step.Name] = step.State
	}
	for _, trial := range run.Trials {
		states[trial.Trial] = trial.State
	}
	for unit, state := range states {
		if state == "Succeeded" {
			c.note(chaos.Event{What: chaos.Finished, Unit: unit})
		}
	}
	return hasEnded(run.State)
}

func hasEnded(state string) bool { return state == "Succeeded" || state == "Failed" }

func (c *chaosRun) variables(name string, steps int) []corev1.EnvVar {
	return []corev1.EnvVar{{Name: "CHAOS_DIR", Value: c.shared}, {Name: "CHAOS_RUN", Value: name}, {Name: "CHAOS_LENGTH", Value: strconv.Itoa(steps)}}
}

// scriptFlags end with the command. There are retries for every fault, so a run has no right to fail.
func (c *chaosRun) scriptFlags(name string, steps int) []string {
	flags := []string{"--retries", "1000", "--no-install"}
	for _, variable := range c.variables(name, steps) {
		flags = append(flags, "--env", variable.Name+"="+variable.Value)
	}
	if c.isCluster {
		flags = append(flags, "--image", requireEnv(c.T, "TRAINYARD_E2E_DEBIAN_IMAGE"), "--data", "claim/shared:"+c.shared)
	}
	return append(flags, "--", "sh", "work.sh")
}

func (c *chaosRun) scriptOrder(workers int, flags ...string) func(string, int) order {
	return func(name string, steps int) order {
		o := order{name: name, command: slices.Concat([]string{"run", "--workers", strconv.Itoa(workers)}, flags, c.scriptFlags(name, steps))}
		for rank := range workers {
			o.owes = append(o.owes, debt{name, rank, name, fmt.Sprint("result-", rank)})
		}
		return o
	}
}

func (c *chaosRun) searchOrder(name string, steps int) order {
	o := order{name: name, command: append(strings.Fields("tune --param x=1,2,3 --algorithm grid --parallel 2 --maximize score --gpus "+chaosDevice), c.scriptFlags(name, steps)...)}
	for n := range 3 {
		trial := fmt.Sprint(name, "-", n+1)
		o.owes = append(o.owes, debt{trial, 0, trial, "result-0"})
	}
	return o
}

// manifestOrder has no agent, and its replicas restart one by one.
func (c *chaosRun) manifestOrder(name string, steps int) order {
	return order{name: name, command: []string{"run", c.fillIn("job.yaml", name, steps)}, owes: []debt{{unit: name}}}
}

func (c *chaosRun) pipelineOrder(name string, steps int) order {
	o := order{name: name, command: []string{"run", c.fillIn("pipeline.yaml", name, steps)}}
	for _, step := range []string{"first", "left", "right", "last"} {
		o.owes = append(o.owes, debt{name + "." + step, 0, name, step + "/result"})
	}
	return o
}

// fillIn writes one of the chaos manifests for a run, and returns its path.
func (c *chaosRun) fillIn(file, name string, steps int) string {
	text, err := os.ReadFile(filepath.Join(c.shared, file))
	c.check(err)
	values := []string{"${IMAGE}", "unused"}
	if c.isCluster {
		values[1] = requireEnv(c.T, "TRAINYARD_E2E_DEBIAN_IMAGE")
	}
	for _, variable := range c.variables(name, steps) {
		values = append(values, "${"+variable.Name+"}", variable.Value)
	}
	return filepath.Join(c.folderOf(files{file: strings.NewReplacer(values...).Replace(string(text))}), file)
}
