// Package podlog stores the output of one container run and reads it back the
// way `kubectl logs` asks for it.
//
// A log is a series of numbered segments in one folder. Each record is a line:
// Unix nanoseconds, a space, F if the output ended a line or P if it did not, a
// space, and the bytes. The format's version is in the segments' names.
package podlog

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// SegmentBytes is the size at which a new segment begins.
	SegmentBytes = 16 << 20
	// Segments is the number of segments kept; older output is dropped.
	Segments = 4

	segmentPrefix = "log-v1."
	maxText       = 32 << 10
	fullLine      = 'F'
	partialLine   = 'P'
)

// Writer appends to a log. It is not safe for concurrent use.
type Writer struct {
	dir          string
	segmentBytes int64
	now          func() time.Time

	file    *os.File
	number  int
	size    int64
	records []byte
}

// Create begins a log in dir.
func Create(dir string) (*Writer, error) {
	writer := &Writer{dir: dir, segmentBytes: SegmentBytes, now: time.Now}
	return writer, writer.begin(0)
}

// Write stores output at once, whether or not it ends a line. It never fails:
// when the disk is full, losing output is better than blocking or ending the
// program that prints it.
func (w *Writer) Write(output []byte) (int, error) {
	stamp := w.now().UnixNano()
	w.records = w.records[:0]
	for rest := output; len(rest) > 0; {
		text, _, ended := bytes.Cut(rest[:min(len(rest), maxText)], []byte{'\n'})
		rest = rest[len(text):]
		kind := byte(partialLine)
		if ended {
			kind, rest = fullLine, rest[1:]
		}
		w.records = append(strconv.AppendInt(w.records, stamp, 10), ' ', kind, ' ')
		w.records = append(append(w.records, text...), '\n')
	}
	if w.size >= w.segmentBytes && w.begin(w.number+1) != nil {
		return len(output), nil
	}
	if _, err := w.file.WriteAt(w.records, w.size); err != nil {
		_ = w.file.Truncate(w.size)
	} else {
		w.size += int64(len(w.records))
	}
	return len(output), nil
}

// Close ends the log.
func (w *Writer) Close() error { return w.file.Close() }

func (w *Writer) begin(number int) error {
	_ = os.Remove(segmentPath(w.dir, number-Segments))
	file, err := os.OpenFile(segmentPath(w.dir, number), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if w.file != nil {
		_ = w.file.Close()
	}
	w.file, w.number, w.size = file, number, 0
	return nil
}

func segmentPath(dir string, number int) string {
	return filepath.Join(dir, segmentPrefix+strconv.Itoa(number))
}

// segmentsAfter lists the numbers of the segments above a number, oldest first.
func segmentsAfter(dir string, after int) ([]int, error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	var numbers []int
	for _, entry := range entries {
		suffix, isSegment := strings.CutPrefix(entry.Name(), segmentPrefix)
		if number, err := strconv.Atoi(suffix); isSegment && err == nil && number > after {
			numbers = append(numbers, number)
		}
	}
	slices.Sort(numbers)
	return numbers, nil
}
