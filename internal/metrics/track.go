package metrics

import (
	"cmp"
	"math"
	"slices"
)

// absent is the epoch or the step of a value that came without.
const absent = -math.MaxFloat64

// place is where in its training a script says that it is.
type place struct{ epoch, step float64 }

var nowhere = place{absent, absent}

func (p place) compare(other place) int {
	if p.epoch != absent && other.epoch != absent && (p.epoch != other.epoch || p.step == absent || other.step == absent) {
		return cmp.Compare(p.epoch, other.epoch)
	}
	return cmp.Compare(p.step, other.step)
}

type entry struct {
	place
	value float64
	at    int64
}

// track is a series in the making.
type track struct {
	entries []entry
	// run is the last in which it got a value.
	run int
	// retraced is how many earlier entries a restarted script that does not say where it is has yet to be compared with.
	retraced int
	// resuming holds until a restarted script says where it is. undone is what its first place has dropped, until it gives a second.
	resuming bool
	undone   []entry
}

// manner is how a value came by its place.
type manner int

const (
	asSaid manner = iota
	// redrawn replaces the value of its place.
	redrawn
	// counted has a place that we gave it, which does not show whether a restart has gone back.
	counted
)

// add takes a value of a run.
func (t *track) add(e entry, run int, how manner) {
	says := e.place != nowhere && how != counted
	if run != t.run {
		if t.run, t.resuming, t.retraced, t.undone = run, true, 0, nil; !says {
			t.retraced = len(t.entries)
		}
	} else if t.retraced > 0 && t.retraced < len(t.entries) && !says {
		t.retrace(e)
	}
	if says && t.resuming {
		t.rewind(e)
	} else if says && t.undone != nil {
		t.restore(e)
	}
	if last := len(t.entries) - 1; last >= 0 && e.place != nowhere && t.entries[last].place == e.place && (how == redrawn || t.entries[last].value == e.value) {
		t.entries[last] = e
		return
	} else if len(t.entries) == cap(t.entries) { // append's own growth would copy a long series five times over
		t.entries = append(make([]entry, 0, 2*len(t.entries)+1), t.entries...)
	}
	t.entries = append(t.entries, e)
}

// rewind drops what a restarted script is about to do again.
func (t *track) rewind(first entry) {
	keep := len(t.entries)
	for keep > 0 && (t.entries[keep-1].place == nowhere || t.entries[keep-1].compare(first.place) >= 0) {
		keep--
	}
	t.entries, t.undone, t.resuming, t.retraced = t.entries[:keep], slices.Clone(t.entries[keep:]), false, 0
}

// restore puts back what a run has leapt over, as one does that evaluates at step 0 and then resumes.
func (t *track) restore(second entry) {
	last, undone := len(t.entries)-1, t.undone
	leapt := slices.IndexFunc(undone, func(e entry) bool { return e.place == nowhere || e.compare(second.place) >= 0 })
	if leapt < 0 {
		leapt = len(undone)
	}
	if t.undone = nil; leapt > 0 && undone[leapt-1].compare(t.entries[last].place) > 0 {
		t.entries = append(t.entries[:last], undone[:leapt]...)
	}
}

// retrace is rewind by values alone: if a run's first two differ, and came before in that order, it has gone back to there.
func (t *track) retrace(second entry) {
	earlier, first := t.entries[:t.retraced], t.entries[t.retraced]
	t.retraced = 0
	for i := len(earlier) - 2; i >= 0 && first.value != second.value; i-- {
		if earlier[i].value == first.value && earlier[i+1].value == second.value {
			t.entries = append(t.entries[:i], first)
			return
		}
	}
}

// thin halves the entries. Of every four it keeps the lowest and the highest, so spikes stay, and it keeps the first and the last ones.
func (t *track) thin() {
	const spared = 1024
	if len(t.entries) < 4*spared {
		return
	}
	kept, rest := t.entries[:spared], t.entries[spared:]
	for ; len(rest) > 4; rest = rest[4:] {
		low, high := 0, 0
		for i, e := range rest[:4] {
			if e.value < rest[low].value || math.IsNaN(rest[low].value) {
				low = i
			}
			if e.value > rest[high].value || math.IsNaN(rest[high].value) {
				high = i
			}
		}
		if kept = append(kept, rest[min(low, high)]); low != high {
			kept = append(kept, rest[max(low, high)])
		}
	}
	t.entries, t.retraced = slices.Clone(append(kept, rest...)), 0
}

// number gives each entry its step.
func (t *track) number() (Unit, []Point) {
	unit, position := Reports, func(entry) float64 { return absent }
	if slices.ContainsFunc(t.entries, func(e entry) bool { return e.step != absent }) {
		unit, position = Steps, func(e entry) float64 { return e.step }
	} else if slices.ContainsFunc(t.entries, func(e entry) bool { return e.epoch != absent }) {
		unit, position = Epochs, func(e entry) float64 { return e.epoch }
	}
	points := make([]Point, len(t.entries))
	// A count that starts again, with each epoch or a second fit, goes on from where it was.
	offset, first, highest, epoch, sorted := 0.0, absent, absent, absent, true
	for i, e := range t.entries {
		own := position(e)
		switch {
		case own == absent && i > 0:
			if points[i].Step = points[i-1].Step; e.place == nowhere {
				points[i].Step++
			}
		case own == absent && unit == Reports:
			points[i].Step = 1
		case own != absent:
			if first == absent {
				first, highest = own, own
			} else if own <= highest && unit == Steps && e.epoch > epoch && epoch != absent || own <= first && highest > first {
				offset, first, highest = offset+highest+max(1-own, 0), own, own
			}
			highest, epoch, points[i].Step = max(highest, own), e.epoch, offset+own
		}
		points[i].Value, points[i].At = e.value, e.at
		sorted = sorted && (i == 0 || points[i].Step >= points[i-1].Step)
	}
	if !sorted {
		slices.SortStableFunc(points, func(a, b Point) int { return cmp.Compare(a.Step, b.Step) })
	}
	if unit == Epochs {
		spread(points)
	}
	return unit, points
}

// spread shares an epoch out among its several values.
func spread(points []Point) {
	for len(points) > 0 {
		count := 1
		for count < len(points) && points[count].Step == points[0].Step {
			count++
		}
		width := 1.0
		if count < len(points) {
			width = min(width, points[count].Step-points[0].Step)
		}
		for i := range count {
			points[i].Step += width * float64(i) / float64(count)
		}
		points = points[count:]
	}
}
