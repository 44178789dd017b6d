package metrics

import (
	"bytes"
	"regexp"
	"strconv"
	"time"
)

var (
	kerasBar = regexp.MustCompile(`^\s*(\d+)/(\d+|Unknown)(?: [━\[].*| .*\d[mu]?s/step.*)? - \S+: `)
	tqdmBar  = regexp.MustCompile(`^(.*?)(?:\d+%)?\|[^|]*\| *(\d+)/(\d+|\?) \[[^,\]]*,[^,\]]*(?:, (.*))?\]`)
	// countingBar is tqdm's when it does not know the total.
	countingBar = regexp.MustCompile(`^(.*?)(\d+)(it) \[[^,\]]*,[^,\]]*(?:, (.*))?\]`)
	richBar     = regexp.MustCompile(`^Epoch (\d+)/-?\d+ +[━╸╺ ]*\d+/\S+ .*?it/s(.*)`)
	// resultRow is in the table that Lightning prints after test and validate.
	resultRow = regexp.MustCompile(`^│ +(\S+) +│ +(\S+) +│`)
)

// bars is what is known of the progress bars so far.
type bars struct {
	// Of Keras: the last finished bar's time and length, its place and its prefix; the length of training's, and the epochs so far.
	kerasAt             time.Time
	kerasTotal, trained string
	kerasPlace          place
	kerasPrefix         string
	kerasEpochs         float64
	announced           float64
	hasAnnounced        bool
	// Of tqdm: where the last state stood, what it said, and the steps of the bars before it.
	done, total, earlier float64
	said                 string
	// richEpoch is the place of the indented lines that follow, while inRich.
	richEpoch float64
	inRich    bool
}

// readBar reports whether a line is a progress bar's.
func (r *Reader) readBar(when time.Time, stamp int64, text []byte) bool {
	if r.inRich = r.inRich && bytes.HasPrefix(text, []byte("        ")); r.inRich {
		r.addAll(text, ':', "", entry{place{r.richEpoch, absent}, 0, stamp})
		return true
	}
	switch first := at(text, skipSpaces(text, 0)); {
	case isDigit(first) && bytes.Contains(text, []byte(" - ")) && r.readKeras(when, stamp, text):
		return true
	case bytes.HasPrefix(text, []byte("│")):
		if row := resultRow.FindSubmatch(text); row != nil {
			if value, n := number(row[2]); n == len(row[2]) {
				r.add(bar, row[1], 0, entry{nowhere, value, stamp}, false)
			}
		}
		return true
	case !bytes.Contains(text, []byte("it/s")) && !bytes.Contains(text, []byte("/s]")) && !bytes.Contains(text, []byte("s/it")) && !bytes.Contains(text, []byte("%|")):
		r.noteAnnouncement(text)
		return false
	}
	if match := richBar.FindSubmatch(text); match != nil {
		r.richEpoch, _ = number(match[1])
		r.inRich = true
		r.addAll(match[2], ':', "", entry{place{r.richEpoch, absent}, 0, stamp})
		return true
	}
	for _, pattern := range []*regexp.Regexp{tqdmBar, countingBar} {
		if match := pattern.FindSubmatch(text); match != nil {
			r.readTqdm(stamp, match[1], match[2], match[3], match[4])
			r.readLine(stated, stamp, text[len(match[0]):]) // what was printed behind it
			return true
		}
	}
	return false
}

// noteAnnouncement notes Keras's "Epoch 3/10".
func (r *Reader) noteAnnouncement(text []byte) {
	if rest, found := bytes.CutPrefix(text, []byte("Epoch ")); found {
		if epoch, n := number(rest); n > 0 && at(rest, n) == '/' && IsFinite(epoch) {
			r.announced, r.hasAnnounced = epoch, true
		}
	}
}

// readKeras takes only a bar's last state. One that no "Epoch" came before is evaluate's, unless it is a fit of one epoch.
func (r *Reader) readKeras(when time.Time, stamp int64, text []byte) bool {
	match := kerasBar.FindSubmatch(text)
	if match == nil {
		return false
	}
	total := string(match[2])
	if string(match[1]) != total || bytes.Contains(text, []byte("ETA: ")) {
		return true
	}
	switch {
	case r.hasAnnounced:
		r.kerasPlace, r.kerasPrefix, r.kerasEpochs, r.trained, r.hasAnnounced = place{r.announced, absent}, "", r.announced, "announced", false
	case when.Equal(r.kerasAt) && total == r.kerasTotal && r.kerasPlace != nowhere: // the states of one line share its time
	case r.trained == "" || r.trained == total || bytes.Contains(text, []byte(" - val_")):
		r.kerasEpochs++
		r.kerasPlace, r.kerasPrefix, r.trained = place{r.kerasEpochs, absent}, "", total
	default:
		r.kerasPlace, r.kerasPrefix = place{r.kerasEpochs, absent}, "eval_"
	}
	r.kerasAt, r.kerasTotal = when, total
	r.addAll(text, ':', r.kerasPrefix, entry{r.kerasPlace, 0, stamp})
	return true
}

// readTqdm takes the last state of an epoch's bar, and every state of another.
func (r *Reader) readTqdm(stamp int64, label, doneText, totalText, postfix []byte) {
	done, _ := strconv.ParseFloat(string(doneText), 64)
	total, _ := strconv.ParseFloat(string(totalText), 64)
	here := nowhere
	r.pairs = r.pairs[:0]
	r.scanPairs(label)
	for _, p := range r.pairs {
		if roleOf(p.name) == isEpoch && IsFinite(p.value) {
			here.epoch = p.value
		}
	}
	said := string(label) + " " + string(postfix)
	switch {
	case here != nowhere && (done < total || done == 0): // Lightning shows the epoch before's values until then
		return
	case here == nowhere && !bytes.ContainsAny(postfix, "=") && !bytes.ContainsAny(bytes.TrimRight(label, ": "), ":="):
		return
	case here == nowhere:
		if done < r.done || r.done == r.total && said != r.said {
			r.earlier += max(r.done, r.total)
		}
		r.done, r.total, r.said, here.step = done, total, said, r.earlier+done
	}
	r.addAll(postfix, '=', "", entry{here, 0, stamp})
	r.addAll(label, '=', "", entry{here, 0, stamp})
	r.addAll(bytes.TrimRight(label, ": "), ':', "", entry{here, 0, stamp})
}

// addAll adds the pairs of a bar that have a sign.
func (r *Reader) addAll(text []byte, sign byte, prefix string, e entry) {
	r.pairs = r.pairs[:0]
	r.scanPairs(text)
	for _, p := range r.pairs {
		if e.value = p.value; p.sign == sign && !p.ofTotal && roleOf(p.name) == isValue {
			r.add(bar, append([]byte(prefix), p.name...), 0, e, true)
		}
	}
}
