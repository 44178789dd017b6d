//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trainyard-ml/trainyard/test/chaos"
)

// sweepTimeout is a little more than the two minutes in which local mode frees a port.
const sweepTimeout = 150 * time.Second

// collect waits for the runs to end, and notes their states, outputs and logs.
func (c *chaosRun) collect(runs []order) {
	var listed []job
	for deadline := time.Now().Add(settleTimeout); time.Now().Before(deadline) && pause(c.Context(), time.Second); {
		err := json.Unmarshal([]byte(c.trainyard("ls", "-o", "json").stdout), &listed)
		if err == nil && !slices.ContainsFunc(listed, func(run job) bool { return !hasEnded(run.State) }) {
			break
		}
	}
	c.Logf("the runs had ended or were given up after %s", time.Since(c.began).Round(time.Second))
	var group errgroup.Group
	group.SetLimit(3)
	for _, run := range runs {
		i := slices.IndexFunc(listed, func(found job) bool { return found.Name == run.name })
		if i < 0 {
			continue
		}
		if c.note(chaos.Event{What: chaos.Outcome, Run: run.name, Name: listed[i].State}); listed[i].State != "Succeeded" {
			c.Log(c.trainyard("get", run.name), c.trainyard("logs", run.name, "--tail", "10"))
			continue
		}
		group.Go(func() error { c.noteResults(run); return nil })
	}
	_ = group.Wait()
}

// read runs a command that may have to wait for the store, which the last fault has left starting.
func (c *chaosRun) read(args ...string) (output string) {
	c.await(func() error {
		answer := c.trainyard(args...)
		output = answer.stdout
		return answer.failure()
	})
	return output
}

func (c *chaosRun) noteResults(run order) {
	c.note(chaos.Event{What: chaos.Logged, Unit: run.name, Name: c.read("logs", run.name)})
	folders := map[string]string{}
	for _, debt := range run.owes {
		if debt.output == "" {
			continue
		}
		if folders[debt.of] == "" {
			folders[debt.of] = c.TempDir()
			c.read("outputs", debt.of, folders[debt.of])
		}
		if content, err := os.ReadFile(filepath.Join(folders[debt.of], debt.output)); err == nil {
			c.note(chaos.Event{What: chaos.Result, Unit: debt.unit, Rank: debt.rank, Stamp: chaos.StampOf(content), Sum: chaos.Sum(content)})
		}
	}
}

var namedByDigest = regexp.MustCompile(`/([0-9a-f]{64})(\.tar)?$`)

// inspectFiles notes whether each file on the small disk is what its name says, and whether what a list names is there.
func (c *chaosRun) inspectFiles() {
	c.check(filepath.WalkDir(c.disk, func(path string, entry fs.DirEntry, err error) error {
		digest := namedByDigest.FindStringSubmatch(path)
		if err != nil || !entry.Type().IsRegular() || digest == nil && filepath.Ext(path) != ".json" {
			return nil // pods are still being tidied away
		}
		file := chaos.Event{What: chaos.File, Name: strings.TrimPrefix(path, c.disk)}
		switch content, err := os.ReadFile(path); {
		case err != nil:
			return nil
		case digest != nil && chaos.Sum(content) != digest[1]:
			file.Problem = "it has another digest"
		case digest == nil && !json.Valid(content):
			file.Problem = "it is not JSON"
		}
		c.note(file)
		return nil
	}))
	for _, list := range c.lists() {
		_, contents, _ := readList(list) // the walk has judged the list itself
		for _, path := range contents {
			if _, err := os.Stat(path); err != nil {
				c.note(chaos.Event{What: chaos.File, Name: strings.TrimPrefix(list, c.disk), Problem: err.Error()})
			}
		}
	}
}

// removeAllAndNoteLeftovers wants nothing running once the runs have ended, and nothing at all once they are removed.
func (c *chaosRun) removeAllAndNoteLeftovers(seen sightings) {
	text, err := os.ReadFile(filepath.Join(c.shared, "ports"))
	c.check(err)
	var ports []string
	if !c.isCluster { // there a pod's ports go with its network
		ports = slices.Compact(slices.Sorted(strings.FieldsSeq(string(text))))
	}
	problems := c.lasting(awaitTimeout, func(left map[string]string) { c.findRunning(left, ports) })
	c.findFiles(func(name string) { seen[name] = true })

	for _, list := range [][]string{{"ls"}, {"ls", "--stored"}} { // a submission that failed may have left files alone
		var runs []struct{ Name, Experiment string }
		c.check(json.Unmarshal([]byte(c.read(append(list, "-o", "json")...)), &runs))
		var names []string
		for _, run := range runs {
			if run.Experiment == "" {
				names = append(names, run.Name)
			}
		}
		if len(names) > 0 {
			c.trainyard(append([]string{"rm"}, names...)...).ok()
		}
	}
	maps.Copy(problems, c.lasting(sweepTimeout, func(left map[string]string) { c.findRemains(left, ports) }))

	for _, port := range ports {
		seen["ports/"+port] = true
	}
	for name := range problems {
		seen[name] = true
	}
	for _, name := range slices.Sorted(maps.Keys(seen)) {
		c.note(chaos.Event{What: chaos.Resource, Name: name, Problem: problems[name]})
	}
}

// lasting returns the problems that find still sees after a time, by the things that have them.
func (c *chaosRun) lasting(timeout time.Duration, find func(problems map[string]string)) map[string]string {
	for deadline := time.Now().Add(timeout); ; {
		problems := map[string]string{}
		if find(problems); len(problems) == 0 || time.Now().After(deadline) || !pause(c.Context(), time.Second) {
			return problems
		}
	}
}

func (c *chaosRun) findRunning(left map[string]string, ports []string) {
	for _, p := range c.ownProcesses() {
		left[p.sighting()] = fmt.Sprint("still runs ", p.args)
	}
	for _, pod := range c.pods() {
		if pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed {
			left[podSighting(pod)] = "is still " + string(pod.Status.Phase)
		}
	}
	for _, port := range ports {
		if listener, err := net.Listen("tcp", "127.0.0.1:"+port); err != nil {
			left["ports/"+port] = "is still listened on"
		} else {
			c.check(listener.Close())
		}
	}
}

func (c *chaosRun) findRemains(left map[string]string, ports []string) {
	const remains = "is left after rm"
	for _, pod := range c.pods() {
		left[podSighting(pod)] = remains
	}
	placeholders, err := c.api.CoreV1().Pods(operatorNamespace).List(c.Context(), metav1.ListOptions{LabelSelector: "trainyard.dev/placeholder"})
	c.check(err)
	for _, pod := range placeholders.Items {
		left[podSighting(pod)] = remains
	}
	for _, name := range strings.Fields(c.kubectl("get", "services,pytorchjobs,pipelineruns,experiments.kubeflow.org,trials", "-o", "name").ok()) {
		left["objects/"+name] = remains
	}
	c.findFiles(func(name string) { left[name] = remains })
	if c.short {
		return
	}
	for _, port := range ports { // a home reserves a port by holding that of UDP
		if reservation, err := net.ListenPacket("udp", "127.0.0.1:"+port); err != nil {
			left["ports/"+port] = "is still reserved"
		} else {
			c.check(reservation.Close())
		}
	}
}

// findFiles visits the runs' folders and records.
func (c *chaosRun) findFiles(visit func(name string)) {
	patterns := []string{filepath.Join(c.storeFolder(), "*", c.namespace, "*")}
	if !c.isCluster {
		patterns = append(patterns, filepath.Join(c.home, "work", c.namespace, "*"), filepath.Join(c.home, "pods", "*", "*"))
	}
	for _, pattern := range patterns {
		paths, err := filepath.Glob(pattern)
		c.check(err)
		for _, path := range paths {
			visit("files" + strings.TrimPrefix(path, c.disk))
		}
	}
}
