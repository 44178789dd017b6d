package queue_test

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/trainyard-ml/trainyard/internal/amount"
	"github.com/trainyard-ml/trainyard/internal/queue"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // -rapid.seed on the command line is read later, and wins
	os.Exit(m.Run())
}

func someWorld(t *rapid.T) *world {
	w := newWorld(rapid.SliceOfN(rapid.IntRange(1, 8), 1, 5).Draw(t, "nodes")...)
	for i := range w.Nodes {
		w.Nodes[i].Others = amount.Of(resources(rapid.IntRange(0, 1).Draw(t, "their GPUs"), rapid.IntRange(0, 4).Draw(t, "their CPUs")))
	}
	if rapid.Bool().Draw(t, "quota") {
		w.limit("a", rapid.IntRange(2, 12).Draw(t, "hard"))
	}
	return w
}

func someGroup(t *rapid.T, mostPods, mostGPUs int) queue.Group {
	spec := rapid.SampledFrom([][]string{nil, nil, {"nodeSelector: {pool: '0'}"}, {"nodeSelector: {pool: '1'}"}}).Draw(t, "selector")
	return pods(rapid.IntRange(1, mostPods).Draw(t, "pods"), rapid.IntRange(0, mostGPUs).Draw(t, "GPUs"), rapid.IntRange(1, 6).Draw(t, "CPUs"), spec...)
}

func (w *world) submitSome(t *rapid.T, groups ...queue.Group) *run {
	r := w.submit(fmt.Sprint(rapid.SampledFrom([]string{"a/", "b/", "c/"}).Draw(t, "namespace"), w.now.Unix()), groups...)
	r.lasts, r.slow = rapid.IntRange(1, 5).Draw(t, "lasts"), rapid.Bool().Draw(t, "slow")
	return r
}

// busyWorld calls check after each of many steps, while jobs of all sorts come and go.
func busyWorld(t *rapid.T, check func(*world)) {
	w := someWorld(t)
	for range 30 {
		for range rapid.IntRange(0, 2).Draw(t, "arrivals") {
			r := w.submitSome(t, rapid.SliceOfN(rapid.Custom(func(t *rapid.T) queue.Group { return someGroup(t, 4, 4) }), 1, 3).Draw(t, "groups")...)
			if last := &r.Groups[len(r.Groups)-1]; rapid.Bool().Draw(t, "elastic") {
				last.Spare = rapid.IntRange(0, last.Pods-1).Draw(t, "spare")
				r.spare = last.Spare
			}
			r.Priority, r.Preemptible = rapid.Int32Range(0, 2).Draw(t, "priority"), rapid.Bool().Draw(t, "preemptible")
		}
		check(w.step())
	}
}

func planned(group queue.Group) []string {
	return slices.DeleteFunc(slices.Clone(group.Planned), func(node string) bool { return node == "" })
}

func TestAdmissionNeverOverCommits(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		busyWorld(t, func(w *world) {
			used := w.used()
			for _, node := range w.Nodes {
				for _, has := range amount.Of(node.Status.Allocatable) {
					if taken := used[node.Name].Get(has.Name); taken > has.Value {
						t.Fatalf("%s has %s, of which %d are taken: %s", node.Name, has, taken, w)
					}
				}
			}
			for _, quota := range w.Quotas {
				taken := w.gpusOf(quota.Namespace, func(group queue.Group) int {
					return group.Made + len(planned(group))
				})
				if hard := amount.Of(quota.Status.Hard)[0]; taken > hard.Value {
					t.Fatalf("the quota is %s, and %d are taken: %s", hard, taken, w)
				}
			}
		})
	})
}

func TestAdmissionNeverTakesPartOfAGang(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		busyWorld(t, func(w *world) {
			for _, r := range w.jobs {
				placed, size := len(r.Held), -r.spare
				for i, group := range r.Groups {
					size, placed = size+group.Pods, placed+len(planned(group))
					for _, name := range slices.Concat(r.verdict.Nodes[min(i, len(r.verdict.Nodes)):min(i+1, len(r.verdict.Nodes))]...) {
						if name == "" {
							continue
						}
						at := slices.IndexFunc(w.Nodes, func(node queue.Node) bool { return node.Name == name })
						if pool := group.Where.NodeSelector["pool"]; at < 0 || pool != "" && w.Nodes[at].Labels["pool"] != pool {
							t.Fatalf("%s has a pod on %q, and wants pool %q", r.name, name, pool)
						}
					}
				}
				if r.State == queue.Waiting && placed != 0 || r.State == queue.Admitted && (placed < size || r.verdict.Stranded) {
					t.Fatalf("%s has %d of its %d pods: %s", r.name, placed, size, w)
				}
			}
		})
	})
}

func TestOnlyLesserConsentingJobsArePreemptedAndNotInVain(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		busyWorld(t, func(w *world) {
			for _, r := range w.jobs {
				gains := func(other *run) bool { return other.verdict.Wait == queue.MakingRoom && other.Priority > r.Priority }
				if r.verdict.Preempted && (!r.Preemptible || !slices.ContainsFunc(w.jobs, gains)) {
					t.Fatalf("%s was preempted: %s", r.name, w)
				}
			}
		})
	})
}

// Small jobs keep coming faster than they can run, from any namespace. The test ends well before
// queue.Patience, so it is the limit on backfill that lets the large job in.
func TestAdmissionNeverStarves(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := someWorld(t)
		arrive := func() {
			for range 3 {
				w.submitSome(t, someGroup(t, 1, 2))
			}
		}
		const earlier, longest = 6, 7
		for range earlier / 3 {
			arrive()
			w.step()
		}
		// It takes all the GPUs that it could have, or nearly.
		size := rapid.IntRange(1, 4).Draw(t, "size")
		count := 0
		for _, node := range w.Nodes {
			count += int(amount.Of(node.Status.Allocatable).Get(gpu)-node.Others.Get(gpu)) / size
		}
		count = max(count-rapid.IntRange(0, 2).Draw(t, "unneeded"), 0)
		large := w.submitSome(t, pods(count, size, 1))
		if count == 0 || w.decide().jobs[len(w.jobs)-1].verdict.Wait == queue.QuotaTooSmall {
			t.Skip("it could never run")
		}
		for steps := 0; large.State != queue.Admitted; steps++ {
			if steps > (earlier+2)*longest {
				t.Fatalf("%s still waits: %s", large.name, w)
			}
			arrive()
			w.step()
		}
	})
}
