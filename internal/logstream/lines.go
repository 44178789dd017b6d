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
)

// cursor is a place in a container's log. It lets a stream be opened again
// without a line being shown twice.
type cursor struct {
	at time.Time
	// count is how many lines with exactly that time have been shown.
	count int
}

// copyLines calls emit for each line, past the cursor, of a log with timestamps. The redraws that it leaves out go to skip, if that is set.
func (c *cursor) copyLines(log io.Reader, emitAt, skip func(at time.Time, line []byte)) error {
	emit := func(line []byte) { emitAt(c.at, line) }
	scanner := bufio.NewScanner(log)
	scanner.Buffer(make([]byte, 0, 4096), 2*maxLine)
	scanner.Split(splitPieces)
	var held []byte
	var lastRedraw time.Time
	known, startsLine, isNew := *c, true, true
	for scanner.Scan() {
		piece := scanner.Bytes()
		end := piece[len(piece)-1]
		if end == '\n' || end == '\r' {
			piece = piece[:len(piece)-1]
		}
		if startsLine {
			piece, isNew = c.advance(piece, &known)
		}
		if isNew && len(piece) > 0 && endsBar(held, piece) {
			emit(held)
			held = held[:0]
		} else if isNew && len(piece) > 0 && len(held) > 0 && skip != nil {
			skip(c.at, held)
		}
		switch startsLine = end == '\n'; {
		case !isNew:
		case end == '\r' && len(piece) == 0:
		case end == '\r' && time.Since(lastRedraw) < redrawInterval:
			held = append(held[:0], piece...)
		case end == '\r':
			emit(piece)
			held, lastRedraw = []byte{}, time.Now()
		default:
			if len(piece) > 0 || held == nil {
				emit(piece)
			} else if len(held) > 0 {
				emit(held) // the bar's last state, or a line that ends in \r\n
			}
			held = nil
		}
	}
	if len(held) > 0 {
		emit(held)
	}
	return scanner.Err()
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
		*c = cursor{at: at}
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
