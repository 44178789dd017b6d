package metrics

import (
	"bytes"
	"cmp"
	"fmt"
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

	tracks        [sources]map[string]*ranked
	order         []*ranked
	run, count    int
	restarted     bool
	thinned, full bool

	line
	bars
	plain []byte
}

// ranked holds the tracks of one name, by the rank that the script gave with them.
type ranked struct {
	source source
	name   string
	ranks  []int
	tracks []*track
}

// Restart says that what follows is from a new start of the script.
func (r *Reader) Restart() {
	r.run, r.restarted, r.line, r.bars = r.run+1, true, line{}, bars{}
}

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
		r.readLine(from, stamp, text)
	}
}

func (r *Reader) readPatterns(from source, at int64, text []byte) {
	for _, pattern := range r.Patterns {
		for _, match := range pattern.FindAllSubmatch(text, -1) {
			if value, n := number(bytes.TrimSpace(match[2])); n > 0 {
				r.add(from, bytes.TrimSpace(match[1]), 0, entry{nowhere, value, at}, false)
			}
		}
	}
}

func (r *Reader) add(from source, name []byte, rank int, e entry, redrawn bool) {
	named, known := r.tracks[from][string(name)]
	if !known {
		named = r.begin(from, string(name))
	}
	if named == nil {
		return
	}
	i := slices.Index(named.ranks, rank)
	if i < 0 && len(named.ranks) >= MaxSeries {
		return
	} else if i < 0 {
		i, named.ranks, named.tracks = len(named.ranks), append(named.ranks, rank), append(named.tracks, &track{run: r.run})
	}
	t := named.tracks[i]
	before := len(t.entries)
	t.add(e, r.run, redrawn)
	if r.count += len(t.entries) - before; r.count > cmp.Or(r.Limit, DefaultLimit) {
		r.thin()
	}
}

// begin returns nil for a name that is not kept.
func (r *Reader) begin(from source, name string) *ranked {
	if name == "" || len(name) > maxName || strings.ToValidUTF8(name, "") != name || strings.ContainsFunc(name, unicode.IsControl) ||
		r.Wanted != nil && !slices.ContainsFunc(r.Wanted, func(wanted string) bool { return Answers(name, wanted) || Answers(sourceNames[from]+"/"+name, wanted) }) {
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
	for _, named := range r.order {
		name := named.name
		if slices.ContainsFunc(r.tracks[:named.source], func(earlier map[string]*ranked) bool { return earlier[name] != nil }) {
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
