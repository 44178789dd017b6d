package logpage

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/trainyard-ml/trainyard/internal/store"
)

const stamp = "2030-01-02T03:04:05Z "

// chunked is a store with one log.
type chunked struct {
	store.Files
	chunks map[int][]byte
	reads  atomic.Int32
}

func (c *chunked) LogChunks(context.Context, store.Job, store.Log) ([]int, error) {
	return slices.Sorted(maps.Keys(c.chunks)), nil
}

func (c *chunked) OpenLogChunk(_ context.Context, _ store.Job, _ store.Log, number int) (io.ReadCloser, error) {
	c.reads.Add(1)
	return io.NopCloser(bytes.NewReader(c.chunks[number])), nil
}

// numbered has so many lines in each of so many chunks.
func numbered(chunks, lines int) (_ *chunked, texts []string) {
	c := &chunked{chunks: map[int][]byte{}}
	for i := range chunks * lines {
		texts = append(texts, fmt.Sprintf("Line %d.", i))
		c.chunks[i/lines] = append(c.chunks[i/lines], stamp+texts[i]+"\n"...)
	}
	return c, texts
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (c *chunked) open(t *testing.T) Log { return must(Open(t.Context(), c, store.Job{}, store.Log{})) }

func textsOf(lines []Line) (texts []string) {
	for _, line := range lines {
		texts = append(texts, line.Text)
	}
	return texts
}

func TestPagesGiveEachLineOnceInBothDirections(t *testing.T) {
	for _, shape := range [][2]int{{0, 1}, {1, 1}, {1, PageLines}, {3, PageLines}, {7, 333}, {2, 1201}} {
		c, want := numbered(shape[0], shape[1])
		log := c.open(t)
		page := must(log.Before(t.Context(), nil))
		backwards := textsOf(page.Lines)
		for page.More {
			page = must(log.Before(t.Context(), &page.Start))
			backwards = append(textsOf(page.Lines), backwards...)
		}
		var forwards []string
		for page = (Page{More: true}); page.More; {
			page = must(log.From(t.Context(), page.End))
			forwards = append(forwards, textsOf(page.Lines)...)
		}
		if !slices.Equal(backwards, want) || !slices.Equal(forwards, want) {
			t.Errorf("%v: got %d lines backwards and %d forwards, want %d", shape, len(backwards), len(forwards), len(want))
		}
	}
}

func TestTheEndCostsOneChunkAndGoesOnAsItGrows(t *testing.T) {
	c, _ := numbered(100, 1000)
	page := must(c.open(t).Before(t.Context(), nil))
	if c.reads.Load() != 1 || len(page.Lines) != PageLines || page.Lines[PageLines-1].Text != "Line 99999." || page.Lines[0].At != 1893553445000 {
		t.Fatalf("%d reads gave %d lines, from %+v", c.reads.Load(), len(page.Lines), page.Lines[0])
	}
	c.chunks[99], c.chunks[100] = append(c.chunks[99], stamp+"more\n"...), []byte(stamp+"last\n")
	if got := textsOf(must(c.open(t).From(t.Context(), page.End)).Lines); !slices.Equal(got, []string{"more", "last"}) {
		t.Errorf("then came %q", got)
	}
}

func TestADroppedMiddleIsMarked(t *testing.T) {
	c, _ := numbered(4, 1)
	delete(c.chunks, 1)
	lines := must(c.open(t).Before(t.Context(), nil)).Lines
	if len(lines) != 3 || lines[0].Gap || !lines[1].Gap || lines[2].Gap {
		t.Errorf("got %+v", lines)
	}
	if got := must(c.open(t).From(t.Context(), Place{1, 5})).Lines; len(got) != 2 || !got[0].Gap {
		t.Errorf("from within the gap: %+v", got)
	}
}

func TestLinesAreAsATerminalLeavesThem(t *testing.T) {
	long := strings.Repeat("한", 40_000) + "needle"
	c := &chunked{chunks: map[int][]byte{0: []byte(stamp + "10%\r50%\r100%\n" + stamp + "\x1b[1;32mgre\x1b[0men\b\x1b[\n" + stamp + "\n" + stamp + long + "\n" + stamp + "ÜBER\n")}}
	got := textsOf(must(c.open(t).Before(t.Context(), nil)).Lines)
	if !slices.Equal(got[:3], []string{"100%", "green", ""}) || len(got[3]) > maxText+40 || !strings.HasSuffix(got[3], "한 … [115910 more bytes]") {
		t.Errorf("got %.40q", got)
	}
	for text, want := range map[string]string{"GREEN": "green", "über": "ÜBER", "needle": "한needle"} {
		if found := must(c.open(t).Search(t.Context(), text, Place{}, nil)).Lines; len(found) != 1 || !strings.HasSuffix(found[0].Text, want) {
			t.Errorf("%s finds %.40q", text, textsOf(found))
		}
	}
}

func TestASearchCoversTheWholeLogInBoundedSteps(t *testing.T) {
	c, all := numbered(2*searchedChunks+5, 10)
	log := c.open(t)
	for _, text := range []string{"line 0.", "LINE", "7.", "absent", "2030"} {
		var got []string
		for end, first := (*Place)(nil), true; first || end != nil; first = false {
			c.reads.Store(0)
			found := must(log.Search(t.Context(), text, Place{}, end))
			if len(found.Lines) > MaxMatches || c.reads.Load() > searchedChunks {
				t.Fatalf("%s: one step read %d chunks for %d lines", text, c.reads.Load(), len(found.Lines))
			}
			got, end = append(textsOf(found.Lines), got...), found.Next
		}
		want := slices.DeleteFunc(slices.Clone(all), func(line string) bool { return !strings.Contains(strings.ToLower(line), strings.ToLower(text)) })
		if !slices.Equal(got, want) {
			t.Errorf("%s finds %d lines, want %d", text, len(got), len(want))
		}
	}
}

func TestASearchGoesOnWithNewLinesAndLeadsToThem(t *testing.T) {
	c, _ := numbered(2, 10)
	end := must(c.open(t).Search(t.Context(), "line", Place{}, nil)).End
	c.chunks[1] = append(c.chunks[1], stamp+"other\n"+stamp+"new line\n"...)
	found := must(c.open(t).Search(t.Context(), "line", end, nil))
	if !slices.Equal(textsOf(found.Lines), []string{"new line"}) || found.Next != nil {
		t.Fatalf("got %+v", found)
	}
	place := must(ParsePlace(string(must(found.Lines[0].Place.MarshalText()))))
	if got := textsOf(must(c.open(t).From(t.Context(), *place)).Lines); !slices.Equal(got, []string{"new line"}) {
		t.Errorf("its place leads to %q", got)
	}
}
