package checkpoint

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/trainyard-ml/trainyard/internal/store"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// scene is a job's store, which can be down.
type scene struct {
	*testing.T
	*store.Store
	job  store.Job
	down atomic.Bool
}

func newScene(t *testing.T) *scene {
	t.Parallel()
	s := &scene{T: t}
	s.Store, s.job = Local(t.TempDir())
	_, err := s.Register(t.Context(), store.Record{Job: s.job, Kind: "Job"})
	check(t, err)
	return s
}

func (s *scene) CommitJournal(ctx context.Context, job store.Job, journal store.Journal) error {
	if s.down.Load() {
		return store.ErrUnavailable
	}
	return s.Store.CommitJournal(ctx, job, journal)
}

// replica is a keeper at work in a new pod.
type replica struct {
	*Keeper
	t              *testing.T
	said, replaced chan string
}

func (s *scene) start(name string, attempt int) *replica {
	r := &replica{t: s.T, said: make(chan string, 100), replaced: make(chan string, 1)}
	r.Keeper = &Keeper{
		Store: s, Job: s.job, Replica: name, Attempt: attempt, WithGroup: true, Folder: s.TempDir(), Stage: s.TempDir(),
		Say: func(format string, args ...any) { r.said <- fmt.Sprintf(format, args...) },
	}
	_, err := r.Restore(s.Context())
	check(s.T, err)
	r.Watch(func(err error) { r.replaced <- err.Error() })
	s.Cleanup(r.stop)
	return r
}

func (r *replica) path(name string) string { return filepath.Join(r.Folder, name) }

func (r *replica) write(name, content string) {
	check(r.t, os.MkdirAll(filepath.Dir(r.path(name)), 0o755))
	check(r.t, os.WriteFile(r.path(name), []byte(content), 0o644))
}

func (r *replica) succeed() {
	r.End(Ending{})
	check(r.t, r.Flush(r.t.Context()))
}

func (r *replica) fail() {
	r.Halt(Failed)
	r.End(Ending{Failed: true})
	check(r.t, r.Flush(r.t.Context()))
}

func (r *replica) expect(want string) {
	r.t.Helper()
	entries, err := os.ReadDir(r.Folder)
	check(r.t, err)
	var got []string
	for _, entry := range entries {
		content, _ := os.ReadFile(r.path(entry.Name()))
		got = append(got, entry.Name()+"="+string(content))
	}
	if strings.Join(got, " ") != want {
		r.t.Errorf("%s has %q, want %q", r.Replica, got, want)
	}
}

// chosen is the content of what a restart would get now, by path.
func (s *scene) chosen() map[string]string {
	journals, err := s.Journals(s.Context(), s.job)
	check(s.T, err)
	files := map[string]string{}
	for _, entry := range Choose(journals).Entries(journals) {
		content, err := s.OpenCheckpointFile(s.Context(), s.job, entry.Replica, entry.Digest)
		if errors.Is(err, store.ErrNotFound) {
			return nil // a newer one has taken its place
		}
		check(s.T, err)
		data, err := io.ReadAll(content)
		check(s.T, errors.Join(err, content.Close()))
		files[entry.Path] = string(data)
	}
	return files
}

func (s *scene) await(what string, condition func() bool) {
	s.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatalf("still waiting for %s", what)
		}
	}
}

func (s *scene) awaitChosen(want string) {
	s.Helper()
	s.await(want, func() bool { return fmt.Sprint(s.chosen()) == want })
}

func TestADeletedCheckpointStaysUntilItsSuccessorIsWhole(t *testing.T) {
	s := newScene(t)
	first := s.start("0", 0)
	first.write("step-1", "one")
	s.awaitChosen("map[step-1:one]")
	check(t, os.Remove(first.path("step-1")))
	first.write("step-2.tmp", "tw")
	first.fail()

	second := s.start("0", 1)
	second.expect("step-1=one")
	second.write("step-2", "two")
	check(t, os.Remove(second.path("step-1")))
	second.succeed()
	s.start("0", 2).expect("step-2=two")
}

func TestAnAbandonedShardNeverComesBack(t *testing.T) {
	s := newScene(t)
	a, b := s.start("a", 0), s.start("b", 0)
	a.write("a", "1")
	b.write("b", "1")
	s.awaitChosen("map[a:1 b:1]")
	b.stop() // its node is lost
	a.Halt(Stopped)
	a.write("a", "2")
	a.succeed()

	for attempt := 1; attempt < 3; attempt++ {
		b, a = s.start("b", attempt), s.start("a", attempt)
		for _, r := range []*replica{a, b} {
			r.expect("a=1 b=1")
			r.Halt(Stopped)
			r.succeed()
		}
		if attempt == 1 && (len(b.said) == 0 || !strings.Contains(<-b.said, "what a saved")) {
			t.Error("nothing said that a newer part was passed over")
		}
	}
}

func TestAWorkersScratchFileHoldsNothingUp(t *testing.T) {
	s := newScene(t)
	chief, worker := s.start("a", 0), s.start("b", 0)
	worker.write("scratch", "")
	s.await("the worker's journal", func() bool { journals, _ := s.Journals(t.Context(), s.job); return len(journals) == 1 })
	check(t, os.Remove(worker.path("scratch")))
	chief.write("model", "1")
	s.awaitChosen("map[model:1]")
}

func TestDeletingAnothersFileHoldsNothingUp(t *testing.T) {
	s := newScene(t)
	lead := s.start("a", 0)
	lead.write("step-1", "one")
	lead.succeed()
	lead, worker := s.start("a", 1), s.start("b", 1)
	for _, r := range []*replica{worker, lead} {
		check(t, os.Remove(r.path("step-1")))
	}
	worker.Halt(Killed)
	worker.End(Ending{Killed: true})
	check(t, worker.Flush(t.Context()))
	lead.write("step-2", "two")
	s.awaitChosen("map[step-2:two]")
}

func TestAnAttemptsFirstCheckpointMustBeAsLargeAsTheLast(t *testing.T) {
	s := newScene(t)
	first := s.start("0", 0)
	first.write("model", "1")
	first.write("optimizer", "1")
	first.fail()
	second := s.start("0", 1)
	second.write("step-2/metrics.csv", "")
	second.write("model", "two")
	second.fail()
	s.start("0", 2).expect("model=1 optimizer=1")
}

func TestShardsGoWithTheFolderThatRankZeroRemoves(t *testing.T) {
	s := newScene(t)
	a, b := s.start("a", 0), s.start("b", 0)
	a.write("1/a", "1")
	b.write("1/b", "1")
	s.awaitChosen("map[1/a:1 1/b:1]")
	a.write("2/a", "2")
	b.write("2/b", "2")
	check(t, os.RemoveAll(a.path("1")))
	s.awaitChosen("map[2/a:2 2/b:2]")
	s.await("the worker's disk to be freed", func() bool { _, err := os.Stat(b.path("1")); return err != nil })
}

func TestASmallFileThatStaysOpenIsLeftOut(t *testing.T) {
	s := newScene(t)
	r := s.start("0", 0)
	database, err := os.Create(r.path("runs.db"))
	check(t, err)
	defer func() { _ = database.Close() }()
	s.await("a checkpoint", func() bool {
		r.write("model", "weights of some size")
		time.Sleep(3 * breath) // a step of training
		return s.chosen()["model"] != ""
	})
}

func TestALogMayStayOpen(t *testing.T) {
	s := newScene(t)
	r := s.start("0", 0)
	log, err := os.Create(r.path("train.log"))
	check(t, err)
	defer func() { _ = log.Close() }()
	_, err = log.WriteString("saving")
	check(t, err)
	r.write("model", "1")
	s.awaitChosen("map[model:1 train.log:saving]")
}

func TestACheckpointIsSavedOnceTheStoreIsBack(t *testing.T) {
	s := newScene(t)
	r := s.start("0", 0)
	s.down.Store(true)
	r.write("model", "1")
	if said := <-r.said; !strings.Contains(said, "cannot be saved for now") {
		t.Errorf("it said %q", said)
	}
	s.down.Store(false)
	s.awaitChosen("map[model:1]")
}

func TestAStaleReplicaHearsThatItWasReplaced(t *testing.T) {
	s := newScene(t)
	stale := s.start("0", 0)
	stale.write("model", "1")
	s.awaitChosen("map[model:1]")
	s.start("0", 1)
	stale.write("model", "stale")
	if said := <-stale.replaced; !strings.Contains(said, "is at attempt 1") {
		t.Errorf("it heard %q", said)
	}
	s.awaitChosen("map[model:1]")
}

func TestShardsThatAreNeverQuietAreSavedWholeAndTogether(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux tells that a file is open")
	}
	s := newScene(t)
	const size = 1 << 20
	replicas, seen := []*replica{s.start("a", 0), s.start("b", 0)}, map[byte]bool{}
	for generation, deadline := byte(0), time.Now().Add(time.Minute); len(seen) < 2; generation++ {
		for _, r := range replicas {
			check(t, os.WriteFile(r.path(r.Replica), bytes.Repeat([]byte{generation}, size), 0o644))
		}
		time.Sleep(600 * time.Millisecond) // a step of training
		if files := s.chosen(); len(files) > 0 {
			if seen[files["a"][0]] = true; len(files["a"]) != size || files["a"] != files["b"] {
				t.Fatalf("the shards have %d and %d bytes, or differ", len(files["a"]), len(files["b"]))
			}
		}
		if time.Now().After(deadline) {
			t.Fatalf("only the generations %v were saved", seen)
		}
	}
}
