//go:build e2e

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/trainyard-ml/trainyard/test/chaos"
)

// sightings are the things that the runs have had, as KIND/NAME.
type sightings map[string]bool

// watch notes what is committed to the store and who holds devices, until ctx ends. Only then may its result be read.
func (c *chaosRun) watch(ctx context.Context, watchers *sync.WaitGroup) sightings {
	seen := sightings{}
	watchers.Go(func() {
		for read := map[string]time.Time{}; pause(ctx, 200*time.Millisecond); {
			c.noteCommits(read)
		}
	})
	watchers.Go(func() {
		for pause(ctx, time.Second) {
			for _, p := range c.ownProcesses() {
				if p.args[0] != "sleep" {
					seen[p.sighting()] = true
				}
			}
			if pods, err := c.listPods(c.namespace); err == nil {
				c.noteHeldDevices(pods)
				for _, pod := range pods {
					seen[podSighting(pod)] = true
				}
			}
		}
	})
	return seen
}

func (p process) sighting() string { return fmt.Sprintf("processes/%d", p.pid) }

func podSighting(pod corev1.Pod) string { return fmt.Sprintf("pods/%s (%s)", pod.Name, pod.UID) }

// noteHeldDevices also counts pods that no node has taken, as the queue should have held those back.
func (c *chaosRun) noteHeldDevices(pods []corev1.Pod) {
	byNode, all := map[string]int{}, 0
	for _, pod := range pods {
		count := pod.Spec.Containers[0].Resources.Limits["nvidia.com/"+chaosDevice]
		if pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed && !count.IsZero() {
			byNode[pod.Spec.NodeName] += int(count.Value())
			all += int(count.Value())
		}
	}
	if all > 0 {
		c.note(chaos.Event{What: chaos.Held, Name: "all nodes", Count: all, Limit: chaosDevices})
	}
	for node, count := range byNode {
		if c.isCluster && node != "" {
			c.note(chaos.Event{What: chaos.Held, Name: node, Count: count, Limit: chaosDevices / 2})
		}
	}
}

// storeFolder has the layout of docs/storage.md.
func (c *chaosRun) storeFolder() string {
	if c.isCluster {
		return filepath.Join(c.disk, "store")
	}
	return filepath.Join(c.home, "store")
}

// storedList is a replica's outputs or its journal of checkpoints.
type storedList struct {
	Attempt int
	Files   []struct{ Digest string }
	Parts   []storedList
}

// lists returns the paths of all of those.
func (c *chaosRun) lists() []string {
	jobs := filepath.Join(c.storeFolder(), "jobs", c.namespace, "*", "*")
	checkpoints := jobs
	if !c.isCluster {
		checkpoints = filepath.Join(c.home, "work", c.namespace, "*", "*", ".checkpoints", "jobs", "*", "*", "*")
	}
	outputs, _ := filepath.Glob(filepath.Join(jobs, "outputs", "*.json")) // the patterns are sound
	journals, _ := filepath.Glob(filepath.Join(checkpoints, "checkpoints", "*.json"))
	return append(outputs, journals...)
}

// readList returns a list's attempt, and the paths of the content that it names.
func readList(path string) (attempt int, contents []string, _ error) {
	var list storedList
	text, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(text, &list)
	}
	folder := map[string]string{"outputs": "content", "checkpoints": "checkpoint-content"}[filepath.Base(filepath.Dir(path))]
	for _, part := range append(list.Parts, list) {
		for _, file := range part.Files {
			contents = append(contents, filepath.Join(path, "..", "..", folder, strings.TrimSuffix(filepath.Base(path), ".json"), strings.TrimPrefix(file.Digest, "sha256:")))
		}
	}
	return list.Attempt, slices.Compact(contents), err
}

// noteCommits reads the lists that have changed since they were last read.
func (c *chaosRun) noteCommits(read map[string]time.Time) {
	for _, path := range c.lists() {
		info, err := os.Stat(path)
		if err != nil || info.ModTime().Equal(read[path]) {
			continue
		}
		read[path] = info.ModTime()
		name := strings.TrimPrefix(path, c.disk)
		attempt, contents, err := readList(path)
		if err != nil {
			c.note(chaos.Event{What: chaos.File, Name: name, Problem: err.Error()})
		}
		for _, path := range contents {
			if content, err := os.ReadFile(path); err == nil { // or a later commit has freed it
				c.note(chaos.Event{What: chaos.Stored, Name: name, Attempt: attempt, Stamp: chaos.StampOf(content)})
			}
		}
	}
}
