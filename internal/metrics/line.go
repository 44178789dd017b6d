package metrics

import (
	"bytes"
	"math"
	"strconv"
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
	name, before []byte
	sign         byte
	value        float64
	// ofTotal says that "/" and a number follow.
	ofTotal bool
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
		r.scanPairs(text[:start])
		text = r.scanObject(text[start:])
	}
	r.scanPairs(text)
	here, rank := nowhere, 0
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
		switch {
		case p.sign == ' ' && !(placed && soundsMeasured(p.name)) || p.ofTotal || roleOf(p.name) != isValue:
		case p.sign == '=' || p.sign == '"':
			r.add(from, p.name, rank, entry{here, p.value, at}, false)
		case placed || soundsMeasured(p.name):
			r.add(prose, proseName(p), rank, entry{here, p.value, at}, false)
		}
	}
}

// soundsMeasured tells "Test accuracy: 0.98" from "port: 8080".
func soundsMeasured(name []byte) bool {
	name = bytes.ToLower(name)
	return bytes.HasSuffix(name, []byte("loss")) || bytes.HasSuffix(name, []byte("acc")) || bytes.HasSuffix(name, []byte("accuracy"))
}

func proseName(p pair) []byte {
	switch before := bytes.ToLower(p.before); string(before) {
	case "train", "training", "val", "valid", "validation", "eval", "test", "best", "final":
		return append(append(before, '_'), bytes.ToLower(p.name)...)
	}
	return bytes.ToLower(p.name)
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

// scanPairs finds each word that a number follows.
func (l *line) scanPairs(text []byte) {
	var before []byte
	for i := 0; i < len(text); {
		start := i
		for i < len(text) && inName[text[i]] {
			i++
		}
		if i == start {
			if text[i] != ' ' {
				before = nil
			}
			i++
			continue
		}
		p, next := pair{name: text[start:i], before: before, sign: ' '}, skipSpaces(text, i)
		if c := at(text, next); c == '=' || c == ':' {
			p.sign, next = c, skipSpaces(text, next+1)
		}
		if c := at(text, next); (c == '[' || c == '#') && roleOf(p.name) != isValue {
			next = skipSpaces(text, next+1)
		}
		// Flags, paths and the parts of URLs are not results.
		first, preceding := p.name[0], at(text, start-1)
		if before = p.name; !isLetter(first) && first != '_' && first < 0x80 || preceding == '?' || preceding == '&' {
			continue
		}
		var n int
		if p.value, n = wrappedNumber(text[next:]); n == 0 {
			continue
		}
		end := next + n
		if p.ofTotal = at(text, end) == '/' && isDigit(at(text, end+1)); endsNumber(text[end:]) {
			l.pairs, i, before = append(l.pairs, p), end, nil
			for at(text, i) == '|' { // it is a name's too
				i++
			}
		}
	}
}

// endsNumber is false if the digits were the start of a digest, a version, a date or a time.
func endsNumber(rest []byte) bool {
	rest = bytes.TrimPrefix(bytes.TrimPrefix(rest, []byte("ms")), []byte("s"))
	c := at(rest, 0)
	return !isAlphanumeric(c) && c != '_' && (c != '.' && c != ':' && c != '-' || !isDigit(at(rest, 1)))
}

// wrappedNumber also reads what PyTorch and NumPy print for one.
func wrappedNumber(text []byte) (float64, int) {
	if c := at(text, 0); c == 't' || c == 'n' {
		for _, wrapper := range []string{"tensor(", "np.float32(", "np.float64(", "np.int64("} {
			if rest, found := bytes.CutPrefix(text, []byte(wrapper)); found {
				value, n := number(rest)
				return value, min(n, 1) * (len(wrapper) + n)
			}
		}
	}
	return number(text)
}

// number reads the one that starts a text, and returns its length, which is 0 if there is none.
func number(text []byte) (float64, int) {
	i := 0
	if c := at(text, 0); c == '-' || c == '+' {
		i++
	}
	digits := func() (count int) {
		for ; isDigit(at(text, i)); i++ {
			count++
		}
		return count
	}
	count := digits()
	if at(text, i) == '.' && (isDigit(at(text, i+1)) || count > 0 && !isLetter(at(text, i+1))) {
		i++
		count += digits()
	}
	if count == 0 {
		return wordNumber(text, i)
	}
	if mantissa := i; at(text, i)|0x20 == 'e' {
		if i++; at(text, i) == '-' || at(text, i) == '+' {
			i++
		}
		if digits() == 0 {
			i = mantissa
		}
	}
	value, err := strconv.ParseFloat(string(text[:i]), 64)
	if err != nil {
		return 0, 0
	}
	return value, i
}

func wordNumber(text []byte, start int) (float64, int) {
	if c := at(text, start) | 0x20; c != 'n' && c != 'i' {
		return 0, 0
	}
	end := start
	for isAlphanumeric(at(text, end)) {
		end++
	}
	switch string(bytes.ToLower(text[start:end])) {
	case "nan":
		return math.NaN(), end
	case "inf", "infinity":
		if text[0] == '-' {
			return math.Inf(-1), end
		}
		return math.Inf(1), end
	}
	return 0, 0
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
