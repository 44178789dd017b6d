package metrics

import (
	"bytes"
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/trainyard-ml/trainyard/internal/metrics/events"
)

const (
	// MaxSeries and maxName are the most series of a replica, and the most bytes in a name.
	MaxSeries, maxName = 1000, 128
	// DefaultLimit is how many points a Reader holds before it thins the longest series.
	DefaultLimit = 5_000_000
)

// source is how a script gave a value. Where two have one name the earlier keeps it, and the later is named after itself.
type source int

const (
	relayed source = iota
	stated
	tensorBoard
	table
	bar
	prose
	sources
)

var sourceNames = [sources]string{"", "printed", "tensorboard", "csv", "bar", "text"}

// Echoes is 0 for a script's own metric, 1 for one that another source gave first, and 2 for what a replica used.
func Echoes(name string) int {
	if strings.Contains("/"+name, "/"+UsagePrefix) {
		return 2
	} else if slices.ContainsFunc(sourceNames[stated:], func(from string) bool { return strings.Contains("/"+name, "/"+from+"/") }) {
		return 1
	}
	return 0
}

// Reader gathers the series of one replica, from its runs in their order.
type Reader struct {
	// Wanted, if set, names the only series to keep.
	Wanted []string
	// Patterns, if set, replace the usual reading of lines. Their first two groups are a name and a value.
	Patterns []*regexp.Regexp
	// Limit, if set, replaces DefaultLimit.
	Limit int

	tracks [sources]map[string]*ranked
	order  []*ranked
	// unwanted holds names that are not kept, as the names of the others depend on them.
	unwanted      map[sourced]bool
	run, count    int
	restarts      []time.Time
	thinned, full bool

	line
	bars
	counters   map[string]*counter
	plain, key []byte
}

type sourced struct {
	source source
	name   string
}

// ranked holds the tracks of one name, by the rank that the script gave with them.
type ranked struct {
	source source
	name   string
	// short, if set, is the name without its split. It is used unless another series has it too.
	short  string
	ranks  []int
	tracks []*track
}

// Restart says that what follows is from a new start of the script, by which time the one before had ended.
func (r *Reader) Restart(at time.Time) {
	r.run, r.restarts, r.line, r.bars = r.run+1, append(r.restarts, at), line{}, bars{}
	for key, c := range r.counters {
		if c.earlier == 0 { // a lone bar says where it is
			delete(r.counters, key)
		} else {
			c.begin()
		}
	}
}

// End says that the script will print no more, so that a bar which it has left unfinished counts.
func (r *Reader) End() { r.endEpochBar() }

// Line reads a line of a log, or one state of a bar.
func (r *Reader) Line(at time.Time, text []byte) {
	from, stamp := stated, at.UnixMilli()
	if at.IsZero() {
		stamp = 0
	}
	if _, rest, found := bytes.Cut(text, []byte(events.RelayMark)); found {
		from, text = relayed, rest
	}
	if bytes.IndexByte(text, escape) >= 0 || bytes.IndexByte(text, '\b') >= 0 {
		r.plain = appendPlain(r.plain[:0], text)
		text = r.plain
	}
	switch {
	case len(r.Patterns) > 0:
		r.readPatterns(from, stamp, text)
	case r.inTraceback(text):
	case from != stated || !r.readBar(at, stamp, text):
		r.endEpochBar()
		r.readLine(from, stamp, text)
	}
}

func (r *Reader) readPatterns(from source, at int64, text []byte) {
	for _, pattern := range r.Patterns {
		for _, match := range pattern.FindAllSubmatch(text, -1) {
			if value, n := number(bytes.TrimSpace(match[2])); n > 0 {
				r.add(from, label{name: bytes.TrimSpace(match[1])}, entry{nowhere, value, at}, asSaid)
			}
		}
	}
}

// label says which series a value is of.
type label struct {
	name []byte
	// split is the data that the line is about, such as "val". Unless it is always part of the name, it is so only to tell two series apart.
	split  []byte
	always bool
	rank   int
}

func (r *Reader) add(from source, of label, e entry, how manner) {
	key := of.name
	if of.split != nil {
		r.key = append(append(append(r.key[:0], bytes.ToLower(of.split)...), '/'), of.name...)
		key = r.key
	}
	named, known := r.tracks[from][string(key)]
	if !known {
		if r.unwanted[sourced{from, string(key)}] {
			return
		} else if named = r.begin(from, string(key), string(of.name)); named == nil {
			return
		} else if of.split != nil && !of.always {
			named.short = string(of.name)
		}
	}
	i := slices.Index(named.ranks, of.rank)
	switch {
	case i >= 0:
	case len(named.tracks) > 0 && named.tracks[0].entries[0].place != e.place: // ranks begin together, so this "rank" is something else
		i = 0
	case len(named.ranks) >= MaxSeries:
		return
	default:
		i, named.ranks, named.tracks = len(named.ranks), append(named.ranks, of.rank), append(named.tracks, &track{run: r.run})
	}
	t := named.tracks[i]
	before := len(t.entries)
	t.add(e, r.run, how)
	if r.count += len(t.entries) - before; r.count > cmp.Or(r.Limit, DefaultLimit) {
		r.thin()
	}
}

// begin returns nil for a name that is not kept.
func (r *Reader) begin(from source, name, short string) *ranked {
	isHidden := func(letter rune) bool { return unicode.In(letter, unicode.Cc, unicode.Bidi_Control) }
	if name == "" || len(name) > maxName || strings.ToValidUTF8(name, "") != name || strings.ContainsFunc(name, isHidden) {
		return nil
	}
	if r.Wanted != nil && !slices.ContainsFunc(r.Wanted, func(wanted string) bool { return Answers(sourceNames[from]+"/"+name, wanted) || Answers(wanted, short) }) {
		if r.unwanted == nil {
			r.unwanted = map[sourced]bool{}
		}
		if len(r.unwanted) < MaxSeries {
			r.unwanted[sourced{from, name}] = true
		}
		return nil
	} else if len(r.order) == MaxSeries {
		r.full = true
		return nil
	}
	if r.tracks[from] == nil {
		r.tracks[from] = map[string]*ranked{}
	}
	named := &ranked{source: from, name: name}
	r.tracks[from][name], r.order = named, append(r.order, named)
	return named
}

// thin makes room in the longer series. If those are all short, it lets them grow instead.
func (r *Reader) thin() {
	before, usual := r.count, r.count/len(r.order)/2
	for _, named := range r.order {
		for _, t := range named.tracks {
			if length := len(t.entries); length >= usual/len(named.tracks) {
				t.thin()
				r.count -= length - len(t.entries)
			}
		}
	}
	if r.thinned = r.thinned || r.count < before; r.count > before*7/8 {
		r.Limit = 2 * before
	}
}

// Series returns what has been read. A replica's later ranks count as replicas of their own.
func (r *Reader) Series(replica string) (all []Series) {
	ends := map[string]int{}
	for other := range r.unwanted {
		ends[path.Base(other.name)]++
	}
	for _, named := range r.order {
		ends[path.Base(named.name)]++
	}
	for _, named := range r.order {
		name := named.name
		if named.short != "" && ends[path.Base(name)] == 1 {
			name = named.short
		} else if slices.ContainsFunc(r.tracks[:named.source], func(earlier map[string]*ranked) bool { return earlier[name] != nil }) {
			name = sourceNames[named.source] + "/" + name
		}
		for i, rank := range slices.Sorted(slices.Values(named.ranks)) {
			series := Series{Name: name, Replica: replica}
			if series.Unit, series.Points = named.tracks[slices.Index(named.ranks, rank)].number(); i > 0 {
				series.Replica = fmt.Sprintf("%s.rank-%d", replica, rank)
			}
			all = append(all, series)
		}
	}
	return all
}

// Warnings says what was left out.
func (r *Reader) Warnings() (warnings []string) {
	if r.full {
		warnings = append(warnings, fmt.Sprintf("it reports more than %d names, and the later ones are left out; put what varies in the value, not the name", MaxSeries))
	}
	if r.thinned {
		warnings = append(warnings, "it has too many points, so its longest series are thinned to their highs and lows")
	}
	return warnings
}
