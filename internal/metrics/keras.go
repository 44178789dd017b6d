package metrics

import (
	"bytes"
	"regexp"
	"time"
)

var (
	kerasBar = regexp.MustCompile(`^\s*(\d+)/(\d+|Unknown)(?: [━\[].*| .*\d[mu]?s/step.*| - \d+s)? - \S+: `)
	// noTimeLeft is in a full bar of Keras 3's before its epoch is wound up, and in the last state of one that took no time.
	noTimeLeft = regexp.MustCompile(` 0s (\d+[mu]?s)/step`)
	// windingUp is what Keras's own callbacks say before an epoch's last state is drawn.
	windingUp = regexp.MustCompile(`^: (saving model to|\S+ (improved|did not improve) from|ReduceLROnPlateau reducing)`)
)

// kerasBars is what is known of its bars so far.
type kerasBars struct {
	// Of the last full bar: its time and length, its place and its prefix.
	at     time.Time
	total  string
	place  place
	prefix string
	// That bar may be drawn once more if it is open, and will be if it is interrupted.
	open, interrupted bool
	// trained is the length of training's bar.
	trained      string
	epochs       float64
	announced    float64
	hasAnnounced bool
}

// noteEpochLine notes "Epoch 3/10", and a callback's "Epoch 3: ".
func (k *kerasBars) noteEpochLine(text []byte) {
	rest, found := bytes.CutPrefix(text, []byte("Epoch "))
	if !found {
		return
	}
	switch epoch, n := number(rest); {
	case n == 0 || !IsFinite(epoch):
	case at(rest, n) == '/':
		k.announced, k.hasAnnounced = epoch, true
	case k.open && windingUp.Match(rest[n:]):
		k.interrupted = true
	}
}

// readKeras takes only a bar's last state. One that no "Epoch" came before is evaluate's, unless it is a fit of one epoch.
func (r *Reader) readKeras(when time.Time, stamp int64, text []byte) bool {
	match := kerasBar.FindSubmatch(text)
	if match == nil {
		return false
	}
	k, total, validated := &r.keras, string(match[2]), bytes.Contains(text, []byte(" - val_"))
	if string(match[1]) != total || bytes.Contains(text, []byte("ETA: ")) {
		return true
	}
	how := redrawn
	switch {
	case k.hasAnnounced:
		k.place, k.prefix, k.epochs, k.trained, k.hasAnnounced = place{k.announced, absent}, "", k.announced, "announced", false
	case total == k.total && when.Equal(k.at): // the states of one line share its time
	case total == k.total && (k.interrupted || k.open && validated && k.prefix == ""): // a callback has printed between two states
	case k.trained == "" || k.trained == total || validated:
		k.epochs++
		k.place, k.prefix, k.trained = place{k.epochs, absent}, "", total
	default:
		k.place, k.prefix, how = place{k.epochs, absent}, "eval_", asSaid
	}
	k.at, k.total, k.open, k.interrupted = when, total, false, false
	if pace := noTimeLeft.FindSubmatch(text); pace != nil && !validated {
		each, _ := time.ParseDuration(string(pace[1]))
		steps, _ := number(match[2])
		k.open, k.interrupted = true, (steps-1)*each.Seconds() >= 1 // a last state would show that time
	}
	r.addAll(text, ':', k.prefix, nil, entry{k.place, 0, stamp}, how)
	return true
}
