package metrics

import (
	"bytes"
	"regexp"
	"time"
)

var (
	tqdmBar = regexp.MustCompile(`^(.*?)(?:\d+%)?\|[^|]*\| *(\d+)/(\d+|\?) \[[^,\]]*,[^,\]]*(?:, (.*))?\]`)
	// countingBar is tqdm's when it does not know the total.
	countingBar = regexp.MustCompile(`^(.*?)(\d+)(it) \[[^,\]]*,[^,\]]*(?:, (.*))?\]`)
	richBar     = regexp.MustCompile(`^Epoch (\d+)/-?\d+ +[━╸╺ ]*\d+/\S+ .*?it/s(.*)`)
	// resultRow is in the table that Lightning prints after test and validate.
	resultRow = regexp.MustCompile(`^│ +(\S+) +│ +(\S+) +│`)
)

// bars is what is known of the progress bars so far.
type bars struct {
	keras kerasBars
	// Of tqdm's bars of epochs: the last one's values, and the state that counts if its bar ends unfinished.
	said    string
	pending *epochState
	// richEpoch is the place of the indented lines that follow, while inRich.
	richEpoch float64
	inRich    bool
}

// readBar reports whether a line is a progress bar's.
func (r *Reader) readBar(when time.Time, stamp int64, text []byte) bool {
	if r.inRich = r.inRich && bytes.HasPrefix(text, []byte("        ")); r.inRich {
		r.addAll(text, ':', "", nil, entry{place{r.richEpoch, absent}, 0, stamp}, redrawn)
		return true
	}
	switch first := at(text, skipSpaces(text, 0)); {
	case isDigit(first) && bytes.Contains(text, []byte(" - ")) && r.readKeras(when, stamp, text):
		return true
	case bytes.HasPrefix(text, []byte("│")):
		if row := resultRow.FindSubmatch(text); row != nil {
			if value, n := number(row[2]); n == len(row[2]) {
				r.add(bar, label{name: row[1]}, entry{nowhere, value, stamp}, asSaid)
			}
		}
		return true
	case bytes.IndexByte(text, '/') < 0,
		!bytes.Contains(text, []byte("it/s")) && !bytes.Contains(text, []byte("/s]")) && !bytes.Contains(text, []byte("s/it")) && !bytes.Contains(text, []byte("%|")):
		r.keras.noteEpochLine(text)
		return false
	}
	if match := richBar.FindSubmatch(text); match != nil {
		r.richEpoch, _ = number(match[1])
		r.inRich = true
		r.addAll(match[2], ':', "", nil, entry{place{r.richEpoch, absent}, 0, stamp}, redrawn)
		return true
	}
	for _, pattern := range []*regexp.Regexp{tqdmBar, countingBar} {
		if match := pattern.FindSubmatch(text); match != nil {
			r.readTqdm(stamp, bytes.TrimSpace(match[1]), match[2], match[3], match[4])
			r.readLine(stated, stamp, text[len(match[0]):]) // what was printed behind it
			return true
		}
	}
	return false
}

// addAll adds the pairs of a bar that have a sign.
func (r *Reader) addAll(text []byte, sign byte, prefix string, split []byte, e entry, how manner) {
	r.pairs = r.pairs[:0]
	r.scanPairs(text, split)
	for _, p := range r.pairs {
		if e.value = p.value; p.sign == sign && p.total == 0 && roleOf(p.name) == isValue {
			r.add(bar, label{name: append([]byte(prefix), p.name...), split: p.split}, e, how)
		}
	}
}
