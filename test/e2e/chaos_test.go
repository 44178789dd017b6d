//go:build e2e

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/trainyard-ml/trainyard/test/chaos"
)

const (
	// chaosDevice is what the runs compete for. Both targets have four.
	chaosDevice, chaosDevices = "mig-1g.10gb", 4
	// settleTimeout is how long after the last fault a run may take before it counts as stuck.
	settleTimeout = 4 * time.Minute
)

// dose says how much chaos a target gets.
type dose struct {
	seed   uint64
	faults int
	// short leaves out what takes Kubernetes or local mode a minute to notice.
	short bool
}

// shortDose is that of the ordinary suites.
var shortDose = dose{seed: 1, faults: 14, short: true}

// fullDose returns a target's percentage of the faults that "make chaos" asks for.
func fullDose(t *testing.T, percent int) dose {
	seed, err := strconv.ParseUint(requireEnv(t, "TRAINYARD_CHAOS_SEED"), 10, 64)
	faults, faultsErr := strconv.Atoi(requireEnv(t, "TRAINYARD_CHAOS_FAULTS"))
	if err != nil || faultsErr != nil || faults < 1 {
		t.Fatal("SEED must be a whole number, and FAULTS one above 0")
	}
	return dose{seed: seed, faults: (faults*percent + 99) / 100}
}

func TestChaosLocal(t *testing.T) { playLocalChaos(t, fullDose(t, 60)) }

func TestChaosCluster(t *testing.T) { findCluster(t).play(t, clusterChaos(fullDose(t, 40))) }

// chaosRun is a session in which runs are submitted while faults strike.
type chaosRun struct {
	*session
	dose
	api kubernetes.Interface
	// shared is the folder that the workload and its journal are in. Every pod has it at the same path.
	shared  string
	journal *os.File
	// disk is the small file system that holds the file store.
	disk string
	// home is local mode's.
	home  string
	began time.Time
}

func (s *session) newChaosRun(d dose) *chaosRun {
	c := &chaosRun{session: s, dose: d, shared: s.TempDir()}
	config, err := clientcmd.BuildConfigFromFlags("", s.kubeconfig)
	s.check(err)
	config.Timeout, config.QPS = 5*time.Second, -1
	c.api, err = kubernetes.NewForConfig(config)
	s.check(err)
	s.check(os.CopyFS(c.shared, os.DirFS(s.repoPath("test/e2e/testdata/chaos"))))
	s.dir = s.inCopyOf("test/e2e/testdata/chaos").dir
	for _, name := range []string{"journal", "ports"} {
		s.write(c.shared, files{name: ""})
		s.check(os.Chmod(filepath.Join(c.shared, name), 0o666)) // the image's user is not root
	}
	s.check(os.Chmod(c.shared, 0o755))
	c.journal, err = os.OpenFile(filepath.Join(c.shared, "journal"), os.O_WRONLY|os.O_APPEND, 0)
	s.check(err)
	s.Cleanup(func() { s.check(c.journal.Close()) })
	return c
}

// note adds to the journal.
func (c *chaosRun) note(event chaos.Event) {
	event.At = time.Now().UTC().Format("15:04:05.000")
	if err := json.NewEncoder(c.journal).Encode(event); err != nil {
		c.Error(err)
	}
}

// play submits runs until all faults have struck, lets them end, and judges what happened.
func (c *chaosRun) play(pace time.Duration, harms []harm) {
	kinds := make([]chaos.Kind, len(harms))
	for i, harm := range harms {
		kinds[i] = harm.Kind
	}
	schedule := chaos.Plan(c.seed, c.faults, pace, kinds)
	c.Logf("seed %d, %d faults:\n%s", c.seed, c.faults, lines(schedule))
	c.began = time.Now()

	watching, stopWatching := context.WithCancel(c.Context())
	storm, calm := context.WithCancel(watching)
	var watchers, lanes sync.WaitGroup
	defer func() { stopWatching(); lanes.Wait(); watchers.Wait() }()
	seen := c.watch(watching, &watchers)
	runs := c.submitAll(storm, &lanes)
	c.strikeAll(schedule, pace, harms)
	calm()
	lanes.Wait()
	c.write(c.shared, files{"hurry": ""})
	c.Logf("the faults took %s", time.Since(c.began).Round(time.Second))

	c.collect(runs.all())
	stopWatching()
	watchers.Wait()
	c.inspectFiles()
	c.removeAllAndNoteLeftovers(seen)
	c.judge()
}

// demands leave out late writes, which need luck.
func (c *chaosRun) demands() chaos.Demands {
	demands := chaos.Demands{
		chaos.NothingLost: {"runs", "replicas", "outputs"}, chaos.NothingRepeated: {"starts"},
		chaos.NothingStale: {"commits", "outputs", "starting points"}, chaos.NothingShared: {"tallies"},
		chaos.NothingCorrupt: {"files read by pods", "downloads", "stored files", "log lines"}, chaos.NothingLeft: {"processes", "pods", "files"},
	}
	if !c.short {
		demands[chaos.NothingRepeated] = append(demands[chaos.NothingRepeated], "resumptions")
	}
	if !c.isCluster {
		demands[chaos.NothingShared] = append(demands[chaos.NothingShared], "loans")
		demands[chaos.NothingLeft] = append(demands[chaos.NothingLeft], "ports")
	}
	return demands
}

func (c *chaosRun) judge() {
	text, err := os.ReadFile(c.journal.Name())
	c.check(err)
	events, err := chaos.Parse(text)
	c.check(err)
	verdicts := chaos.Judge(events, c.demands())
	for _, verdict := range verdicts {
		if count := len(verdict.Violations); count > 0 {
			c.Errorf("%s, but:\n%s", verdict.Invariant, lines(verdict.Violations[:min(count, 20)]))
		}
	}
	if c.Failed() {
		kept, err := os.CreateTemp("", "trainyard-chaos-*.jsonl")
		c.check(err)
		c.check(kept.Close())
		c.check(os.WriteFile(kept.Name(), text, 0o600))
		c.Logf("the journal is kept in %s", kept.Name())
	}
	c.Logf("chaos in %s with seed %d, in %s:\n%s", c.Name(), c.seed, time.Since(c.began).Round(time.Second), chaos.Report(events, verdicts))
}

func lines[T any](items []T) string {
	var text strings.Builder
	for _, item := range items {
		fmt.Fprintln(&text, item)
	}
	return text.String()
}

// pause reports whether the time passed before ctx ended.
func pause(ctx context.Context, duration time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(duration):
		return true
	}
}
