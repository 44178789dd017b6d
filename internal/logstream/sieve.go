package logstream

import "bytes"

// sieveBytes is how much of a log's bars is kept before only every second state is, and then every fourth.
const sieveBytes = 2 << 20

// Sieve chooses, of the redraws that Emit never gets, those that may hold metrics. Stored before the next
// line, each with its carriage return, they are redraws again to whoever reads that log.
type Sieve struct {
	// Kept are the states that are due. The caller empties it.
	Kept []byte

	// said is the last state's label and values. held is the latest state of the bar of an epoch, of which only the last counts.
	said, epoch, held []byte
	changes, total    int
}

// Take looks at a redraw or, if shown, at a line that is stored anyway.
func (s *Sieve) Take(state []byte, shown bool) {
	if shown && len(s.said)+len(s.held) == 0 && bytes.IndexByte(state, '[') < 0 { // most lines have no bar near them
		return
	}
	label, values := partsOf(state)
	epoch := epochOf(label)
	if !bytes.Equal(epoch, s.epoch) {
		s.keep(s.held)
		s.epoch, s.held = append(s.epoch[:0], epoch...), s.held[:0]
	}
	isNews := len(s.said) != len(label)+len(values) || !bytes.HasPrefix(s.said, label) || !bytes.HasSuffix(s.said, values)
	s.said = append(append(s.said[:0], label...), values...)
	switch {
	case shown:
		s.held = s.held[:0]
	case !isNews || len(values) == 0 && !bytes.ContainsAny(label, "0123456789"):
	case epoch != nil:
		s.held = append(s.held[:0], state...)
	default:
		if s.changes++; s.changes%(1<<min(s.total/sieveBytes, 30)) == 0 {
			s.keep(state)
		}
	}
}

func (s *Sieve) keep(state []byte) {
	if len(state) > 0 {
		s.Kept, s.total = append(append(s.Kept, state...), '\r'), s.total+len(state)
	}
}

// partsOf returns what stands before a bar of tqdm's and behind its rate. Of a bar of Keras's only the last state counts, and any other line may be all values.
func partsOf(state []byte) (label, values []byte) {
	before, times, found := bytes.Cut(state, []byte(" ["))
	for found && bytes.IndexByte(times[:min(len(times), len("100:"))], ':') < 1 { // a label may have brackets too
		var more []byte
		more, times, found = bytes.Cut(times, []byte(" ["))
		before = state[:len(before)+len(" [")+len(more)]
	}
	if !found || !bytes.Contains(times, []byte("/s")) && !bytes.Contains(times, []byte("s/")) {
		has := func(text string) bool { return bytes.Contains(state, []byte(text)) }
		if has("s/step") || has("ETA: ") || !has("=") && !has("oss") && !has("cc") {
			return nil, nil
		}
		return nil, state
	}
	label, _, _ = bytes.Cut(bytes.TrimSuffix(before, []byte("it")), []byte("%|"))
	_, times, _ = bytes.Cut(times, []byte(", "))
	_, values, _ = bytes.Cut(times, []byte(", "))
	return bytes.TrimRight(bytes.TrimRight(label, "0123456789"), " "), values
}

// epochOf returns a label up to the end of its epoch's number.
func epochOf(label []byte) []byte {
	_, rest, _ := bytes.Cut(label, []byte("poch"))
	rest = bytes.TrimLeft(rest, " :=[#")
	if after := bytes.TrimLeft(rest, "0123456789"); len(after) < len(rest) {
		return label[:len(label)-len(after)]
	}
	return nil
}
