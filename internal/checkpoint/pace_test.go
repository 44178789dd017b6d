package checkpoint

import (
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"testing"
	"time"
)

// play is a script and a pace, on a clock of their own.
type play struct {
	*rhythm
	now      time.Time
	folder   look
	writes   uint64
	accepted []string
}

func newPlay() *play {
	p := &play{now: epoch, folder: look{files: listing{}}}
	p.rhythm = newRhythm(look{}, p.now)
	return p
}

func (p *play) wait(duration time.Duration) {
	for end := p.now.Add(duration); p.now.Before(end); {
		p.now = p.now.Add(lookInterval)
		p.glance()
		if p.ripe() {
			p.accept()
			p.accepted = append(p.accepted, p.state())
		}
	}
}

func (p *play) glance() {
	seen := p.folder
	seen.files = maps.Clone(seen.files)
	seen.open = map[string]bool{"a": seen.obstacle != ""}
	p.observe(seen, p.now)
}

// state gives each file's generation.
func (p *play) state() (state string) {
	for _, name := range slices.Sorted(maps.Keys(p.files)) {
		state += fmt.Sprintf("%s%d", name, p.files[name].mode)
	}
	return state
}

// write keeps the generation in the file's mode.
func (p *play) write(name string, generation int, size int64) {
	p.writes++
	p.folder.files[name] = stamp{inode: p.writes, size: size, modified: p.now.UnixNano(), mode: fs.FileMode(generation)}
}

func (p *play) expect(t *testing.T, want ...string) {
	t.Helper()
	if !slices.Equal(p.accepted, want) {
		t.Errorf("accepted %q, want %q", p.accepted, want)
	}
}

const large = 1 << 20

func TestFilesOfOneCheckpointAreTakenTogether(t *testing.T) {
	p := newPlay()
	for generation, between := range []time.Duration{time.Second, time.Second, 20 * time.Second} {
		p.wait(10 * time.Minute)
		p.write("a", generation, large)
		p.wait(between)
		p.write("b", generation, large)
	}
	p.wait(longestPause + lookInterval)
	p.expect(t, "a0b0", "a1b1", "a2b2")
}

func TestAStatusFileDoesNotSplitACheckpoint(t *testing.T) {
	p := newPlay()
	p.wait(time.Second)
	for generation := range 6 {
		for range 40 {
			p.write("status", 0, 100)
			p.wait(100 * time.Millisecond)
		}
		p.write("a", generation, large)
		p.wait(400 * time.Millisecond)
		p.write("b", generation, large)
	}
	p.accepted = slices.DeleteFunc(slices.Compact(p.accepted), func(state string) bool { return state == "status0" })
	p.expect(t, "a0b0status0", "a1b1status0", "a2b2status0", "a3b3status0", "a4b4status0")
}

func TestAnOpenFileIsNoCheckpoint(t *testing.T) {
	p := newPlay()
	p.write("a", 1, large)
	p.folder.obstacle = "open"
	p.wait(time.Hour)
	p.expect(t)
	p.folder.obstacle = ""
	p.wait(time.Second)
	p.expect(t, "a1")
}

func TestASmallerCheckpointIsTakenInTheEnd(t *testing.T) {
	p := newPlay()
	p.write("a", 1, large)
	p.wait(time.Hour)
	p.write("a", 2, large/2)
	p.wait(doubt - time.Second)
	p.expect(t, "a1")
	p.wait(2 * time.Second)
	p.expect(t, "a1", "a2")
}

func TestAFolderThatIsNeverQuietIsTakenBetweenCheckpoints(t *testing.T) {
	p := newPlay()
	p.wait(time.Minute)
	for generation := range 20 {
		p.write("a", generation, large)
		p.wait(100 * time.Millisecond)
		p.write("b", generation, large)
		p.wait(400 * time.Millisecond)
	}
	if len(p.accepted) < 9 {
		t.Errorf("in 10 s it accepted only %q", p.accepted)
	}
	for i, state := range slices.Backward(p.accepted) {
		if generation := 20 - len(p.accepted) + i; state != fmt.Sprintf("a%db%[1]d", generation) {
			t.Fatalf("accepted %q", p.accepted)
		}
	}
}

func TestAFolderThatChangesBetweenAnyTwoLooksIsTaken(t *testing.T) {
	for name, test := range map[string]struct {
		rotates bool
		within  time.Duration
	}{"delete the previous": {true, shortMemory}, "keep all": {false, memory}} {
		p := newPlay()
		p.wait(time.Minute)
		for start, generation := p.now, 0; len(p.accepted) == 0; generation++ {
			if p.write(fmt.Sprint(generation), generation, large); test.rotates {
				delete(p.folder.files, fmt.Sprint(generation-1))
			}
			if p.wait(lookInterval); p.now.Sub(start) > test.within+time.Second {
				t.Fatalf("%s: nothing was accepted in %s", name, test.within)
			}
		}
	}
}

func TestWhatTheRanksLeaveIsTrustedOnlyIfTheyFinishedIt(t *testing.T) {
	nothing, whole := func(*play) {}, func(p *play) { p.write("a", 2, large); p.write("b", 2, large) }
	open := func(p *play) { whole(p); p.folder.obstacle = "open"; p.wait(time.Second) }
	closed := func(p *play) { p.folder.obstacle = "" }
	for name, test := range map[string]struct {
		before, after func(*play)
		cause         Cause
		end           Ending
		want          bool
	}{
		"an error after a checkpoint":    {whole, nothing, Failed, Ending{}, true},
		"an error between two files":     {func(p *play) { p.write("a", 2, large) }, nothing, Failed, Ending{}, false},
		"an error after making room":     {func(p *play) { clear(p.folder.files); p.wait(10 * time.Second) }, nothing, Failed, Ending{}, false},
		"an error within a file":         {func(p *play) { whole(p); p.write("b", 2, large/2) }, nothing, Failed, Ending{}, false},
		"an error with a file open":      {func(p *play) { open(p); closed(p) }, nothing, Failed, Ending{}, false},
		"killed as it wrote":             {whole, nothing, Killed, Ending{Killed: true}, false},
		"killed a moment later":          {func(p *play) { whole(p); p.wait(2 * breath) }, nothing, Killed, Ending{Killed: true}, true},
		"stopped as it wrote":            {open, closed, Stopped, Ending{Terminated: true}, false},
		"stopped, and went on to finish": {open, func(p *play) { whole(p); closed(p) }, Stopped, Ending{}, true},
		"a small one on SIGTERM":         {nothing, func(p *play) { p.write("c", 2, 1) }, Stopped, Ending{Terminated: true}, true},
		"a handler that fails half way":  {nothing, func(p *play) { p.write("a", 2, large) }, Stopped, Ending{Failed: true}, false},
		"a handler that only deletes":    {nothing, func(p *play) { clear(p.folder.files) }, Stopped, Ending{}, false},
		"one that outlasts the grace":    {nothing, whole, Stopped, Ending{Killed: true}, false},
	} {
		p := newPlay()
		p.write("a", 1, large)
		p.write("b", 1, large)
		p.wait(time.Hour)
		test.before(p)
		p.glance()
		halted := p.halt(test.cause)
		test.after(p)
		p.glance()
		if got, _ := p.trusts(halted, test.end); got != test.want {
			t.Errorf("%s: trusted is %v", name, got)
		}
	}
}
