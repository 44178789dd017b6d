package checkpoint

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/trainyard-ml/trainyard/internal/store"
)

var epoch = time.Date(2020, 1, 2, 3, 4, 5, 0, time.UTC)

func at(seconds float64) time.Time { return epoch.Add(time.Duration(seconds * float64(time.Second))) }

// part has one file, named for what it holds.
func part(name string, from, until float64) store.Part {
	return store.Part{From: at(from), Until: at(until), Files: []store.File{{Path: name}}}
}

func blank(until float64) store.Part {
	return store.Part{From: epoch, Until: at(until), Inherited: true}
}

func with(p store.Part, change func(*store.Part)) store.Part {
	change(&p)
	return p
}

func also(name string) func(*store.Part) {
	return func(p *store.Part) { p.Files = append(p.Files, store.File{Path: name}) }
}

func last(p store.Part) store.Part { return with(p, func(p *store.Part) { p.Last = true }) }

func journalsOf(parts ...[]store.Part) (journals []store.Journal) {
	for i, own := range parts {
		journals = append(journals, store.Journal{Replica: fmt.Sprint(i), Parts: own})
	}
	return journals
}

func names(set Set, journals []store.Journal) string {
	var paths []string
	for _, entry := range set.Entries(journals) {
		paths = append(paths, entry.Path)
	}
	return strings.Join(paths, " ")
}

func TestChoose(t *testing.T) {
	type parts = []store.Part
	for name, test := range map[string]struct {
		a, b parts
		want string
	}{
		"one writer":                         {parts{blank(100), part("a1", 100, 200), part("a2", 200, 200)}, nil, "a2"},
		"shards":                             {parts{part("a1", 100, 200), part("a2", 200, 210)}, parts{part("b1", 101, 203), part("b2", 203, 210)}, "a2 b2"},
		"a shard that was never uploaded":    {parts{part("a1", 100, 200), part("a2", 200, 900)}, parts{part("b1", 101, 195)}, "a1 b1"},
		"a shard that was about to follow":   {parts{part("a1", 100, 200), part("a2", 200, 900)}, parts{part("b1", 101, 220)}, "a1 b1"},
		"half of the first checkpoint":       {parts{blank(100), part("a1", 100, 200)}, parts{blank(101)}, ""},
		"both write on SIGTERM":              {parts{part("a1", 100, 150), last(part("a2", 151, 151))}, parts{part("b1", 100, 150), last(part("b2", 170, 170))}, "a2 b2"},
		"only the survivor does":             {parts{part("a1", 100, 150), last(part("a2", 151, 151))}, parts{part("b1", 100, 149)}, "a1 b1"},
		"a replica that wrote once":          {parts{part("a1", 100, 200), part("a2", 200, 300), part("a3", 300, 310)}, parts{part("b", 1, 310)}, "a2 b"},
		"a copy of rank 0's configuration":   {parts{part("c", 1, 100), with(part("a1", 100, 101), also("c"))}, parts{part("c", 1, 5)}, "a1 c"},
		"one that has begun its shard since": {parts{part("c", 1, 100), with(part("a1", 100, 101), also("c"))}, parts{with(part("c", 1, 101), func(p *store.Part) { p.Over = true })}, "c"},
		"a replica that begins late":         {parts{with(part("a5", 500, 510), func(p *store.Part) { p.Chosen = true })}, parts{blank(505)}, "a5"},
	} {
		if journals := journalsOf(test.a, test.b); names(Choose(journals), journals) != test.want {
			t.Errorf("%s: got %q, want %q", name, names(Choose(journals), journals), test.want)
		}
	}
}

func TestAReplicaThatLeftHoldsNothingUp(t *testing.T) {
	journals := journalsOf([]store.Part{part("a1", 100, 200), part("a9", 900, 910)}, []store.Part{part("b1", 100, 150)})
	if got := names(Choose(journals), journals); got != "a1 b1" {
		t.Errorf("while it may only be slow, got %q", got)
	}
	journals[1].EndedAt = at(150)
	if got := names(Choose(journals), journals); got != "a9" {
		t.Errorf("got %q", got)
	}
}

func TestALateStarterGetsWhatTheOthersBeganWith(t *testing.T) {
	inNext := func(p *store.Part) { p.Attempt = 1 }
	journals := journalsOf([]store.Part{part("a1", 100, 100), with(part("a2", 200, 210), inNext)})
	journals[0].Attempt = 1
	if got := names(chooseBefore(journals, "1", 1), journals); got != "a1" {
		t.Errorf("got %q", got)
	}
	journals[0].Parts = journals[0].Parts[1:]
	if got := names(chooseBefore(journals, "1", 1), journals); got != "a2" {
		t.Errorf("once that is gone, got %q", got)
	}
}

// Replicas write each generation within less than half a period of each other, upload some of them, and fall silent at any moment.
func TestGenerationsAreNeverMixed(t *testing.T) {
	complete := 0
	for seed := range uint64(5000) {
		random := rand.New(rand.NewPCG(seed, 0))
		period := 0.1 + 200*random.Float64()*random.Float64()
		skew := min(period/3, lateness.Seconds()) * random.Float64()
		var all [][]store.Part
		for replica := range 2 + random.IntN(3) {
			var times []float64
			for generation := range 12 {
				times = append(times, float64(generation+1)*period+skew*random.Float64())
			}
			silent, parts := (1+10*random.Float64())*period+skew, []store.Part{blank(times[0])}
			for generation, from := range times {
				if from < silent && random.IntN(4) > 0 {
					parts = append(parts, part(fmt.Sprint(generation, "/", replica), from, min(times[generation+1], silent)))
				}
			}
			all = append(all, parts)
		}
		journals := journalsOf(all...)
		var generations []string
		for _, entry := range Choose(journals).Entries(journals) {
			generations = append(generations, strings.Split(entry.Path, "/")[0])
		}
		if len(generations) == 0 {
			continue
		}
		if complete++; len(generations) != len(all) || len(slices.Compact(generations)) > 1 {
			t.Fatalf("seed %d: %d replicas gave %q", seed, len(all), names(Choose(journals), journals))
		}
	}
	if complete < 2500 {
		t.Errorf("only %d histories had a checkpoint", complete)
	}
}

func TestNames(t *testing.T) {
	for name, want := range map[string][2]bool{
		"log.txt": {true, false}, "out/train_log.txt": {true, false}, "log.txt.rank1": {true, false}, "step.txt": {}, "catalog.txt": {},
		"step-1.tmp/model.bin": {false, true}, "tmp-checkpoint-5/a": {false, true}, "ckpt-1_temp/part": {false, true}, "low_temp/a.tmpl": {},
	} {
		if got := [2]bool{isLog(name), isDraft(name)}; got != want {
			t.Errorf("%s: log and draft are %v", name, got)
		}
	}
}
