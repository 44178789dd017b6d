package checkpoint

import (
	"maps"
	"slices"
	"time"
)

const (
	// lookInterval is the least time between two looks at the folder.
	lookInterval = 50 * time.Millisecond
	// longestPause is the most that a folder must rest for a checkpoint to have ended.
	// For a script that rests less, half of its longest recent rest will do.
	longestPause = 2 * time.Second
	// Rests are recent for memory, or for shortMemory while the script replaces files as young as that.
	memory, shortMemory = time.Minute, 5 * time.Second
	// A checkpoint that is smaller than the last one may be waiting for its remainder. It must rest for doubt, or be behind for longestDoubt.
	doubt, longestDoubt = time.Minute, 10 * time.Minute
	// breath is how long a rank must outlive a write to have finished it.
	breath = 250 * time.Millisecond
	// oneWrite is as much as a program writes at once or not at all.
	oneWrite = 4096
)

// volume is how much one checkpoint wrote.
type volume struct {
	files int
	bytes int64
}

func (v volume) shortOf(last volume) bool {
	return v.files < last.files || v.bytes+oneWrite < last.bytes-last.bytes/10 || v.bytes == 0 && last.bytes > 0
}

type rest struct {
	end    time.Time
	length time.Duration
}

// pace tells from looks at a folder where one checkpoint ends. It touches nothing.
type pace struct {
	look
	// The folder has been like this, with nothing open, from from until seen.
	from, seen time.Time
	// interrupted says that a file was open at the look before.
	interrupted bool

	// whole is the last checkpoint, and wrote what it took. Since dirty, if that is not zero, the folder has been different.
	whole listing
	wrote volume
	dirty time.Time

	rests []rest
	// born says when files were first seen closed, and replaced when young ones were replaced or deleted.
	born     map[stamp]time.Time
	replaced []time.Time
}

func newPace(start look, now time.Time) *pace {
	return &pace{look: start, from: now, seen: now, whole: start.files, born: map[stamp]time.Time{}}
}

// observe takes the next look, and reports whether the folder has rested since the one before.
func (p *pace) observe(l look, now time.Time) (rested bool) {
	same := maps.Equal(l.files, p.files)
	rested, p.interrupted = same && !l.busy() && !p.busy(), p.obstacle != ""
	if !rested {
		if p.stood() >= lookInterval {
			p.rests = append(p.rests, rest{now, p.stood()})
		}
		if p.dirty.IsZero() {
			p.dirty = now
		}
		p.from = lastWrite(l, p.look, p.seen, now)
		p.noteReplaced(l, now)
	}
	p.look, p.seen = l, now
	p.replaced = slices.DeleteFunc(p.replaced, func(at time.Time) bool { return now.Sub(at) > shortMemory })
	recent := memory
	if len(p.replaced) >= 2 {
		recent = shortMemory
	}
	p.rests = slices.DeleteFunc(p.rests, func(r rest) bool { return now.Sub(r.end) > recent && !rested })
	return rested
}

// lastWrite is when a folder last changed between two looks. Files' own times are finer than ours.
func lastWrite(l, before look, after, now time.Time) time.Time {
	var last time.Time
	for name, file := range l.files {
		if modified := time.Unix(0, file.modified); file != before.files[name] && modified.After(last) {
			last = modified
		}
	}
	if l.busy() || !last.After(after) || last.After(now) {
		return now
	}
	return last
}

func (p *pace) noteReplaced(l look, now time.Time) {
	born := map[stamp]time.Time{}
	for name, file := range l.files {
		if at, known := p.born[file]; known {
			born[file] = at
		} else if l.obstacle == "" && file != p.whole[name] {
			born[file] = now
		}
	}
	young := false
	for name, file := range p.files {
		if at, known := p.born[file]; known && born[file].IsZero() {
			young = young || now.Sub(at) < shortMemory
			// The script has gone round again, so what seemed a beginning was all there was.
			if written := p.written(); file != p.whole[name] && written.shortOf(p.wrote) && p.stood() >= p.pause() {
				p.wrote = written
			}
		}
	}
	if p.born = born; young {
		p.replaced = append(p.replaced, now)
	}
}

func (p *pace) stood() time.Duration { return p.seen.Sub(p.from) }

// pause is how long the folder must rest after a checkpoint.
func (p *pace) pause() time.Duration {
	var longest time.Duration
	for _, r := range p.rests {
		longest = max(longest, r.length)
	}
	if len(p.replaced) < 2 && p.seen.Sub(p.dirty) < memory { // nothing says yet that the script never rests
		longest = max(longest, 2*breath)
	}
	return min(longest/2, longestPause)
}

func (p *pace) written() (v volume) {
	for name, file := range p.files {
		if file != p.whole[name] {
			v.files, v.bytes = v.files+1, v.bytes+file.size
		}
	}
	return v
}

// short reports whether less was written than for the last checkpoint. A script
// that has only deleted may have made room for a checkpoint that is yet to come.
func (p *pace) short() bool {
	if written := p.written(); written.files > 0 {
		return written.shortOf(p.wrote)
	}
	return len(p.files) < len(p.whole)
}

// ripe reports whether the folder holds a checkpoint that is not yet accepted.
func (p *pace) ripe() bool {
	return !p.dirty.IsZero() && p.obstacle == "" && p.stood() >= p.pause() &&
		(!p.short() || p.stood() >= doubt && !p.drafting || p.seen.Sub(p.dirty) >= longestDoubt && p.written().files > 0)
}

// accept takes the folder for a checkpoint.
func (p *pace) accept() {
	if written := p.written(); written.files > 0 {
		p.wrote = written
	}
	p.whole, p.dirty = p.files, time.Time{}
}
