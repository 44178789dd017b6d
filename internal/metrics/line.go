package metrics

import (
	"bytes"
	"math"
)

const escape = 0x1b

// line is what is kept from one line of a log to the next.
type line struct {
	// epoch is the last that was named, if hasEpoch.
	epoch     float64
	hasEpoch  bool
	traceback bool
	pairs     []pair
	names     []byte
}

// pair is a name and a number. Its sign is '=', ':', ' ' or, in JSON, '"'.
type pair struct {
	label
	sign  byte
	value float64
	// total is the number that follows behind a "/", if one does.
	total float64
}

// role is what a name means to us.
type role int

const (
	isValue role = iota
	isEpoch
	isStep
	isRank
	isNoise
)

func roleOf(name []byte) role {
	var lower [12]byte
	if len(name) > len(lower) {
		return isValue
	}
	for i, c := range name {
		if lower[i] = c; 'A' <= c && c <= 'Z' {
			lower[i] += 'a' - 'A'
		}
	}
	switch string(lower[:len(name)]) {
	case "epoch":
		return isEpoch
	case "step", "global_step", "iter", "iteration", "_step":
		return isStep
	case "rank":
		return isRank
	case "local_rank", "world_size", "pid", "v_num", "hp_metric", "timestamp", "trial":
		return isNoise
	}
	return isValue
}

// inTraceback passes over the lines of source that Python quotes.
func (l *line) inTraceback(text []byte) bool {
	l.traceback = l.traceback && bytes.HasPrefix(text, []byte("  ")) || bytes.HasPrefix(text, []byte("Traceback (most recent"))
	return l.traceback
}

func (r *Reader) readLine(from source, at int64, text []byte) {
	r.pairs, r.names = r.pairs[:0], r.names[:0]
	if start := objectStart(text); start >= 0 {
		r.scanPairs(text[:start], nil)
		text = r.scanObject(text[start:])
	}
	here, rank, text := cutLead(text)
	r.scanPairs(text, nil)
	for _, p := range r.pairs {
		switch role := roleOf(p.name); {
		case !IsFinite(p.value):
		case role == isEpoch && here.epoch == absent:
			here.epoch, r.epoch, r.hasEpoch = p.value, p.value, true
		case role == isStep && here.step == absent:
			here.step = p.value
		case role == isRank && p.value == math.Trunc(p.value) && math.Abs(p.value) < 1e6:
			rank = int(p.value)
		}
	}
	placed := here != nowhere
	if r.hasEpoch {
		here.epoch = r.epoch
	}
	for _, p := range r.pairs {
		if p.rank = rank; p.total > 0 && p.sign != '=' && p.value <= p.total && bytes.HasPrefix(bytes.ToLower(p.name), []byte("acc")) {
			p.value, p.total = p.value/p.total, 0
		}
		switch {
		case p.total != 0 || roleOf(p.name) != isValue:
		case p.sign == '=' || p.sign == '"':
			p.always = false
			r.add(from, p.label, entry{here, p.value, at}, asSaid)
		case placed && p.sign == ':' || (placed || p.sign == ':') && soundsMeasured(p.name):
			p.name = bytes.ToLower(p.name)
			r.add(prose, p.label, entry{here, p.value, at}, asSaid)
		}
	}
}

// cutLead reads the "[3]" and tab of XGBoost's and LightGBM's rounds, or PyTorch's "[rank1]".
func cutLead(text []byte) (here place, rank int, rest []byte) {
	if at(text, 0) != '[' {
		return nowhere, 0, text
	}
	digits, isRank := bytes.CutPrefix(text[1:], []byte("rank"))
	switch value, n := number(digits); {
	case n == 0 || !isDigit(digits[0]) || at(digits, n) != ']' || value > 1e9:
	case isRank:
		return nowhere, int(value), digits[n+1:]
	case at(digits, n+1) == '\t':
		return place{absent, value}, 0, digits[n+1:]
	}
	return nowhere, 0, text
}

// soundsMeasured tells "Test accuracy: 0.98" from "port: 8080".
func soundsMeasured(name []byte) bool {
	name = bytes.ToLower(name)
	return bytes.HasSuffix(name, []byte("loss")) || bytes.HasSuffix(name, []byte("acc")) || bytes.HasSuffix(name, []byte("accuracy"))
}

// splitOf returns a word that names a part of the data, such as "Val." or LightGBM's "valid_1", without its dot.
// With firstPart it looks at the start of a name such as val_loss. An average counts where no split came before.
func splitOf(word []byte, firstPart, averages bool) []byte {
	if c := word[0] | 0x20; c != 't' && c != 'v' && c != 'e' && c != 'b' && c != 'a' {
		return nil
	}
	word = bytes.TrimSuffix(word, []byte("."))
	stem := bytes.TrimRight(word, "_0123456789")
	if end := bytes.IndexAny(word, "_-/."); firstPart && end >= 0 {
		stem = word[:end]
	}
	for i, known := range [...]string{"avg", "average", "train", "training", "val", "valid", "validation", "eval", "test", "best"} {
		if len(stem) == len(known) && (averages || i >= 2) && bytes.EqualFold(stem, []byte(known)) {
			return word
		}
	}
	return nil
}

var inName = func() (set [256]bool) {
	for c := range set {
		set[c] = isAlphanumeric(byte(c)) || bytes.IndexByte([]byte("_-|/.@"), byte(c)) >= 0 || c >= 0x80
	}
	return set
}()

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }

func isAlphanumeric(c byte) bool { return isDigit(c) || isLetter(c) }

// at returns a text's byte, or 0 beyond its ends.
func at(text []byte, i int) byte {
	if i < 0 || i >= len(text) {
		return 0
	}
	return text[i]
}

func skipSpaces(text []byte, i int) int {
	for at(text, i) == ' ' || at(text, i) == '\t' {
		i++
	}
	return i
}

// scanPairs finds each word that a number follows, and the split that was last named before it.
func (l *line) scanPairs(text, split []byte) {
	splitEnd := -2
	for i := 0; i < len(text); {
		start := i
		for i < len(text) && inName[text[i]] {
			i++
		}
		if i == start {
			i++
			continue
		}
		p, next := pair{label: label{name: text[start:i]}, sign: ' '}, skipSpaces(text, i)
		if split != nil && splitOf(p.name, true, false) == nil {
			p.split, p.always = split, start == splitEnd+1
		}
		if c := at(text, next); c == '=' || c == ':' {
			p.sign, next = c, skipSpaces(text, next+1)
		}
		if c := at(text, next); (c == '[' || c == '#') && roleOf(p.name) != isValue {
			next = skipSpaces(text, next+1)
		}
		// Flags, paths, the parts of URLs and quoted code are not results.
		if first := p.name[0]; !isLetter(first) && first != '_' && first < 0x80 || at(text, start-1) == '?' || at(text, start-1) == '&' || at(text, start-1) == '`' {
			continue
		}
		var n int
		if p.value, n = wrappedNumber(text[next:]); n == 0 || p.sign == ' ' {
			if named := splitOf(p.name, false, split == nil); named != nil && p.sign != '=' {
				split, splitEnd = named, i
			}
		}
		// Nor is the line of a source, as absl and loguru give it.
		end := next + n
		if n == 0 || p.sign == ':' && next == i+1 && (bytes.HasSuffix(p.name, []byte(".py")) || at(text, start-1) == ':' && bytes.HasPrefix(text[end:], []byte(" - "))) {
			continue
		} else if at(text, end) == '/' && isDigit(at(text, end+1)) {
			p.total, _ = number(text[end+1:])
		}
		if endsNumber(text[end:]) {
			l.pairs, i = append(l.pairs, p), end
			for at(text, i) == '|' { // it is a name's too
				i++
			}
		}
	}
}

// appendPlain leaves out colours, movements of the cursor and backspaces.
func appendPlain(plain, text []byte) []byte {
	for i := 0; i < len(text); i++ {
		if text[i] == escape && at(text, i+1) == '[' {
			for i += 2; i < len(text) && text[i] < '@'; {
				i++
			}
		} else if text[i] != '\b' {
			plain = append(plain, text[i])
		}
	}
	return plain
}
