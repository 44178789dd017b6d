package logpage

import (
	"bytes"
	"context"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/sync/errgroup"
)

const (
	// One search ends at MaxMatches, or after searchedChunks, and says where to go on.
	MaxMatches, searchedChunks = 200, 128
	// chunksAtOnce hides a cluster's round trips.
	chunksAtOnce = 8
)

// Matches are lines that hold a text, in the log's order.
type Matches struct {
	Lines []Line `json:"lines"`
	// Next is where to go on backwards, and nil if all has been searched.
	Next *Place `json:"next"`
	// End is where the search began.
	End Place `json:"end"`
	// Left is the share of the log that lies before Next.
	Left float64 `json:"left"`
}

// Search goes backwards from end, or from the log's if that is nil, to start. It ignores case.
func (l Log) Search(ctx context.Context, text string, start Place, end *Place) (Matches, error) {
	wanted, found := newNeedle(text), Matches{Lines: []Line{}, End: start}
	numbers := slices.DeleteFunc(slices.Clone(l.chunks), func(number int) bool { return number < start.Chunk || end != nil && number > end.Chunk })
	slices.Reverse(numbers)
	searched, buffers := 0, make([]bytes.Buffer, chunksAtOnce)
	for batch := range slices.Chunk(numbers, chunksAtOnce) {
		chunks, err := l.readAll(ctx, buffers, batch)
		if err != nil {
			return found, err
		}
		for i, chunk := range chunks {
			number, floor := batch[i], 0
			if end != nil && number == end.Chunk {
				chunk = chunk[:min(len(chunk), end.Offset)]
			}
			if searched++; searched == 1 {
				found.End = Place{number, len(chunk)}
			}
			if number == start.Chunk {
				floor = start.Offset
			}
			if stop := found.add(number, chunk, floor, wanted); len(found.Lines) == MaxMatches || searched == searchedChunks && searched < len(numbers) {
				found.Next, found.Left = &Place{number, stop}, float64(slices.Index(l.chunks, number))/float64(len(l.chunks))
				slices.Reverse(found.Lines)
				return found, nil
			}
		}
	}
	slices.Reverse(found.Lines)
	return found, nil
}

// add takes a chunk's matches, last first, and returns the offset at which it stopped.
func (m *Matches) add(number int, chunk []byte, floor int, wanted *needle) int {
	if !hasControls(chunk) && wanted.index(chunk) < 0 {
		return 0
	}
	for len(chunk) > floor && len(m.Lines) < MaxMatches {
		offset := lastLine(chunk)
		stamp, text := split(chunk[offset:])
		if index := wanted.index(text); index >= 0 {
			m.Lines = append(m.Lines, newLine(Place{number, offset}, stamp, excerpt(text, index)))
		}
		chunk = chunk[:offset]
	}
	return len(chunk)
}

func (l Log) readAll(ctx context.Context, buffers []bytes.Buffer, numbers []int) ([][]byte, error) {
	chunks := make([][]byte, len(numbers))
	group, ctx := errgroup.WithContext(ctx)
	for i, number := range numbers {
		group.Go(func() (err error) {
			chunks[i], err = l.readInto(ctx, &buffers[i], number)
			return err
		})
	}
	return chunks, group.Wait()
}

// needle finds a text in any case. For ASCII it makes no garbage, of which a long search would make as much as the log has bytes.
type needle struct {
	lower, scratch []byte
	ascii          bool
}

func newNeedle(text string) *needle {
	return &needle{lower: []byte(strings.ToLower(text)), ascii: utf8.RuneCountInString(text) == len(text)}
}

func (n *needle) index(text []byte) int {
	if !n.ascii {
		return bytes.Index(bytes.ToLower(text), n.lower)
	}
	n.scratch = append(n.scratch[:0], text...)
	for i, c := range n.scratch {
		if c-'A' <= 'Z'-'A' {
			n.scratch[i] += 'a' - 'A'
		}
	}
	return bytes.Index(n.scratch, n.lower)
}
