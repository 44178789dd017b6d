package logpage

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/trainyard-ml/trainyard/internal/store"
)

// maxText is the most that is shown of one line.
const maxText = 4 << 10

// Place is where a stored line starts. Chunks only grow, so it stays valid.
type Place struct{ Chunk, Offset int }

// MarshalText gives CHUNK.OFFSET.
func (p Place) MarshalText() ([]byte, error) {
	return fmt.Appendf(nil, "%d.%d", p.Chunk, p.Offset), nil
}

// ParsePlace is the reverse of MarshalText. Empty text is nil.
func ParsePlace(text string) (*Place, error) {
	if text == "" {
		return nil, nil
	}
	first, second, _ := strings.Cut(text, ".")
	chunk, chunkErr := strconv.ParseUint(first, 10, 31)
	offset, offsetErr := strconv.ParseUint(second, 10, 31)
	if chunkErr != nil || offsetErr != nil {
		return nil, fmt.Errorf("%w: %.40q is no place in a log; give CHUNK.OFFSET", store.ErrInvalid, text)
	}
	return &Place{int(chunk), int(offset)}, nil
}

// Line is one as a terminal would have left it.
type Line struct {
	// Place is nil for a line that is not stored yet.
	Place *Place `json:"place,omitempty"`
	// At is in Unix milliseconds, and 0 if it is not known.
	At   int64  `json:"at"`
	Text string `json:"text"`
	// Gap says that lines before this one were dropped.
	Gap bool `json:"gap,omitempty"`
}

// split takes a stored line apart.
func split(stored []byte) (stamp, text []byte) {
	stamp, text, _ = bytes.Cut(bytes.TrimRight(stored, "\r\n"), []byte(" "))
	return stamp, plain(text[bytes.LastIndexByte(text, '\r')+1:]) // a bar's last state
}

func newLine(place Place, stamp []byte, text string) Line {
	line := Line{Place: &place, Text: text}
	if at, err := time.Parse(time.RFC3339Nano, string(stamp)); err == nil {
		line.At = at.UnixMilli()
	}
	return line
}

const escape, backspace = 0x1b, 0x08

func hasControls(text []byte) bool {
	return bytes.IndexByte(text, escape) >= 0 || bytes.IndexByte(text, backspace) >= 0
}

// plain leaves out colours, and what moves a terminal's cursor.
func plain(text []byte) []byte {
	if !hasControls(text) {
		return text
	}
	kept := make([]byte, 0, len(text))
	for i := 0; i < len(text); i++ {
		switch {
		case text[i] == escape && i+1 < len(text) && text[i+1] == '[':
			for i += 2; i < len(text) && text[i] >= ' ' && text[i] < '@'; {
				i++
			}
		case text[i] != escape && text[i] != backspace:
			kept = append(kept, text[i])
		}
	}
	return kept
}

// excerpt cuts a long text down to a part that holds the byte at an index.
func excerpt(text []byte, index int) string {
	if len(text) <= maxText {
		return string(text)
	}
	start, before, after := 0, "", ""
	if index > maxText/2 {
		start, before = min(index, len(text))-maxText/32, "… "
	}
	end := min(start+maxText, len(text))
	if end < len(text) {
		after = fmt.Sprintf(" … [%d more bytes]", len(text)-end)
	}
	return before + strings.ToValidUTF8(string(text[start:end]), "") + after
}
