package podlog

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/trainyard-ml/trainyard/internal/store"
)

const (
	// A follower polls, quickly while there is output: inotify instances are too
	// scarce to spend one on each.
	busyPoll = 5 * time.Millisecond
	idlePoll = 100 * time.Millisecond

	stampLayout = "2006-01-02T15:04:05.000000000Z07:00"
)

var errLimitReached = errors.New("the byte limit is reached")

// Options select and decorate output.
type Options struct {
	// FollowUntil, if not nil, keeps the copy going until it is closed. Close it
	// only after the writer's last write.
	FollowUntil <-chan struct{}
	// TailLines, if not nil, skips all but that many of the lines stored so far.
	TailLines *int64
	// Since skips earlier output.
	Since time.Time
	// Timestamps starts each line with the time at which it began.
	Timestamps bool
	// LimitBytes, if above zero, ends the copy after that many bytes.
	LimitBytes int64
}

// Copy writes the log in dir to out. A log that does not exist is empty.
func Copy(ctx context.Context, out io.Writer, dir string, options Options) error {
	reader := &reader{opener: opener{dir: dir, last: -1}, buffer: make([]byte, 4*maxText)}
	defer reader.close()
	if options.FollowUntil != nil {
		defer reader.opener.keepUp(options.FollowUntil)()
	}
	if err := reader.discover(); err != nil {
		return err
	}
	printer := &printer{out: bufio.NewWriterSize(out, maxText), options: options}
	if options.TailLines != nil {
		var err error
		if printer.skipLines, err = reader.seekTail(*options.TailLines); err != nil {
			return err
		}
	}
	following := options.FollowUntil != nil
	for pause := busyPoll; ; pause = min(2*pause, idlePoll) {
		before := printer.written
		err := reader.drain(printer.print)
		if flushErr := printer.out.Flush(); err == nil || errors.Is(err, errLimitReached) {
			following = following && err == nil
			err = flushErr
		}
		if err != nil || !following {
			return err
		}
		if printer.written > before {
			pause = busyPoll
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-options.FollowUntil:
			following = false
		case <-time.After(pause):
		}
	}
}

type record struct {
	nanos int64
	ends  bool
	text  []byte
}

// reader holds its segments open, so that rotation cannot take them away.
type reader struct {
	opener opener
	files  []segment
	offset int64 // in files[0]
	buffer []byte
	// nanos and midLine are those of the last record that was visited.
	nanos   int64
	midLine bool
}

func (r *reader) close() {
	r.files = append(r.files, r.opener.take()...)
	r.drop(len(r.files))
}

func (r *reader) drop(count int) {
	for _, file := range r.files[:count] {
		_ = file.Close()
	}
	r.files, r.offset = r.files[count:], 0
}

func (r *reader) discover() error {
	r.files = append(r.files, r.opener.take()...) // an opener that is full opens no more
	err := r.opener.open()
	r.files = append(r.files, r.opener.take()...)
	return err
}

// drain visits every record not yet visited. It looks for newer segments first,
// because a segment is complete only once its successor exists.
func (r *reader) drain(visit func(record) error) error {
	err := r.discover()
	for err == nil && len(r.files) > 0 {
		r.offset, err = r.scan(r.files[0], r.offset, func(record record) error {
			r.nanos, r.midLine = record.nanos, !record.ends
			return visit(record)
		})
		if len(r.files) == 1 {
			break
		}
		if err == nil && r.files[1].number != r.files[0].number+1 {
			err = r.markGap(visit)
		}
		r.drop(1)
	}
	return err
}

// markGap visits a line that stands for the segments which were gone before they could be opened.
func (r *reader) markGap(visit func(record) error) error {
	if r.midLine {
		if err := visit(record{nanos: r.nanos, ends: true, text: []byte("\n")}); err != nil {
			return err
		}
	}
	r.midLine = false
	return visit(record{nanos: r.nanos, ends: true, text: []byte(store.DroppedMiddle + "; it was written faster than it was read]\n")})
}

// seekTail drops the segments before the last count lines, and returns how many
// lines of the rest are still too early.
func (r *reader) seekTail(count int64) (int64, error) {
	var lines int64
	sawLastRecord := false
	for index, file := range slices.Backward(r.files) {
		open := false
		size, err := r.scan(file, 0, func(record record) error {
			if open = !record.ends; !open {
				lines++
			}
			return nil
		})
		if err != nil {
			return 0, err
		}
		if open && !sawLastRecord && count > 0 {
			lines++
		}
		sawLastRecord = sawLastRecord || size > 0
		if count == 0 {
			r.drop(index)
			r.offset = size
			return 0, nil
		}
		if lines > count {
			r.drop(index)
			break
		}
	}
	return max(0, lines-count), nil
}

// scan visits the whole records from offset on and returns where they end.
func (r *reader) scan(file io.ReaderAt, offset int64, visit func(record) error) (int64, error) {
	for {
		count, err := file.ReadAt(r.buffer, offset)
		if err != nil && !errors.Is(err, io.EOF) {
			return offset, err
		}
		whole := r.buffer[:bytes.LastIndexByte(r.buffer[:count], '\n')+1]
		if len(whole) == 0 && count == len(r.buffer) {
			whole = r.buffer // No record is this long: pass over the damage.
		}
		for line := range bytes.Lines(whole) {
			if record, ok := parse(line); ok {
				if err := visit(record); err != nil {
					return offset, err
				}
			}
		}
		if offset += int64(len(whole)); count < len(r.buffer) {
			return offset, nil
		}
	}
}

func parse(line []byte) (record, bool) {
	stamp, rest, _ := bytes.Cut(line, []byte{' '})
	nanos, err := strconv.ParseInt(string(stamp), 10, 64)
	if err != nil || len(rest) < len("F \n") {
		return record{}, false
	}
	if rest[0] == fullLine {
		return record{nanos: nanos, ends: true, text: rest[2:]}, true
	}
	return record{nanos: nanos, text: rest[2 : len(rest)-1]}, true
}

type printer struct {
	out       *bufio.Writer
	options   Options
	skipLines int64
	written   int64
	midLine   bool // part of the current line has been printed
}

func (p *printer) print(record record) error {
	if p.skipLines > 0 {
		if record.ends {
			p.skipLines--
		}
		return nil
	}
	if !p.midLine {
		began := time.Unix(0, record.nanos)
		if began.Before(p.options.Since) {
			return nil
		}
		if p.options.Timestamps {
			if err := p.write(append(began.UTC().AppendFormat(nil, stampLayout), ' ')); err != nil {
				return err
			}
		}
	}
	p.midLine = !record.ends
	return p.write(record.text)
}

func (p *printer) write(text []byte) error {
	limit := p.options.LimitBytes
	if limit > 0 {
		text = text[:min(int64(len(text)), limit-p.written)]
	}
	count, err := p.out.Write(text)
	if p.written += int64(count); err == nil && limit > 0 && p.written == limit {
		return errLimitReached
	}
	return err
}
