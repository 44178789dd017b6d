package checkpoint

import "time"

// minorRatio is how much smaller than the largest file one must be to be minor.
const minorRatio = 10

// rhythm is the pace of a folder, and that of its large files alone. A checkpoint must satisfy both, so that
// a status file that changes at every step does not make each step look like the end of a checkpoint.
type rhythm struct {
	*pace
	large *pace
	// largest is the size of the largest file seen so far.
	largest int64
	// quiet is when the folder last had no changes, or had rested after them.
	quiet time.Time
}

func newRhythm(start look, now time.Time) *rhythm {
	large, largest := largeFiles(start)
	return &rhythm{pace: newPace(start, now), large: newPace(large, now), largest: largest}
}

func largeFiles(l look) (large look, largest int64) {
	for _, file := range l.files {
		largest = max(largest, file.size)
	}
	large = look{files: listing{}, drafting: l.drafting}
	for name, file := range l.files {
		if file.size >= largest/minorRatio {
			if large.files[name] = file; l.open[name] {
				large.obstacle = l.obstacle
			}
		}
	}
	return large, largest
}

func (r *rhythm) observe(l look, now time.Time) (rested bool) {
	large, largest := largeFiles(l)
	if r.large.observe(large, now); r.largest > 0 && largest/minorRatio > r.largest { // all that came before was minor
		r.large.rests, r.large.replaced = []rest{{now, 2 * longestPause}}, nil
	}
	r.largest = max(r.largest, largest)
	if r.large.ripe() && l.obstacle == "" {
		r.large.accept()
	}
	if r.dirty.IsZero() || r.stood() >= longestPause {
		r.quiet = now
	}
	return r.pace.observe(l, now)
}

// ripe waits no longer than longestPause for the minor files to rest, once the large ones have.
func (r *rhythm) ripe() bool {
	restless := !r.dirty.IsZero() && r.seen.Sub(r.quiet) >= longestPause && r.stood() < longestPause && !r.busy() && r.written().files > 0
	return r.large.dirty.IsZero() && (r.pace.ripe() || restless && len(r.large.files) < len(r.files))
}

func (r *rhythm) short() bool { return r.pace.short() || r.large.short() }

// forget takes a file out of all that was seen, so that its going is no change.
func (r *rhythm) forget(name string) {
	for _, files := range []listing{r.files, r.whole, r.large.files, r.large.whole} {
		delete(files, name)
	}
}
