package logstream

import (
	"bufio"
	"bytes"
	"io"
	"time"
)

const (
	// maxLine is the length at which a line is broken.
	maxLine = 64 << 10
	// redrawInterval thins out progress bars, as each redraw becomes a line.
	redrawInterval = 5 * time.Second
	// mostSequel is how many bytes of a bar's new states wait.
	mostSequel = 1 << 20
)

// cursor is a place in a container's log. It lets a stream be opened again
// without a line being shown twice.
type cursor struct {
	at time.Time
	// count is how many lines with exactly that time have been shown.
	count int
	// last is the latest text that was shown.
	last []byte
}

// copyLines calls emit for each line, past the cursor, of a log with timestamps. The redraws that it leaves out go to skip, if that is set.
func (c *cursor) copyLines(log io.Reader, emit, skip func(at time.Time, line []byte)) error {
	scanner := bufio.NewScanner(log)
	scanner.Buffer(make([]byte, 0, 4096), 2*maxLine)
	scanner.Split(splitPieces)
	out := screen{at: c.at, last: &c.last, emit: emit, skip: skip}
	var rest sequel
	known, startsLine, isNew, isLatest := *c, true, true, false
	for scanner.Scan() {
		piece := scanner.Bytes()
		end := piece[len(piece)-1]
		if end == '\n' || end == '\r' {
			piece = piece[:len(piece)-1]
		}
		if startsLine {
			before := known.count
			piece, isNew = c.advance(piece, &known)
			if isLatest = !isNew && known.count < before; isLatest {
				rest = sequel{}
			} else if isNew {
				rest.drawOn(&out, '\n')
				out.at = c.at
			}
		}
		if startsLine = end == '\n'; isNew {
			out.draw(piece, end)
		} else if isLatest {
			rest.take(piece, c.last)
			if isNew = len(rest.states) > mostSequel; isNew {
				rest.drawOn(&out, end)
			}
		}
	}
	if rest.drawOn(&out, '\r'); len(out.held) > 0 {
		out.show(out.held)
	}
	return scanner.Err()
}

// screen makes lines of a log's pieces.
type screen struct {
	at         time.Time
	last       *[]byte
	emit, skip func(at time.Time, line []byte)
	// held is the latest redraw, or empty if that was shown. It is nil in a line that has had none.
	held       []byte
	lastRedraw time.Time
}

func (s *screen) show(line []byte) {
	*s.last = append((*s.last)[:0], line...)
	s.emit(s.at, line)
}

func (s *screen) draw(piece []byte, end byte) {
	if len(piece) > 0 && endsBar(s.held, piece) {
		s.show(s.held)
		s.held = s.held[:0]
	} else if len(piece) > 0 && len(s.held) > 0 && s.skip != nil {
		s.skip(s.at, s.held)
	}
	switch {
	case end == '\r' && len(piece) == 0:
	case end == '\r' && time.Since(s.lastRedraw) < redrawInterval:
		s.held = append(s.held[:0], piece...)
	case end == '\r':
		s.show(piece)
		s.held, s.lastRedraw = []byte{}, time.Now()
	default:
		if len(piece) > 0 || s.held == nil {
			s.show(piece)
		} else if len(s.held) > 0 {
			s.show(s.held) // the bar's last state, or a line that ends in \r\n
		}
		s.held = nil
	}
}

// sequel is what a bar has drawn since its last state that was shown. All its states are one line with one time, so the cursor alone would pass over them.
// They wait for a new line, as that state may come again.
type sequel struct {
	begun  bool
	states []byte
}

func (s *sequel) take(piece, shown []byte) {
	switch {
	case len(piece) == 0:
	case bytes.Equal(piece, shown):
		s.begun, s.states = true, s.states[:0]
	case s.begun:
		s.states = append(append(s.states, piece...), '\r')
	}
}

func (s *sequel) drawOn(out *screen, end byte) {
	if len(s.states) > 0 {
		for state := range bytes.SplitSeq(s.states, []byte("\r")) {
			out.draw(state, '\r')
		}
		out.draw(nil, end)
	}
	*s = sequel{}
}

// endsBar reports whether a redraw replaces a full bar with another, as Lightning's next epoch does.
func endsBar(before, next []byte) bool {
	full := bytes.Index(before, []byte("100%|"))
	return full >= 0 && !bytes.HasPrefix(next, before[:full+len("100%|")])
}

// advance takes the timestamp off a line, and reports whether the line lies
// beyond what was known when the stream began.
func (c *cursor) advance(line []byte, known *cursor) (text []byte, isNew bool) {
	stamp, text, _ := bytes.Cut(line, []byte(" "))
	at, err := time.Parse(time.RFC3339Nano, string(stamp))
	switch {
	case err != nil: // the kubelet's own words; once the log has been read, that it is gone is no news
		return line, c.at.IsZero() || !bytes.HasPrefix(line, []byte("unable to retrieve container logs"))
	case at.Before(known.at):
		return text, false
	case at.Equal(known.at) && known.count > 0:
		known.count--
		return text, false
	}
	*known = cursor{} // standard output and error may interleave out of order
	if at.After(c.at) {
		c.at, c.count = at, 0
	}
	if at.Equal(c.at) {
		c.count++
	}
	return text, true
}

// splitPieces splits after each \n or \r, and after maxLine bytes without one.
func splitPieces(data []byte, atEOF bool) (int, []byte, error) {
	// Two searches for one byte are several times as fast as one for either. A window keeps a bar's long line from being searched again for each redraw.
	for start := 0; start < len(data); start += 256 {
		window := data[start:min(start+256, len(data))]
		i := bytes.IndexByte(window, '\n')
		if i >= 0 {
			window = window[:i]
		}
		if redraw := bytes.IndexByte(window, '\r'); redraw >= 0 {
			i = redraw
		}
		if i >= 0 {
			return start + i + 1, data[:start+i+1], nil
		}
	}
	if len(data) >= maxLine || atEOF && len(data) > 0 {
		return len(data), data, nil
	}
	return 0, nil, nil
}
