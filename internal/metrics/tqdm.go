package metrics

import (
	"bytes"
	"strconv"
	"strings"
	"unicode"
)

// mostCounters bounds the bars that are told apart by their labels.
const mostCounters = 100

// epochState is one state of an epoch's bar.
type epochState struct {
	entry
	label, postfix []byte
}

// counter numbers the states of like bars, one after another.
type counter struct {
	// done and total are the last state's, and earlier is the steps of the bars before it.
	done, total, earlier float64
	// step and said are those of the last state that had news.
	step float64
	said string
}

func (c *counter) begin() {
	c.earlier, c.done, c.total, c.said = c.earlier+max(c.done, c.total), 0, 0, ""
}

// readTqdm takes the last state of an epoch's bar, and of another bar every state whose values are new.
func (r *Reader) readTqdm(stamp int64, label, doneText, totalText, postfix []byte) {
	done, _ := strconv.ParseFloat(string(doneText), 64)
	total, _ := strconv.ParseFloat(string(totalText), 64)
	here := nowhere
	r.pairs = r.pairs[:0]
	r.scanPairs(label, nil)
	for _, p := range r.pairs {
		if roleOf(p.name) == isEpoch && IsFinite(p.value) {
			here.epoch = p.value
		}
	}
	if r.pending != nil && (r.pending.place != here || !bytes.Equal(splitIn(r.pending.label), splitIn(label))) {
		r.endEpochBar()
	}
	hasValues := bytes.ContainsAny(postfix, "=") || bytes.ContainsAny(bytes.TrimRight(label, ": "), ":=")
	if here == nowhere && hasValues {
		r.countState(entry{here, 0, stamp}, label, postfix, done, total)
	} else if here != nowhere {
		// Lightning begins an epoch with the values of the one before.
		said, finished := string(postfix), done == total && done > 0
		if finished || hasValues && (said != r.said || said == "") {
			r.pending = &epochState{entry{here, 0, stamp}, bytes.Clone(label), bytes.Clone(postfix)}
		}
		if r.said = said; finished {
			r.endEpochBar()
		}
	}
}

// endEpochBar takes the last state of one that has given way to something else.
func (r *Reader) endEpochBar() {
	if state := r.pending; state != nil {
		r.pending = nil
		r.addState(state.entry, state.label, state.postfix, redrawn)
	}
}

// countState gives each change a step of its own, as a fast bar shows new values long before it shows its new count.
func (r *Reader) countState(e entry, label, postfix []byte, done, total float64) {
	key := strings.Map(func(letter rune) rune {
		if unicode.IsLetter(letter) {
			return letter
		}
		return -1
	}, string(label)) + Format(total)
	c := r.counters[key]
	if c == nil {
		if len(r.counters) == 0 || len(r.counters) == mostCounters {
			r.counters = map[string]*counter{}
		}
		c = &counter{step: -1}
		r.counters[key] = c
	} else if done < c.done {
		c.begin()
	}
	said := string(label) + " " + string(postfix)
	if c.done, c.total = done, total; said == c.said || !IsFinite(c.earlier+done) {
		return
	}
	c.step, c.said = max(c.earlier+done, c.step+1), said
	if e.step = c.step; c.earlier > 0 {
		r.addState(e, label, postfix, counted)
	} else {
		r.addState(e, label, postfix, asSaid)
	}
}

func (r *Reader) addState(e entry, label, postfix []byte, how manner) {
	r.addAll(postfix, '=', "", splitIn(label), e, how)
	r.addAll(label, '=', "", nil, e, how)
	r.addAll(bytes.TrimRight(label, ": "), ':', "", nil, e, how)
}

func splitIn(label []byte) []byte {
	for word := range bytes.FieldsFuncSeq(label, func(letter rune) bool { return !unicode.IsLetter(letter) }) {
		if split := splitOf(word, false, false); split != nil {
			return split
		}
	}
	return nil
}
