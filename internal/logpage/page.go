// Package logpage reads and searches a log of any length a page at a time, in the memory of a few chunks.
package logpage

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"

	"github.com/trainyard-ml/trainyard/internal/store"
)

// A page ends at PageLines lines, or once it holds pageBytes.
const PageLines, pageBytes = 500, 256 << 10

// Log is a stored log as it was when it was opened. The zero value is an empty one.
type Log struct {
	files  store.Files
	job    store.Job
	name   store.Log
	chunks []int
}

// Open lists a log's chunks. One that is not stored is empty.
func Open(ctx context.Context, files store.Files, job store.Job, name store.Log) (Log, error) {
	chunks, err := files.LogChunks(ctx, job, name)
	return Log{files, job, name, chunks}, err
}

// Page is lines that follow each other, from Start up to End.
type Page struct {
	Lines []Line `json:"lines"`
	Start Place  `json:"start"`
	End   Place  `json:"end"`
	// More says that the log goes on in the direction in which it was read.
	More bool `json:"more"`
}

func (l Log) read(ctx context.Context, number int) ([]byte, error) {
	return l.readInto(ctx, &bytes.Buffer{}, number)
}

func (l Log) readInto(ctx context.Context, chunk *bytes.Buffer, number int) ([]byte, error) {
	content, err := l.files.OpenLogChunk(ctx, l.job, l.name, number)
	if errors.Is(err, store.ErrNotFound) { // dropped since it was listed
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer func() { _ = content.Close() }()
	chunk.Reset()
	chunk.Grow(store.MaxLogChunk + bytes.MinRead)
	_, err = chunk.ReadFrom(io.LimitReader(content, store.MaxLogChunk))
	return chunk.Bytes(), err
}

func (l Log) line(place Place, stored []byte) Line {
	stamp, text := split(stored)
	line := newLine(place, stamp, excerpt(text, 0))
	line.Gap = place.Offset == 0 && place.Chunk > 0 && !slices.Contains(l.chunks, place.Chunk-1)
	return line
}

// lastLine is where the last line of some begins.
func lastLine(lines []byte) int { return bytes.LastIndexByte(lines[:len(lines)-1], '\n') + 1 }

// Before returns the page that ends at a place or, for nil, with the log.
func (l Log) Before(ctx context.Context, end *Place) (Page, error) {
	page, size := Page{Lines: []Line{}}, 0
	if end != nil {
		page.Start, page.End = *end, *end
	}
	for i := len(l.chunks) - 1; i >= 0 && !page.More; i-- {
		number := l.chunks[i]
		if end != nil && number > end.Chunk {
			continue
		}
		chunk, err := l.read(ctx, number)
		if err != nil {
			return Page{}, err
		}
		if end == nil {
			page.End, end = Place{number, len(chunk)}, &page.End
		} else if number == end.Chunk {
			chunk = chunk[:min(len(chunk), end.Offset)]
		}
		for len(chunk) > 0 {
			if page.More = len(page.Lines) == PageLines || size >= pageBytes; page.More {
				break
			}
			page.Start = Place{number, lastLine(chunk)}
			page.Lines, size = append(page.Lines, l.line(page.Start, chunk[page.Start.Offset:])), size+len(chunk)-page.Start.Offset
			chunk = chunk[:page.Start.Offset]
		}
	}
	slices.Reverse(page.Lines)
	return page, nil
}

// From returns the page that starts at a place.
func (l Log) From(ctx context.Context, start Place) (Page, error) {
	page, size := Page{Lines: []Line{}, Start: start, End: start}, 0
	for _, number := range l.chunks {
		if number < start.Chunk {
			continue
		}
		chunk, err := l.read(ctx, number)
		if err != nil {
			return Page{}, err
		}
		place := Place{Chunk: number}
		if number == start.Chunk {
			place.Offset = min(start.Offset, len(chunk))
		}
		for stored := range bytes.Lines(chunk[place.Offset:]) {
			if page.More = len(page.Lines) == PageLines || size >= pageBytes; page.More {
				return page, nil
			}
			page.Lines, size = append(page.Lines, l.line(place, stored)), size+len(stored)
			place.Offset += len(stored)
			page.End = place
		}
	}
	return page, nil
}
