package podlog

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// newLog returns a log whose nth write is stamped n seconds after the epoch.
func newLog(t *testing.T, segmentBytes int64, writes ...string) (*Writer, string) {
	t.Helper()
	dir := t.TempDir()
	writer, err := Create(dir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = writer.Close() })
	var clock int64
	writer.segmentBytes, writer.now = segmentBytes, func() time.Time { clock++; return time.Unix(clock, 0) }
	for _, text := range writes {
		_, _ = writer.Write([]byte(text))
	}
	return writer, dir
}

func read(t *testing.T, dir string, options Options) string {
	t.Helper()
	var out strings.Builder
	if err := Copy(t.Context(), &out, dir, options); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestOptions(t *testing.T) {
	for name, test := range map[string]struct {
		options Options
		want    string
	}{
		"all":                   {Options{}, "one\ntwo\n\n10%\r20%"},
		"tail 0":                {Options{TailLines: new(int64(0))}, ""},
		"tail 1":                {Options{TailLines: new(int64(1))}, "10%\r20%"},
		"tail 3":                {Options{TailLines: new(int64(3))}, "two\n\n10%\r20%"},
		"tail of more":          {Options{TailLines: new(int64(9))}, "one\ntwo\n\n10%\r20%"},
		"since":                 {Options{Since: time.Unix(3, 0)}, "10%\r20%"},
		"limit":                 {Options{LimitBytes: 5}, "one\nt"},
		"limit ends a follower": {Options{LimitBytes: 4, FollowUntil: make(chan struct{})}, "one\n"},
		"one timestamp a line": {Options{Timestamps: true, TailLines: new(int64(3))},
			"1970-01-01T00:00:01.000000000Z two\n1970-01-01T00:00:02.000000000Z \n1970-01-01T00:00:03.000000000Z 10%\r20%"},
	} {
		for _, segmentBytes := range []int64{1, SegmentBytes} {
			_, dir := newLog(t, segmentBytes, "one\ntw", "o\n\n", "10%\r", "20%")
			if got := read(t, dir, test.options); got != test.want {
				t.Errorf("%s, segments of %d: got %q, want %q", name, segmentBytes, got, test.want)
			}
		}
	}
}

func TestAnyBytesComeBack(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		writer, dir := newLog(t, SegmentBytes)
		var want []byte
		for range rapid.IntRange(0, 5).Draw(r, "writes") {
			piece := rapid.SliceOfN(rapid.SampledFrom([]byte("\n\r\x00\xff F1")), 0, 6).Draw(r, "piece")
			piece = bytes.Repeat(piece, rapid.SampledFrom([]int{1, 2, maxText}).Draw(r, "times"))
			_, _ = writer.Write(piece)
			want = append(want, piece...)
		}
		if read(t, dir, Options{}) != string(want) {
			r.Fatal("the log differs from what was written")
		}
	})
}

func TestRotationDropsTheOldest(t *testing.T) {
	_, dir := newLog(t, 1, "1\n", "2\n", "3\n", "4\n", "5\n", "6\n")
	if got := read(t, dir, Options{}); got != "3\n4\n5\n6\n" {
		t.Errorf("got %q", got)
	}
}

func TestDamageIsPassedOver(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(segmentPath(dir, 0), []byte("1 F a\n"+strings.Repeat("\x00", 9*maxText)+"\n2 F b\n3 F cut"), 0o600); err != nil {
		t.Fatal(err)
	}
	if got := read(t, dir, Options{}); got != "a\nb\n" {
		t.Errorf("got %q", got)
	}
}

func TestFollowerGetsPartialLinesAndTheLastLine(t *testing.T) {
	writer, dir := newLog(t, 1)
	ended := make(chan struct{})
	out, in := io.Pipe()
	go func() { _ = in.CloseWithError(Copy(t.Context(), in, dir, Options{FollowUntil: ended})) }()
	for step := range 2 * Segments {
		want := fmt.Sprintf("%d%%\r", step)
		_, _ = writer.Write([]byte(want))
		got := make([]byte, len(want))
		if _, err := io.ReadFull(out, got); err != nil || string(got) != want {
			t.Fatalf("got %q, %v; want %q", got, err, want)
		}
	}
	_, _ = writer.Write([]byte("last"))
	close(ended)
	if rest, err := io.ReadAll(out); err != nil || string(rest) != "last" {
		t.Errorf("got %q, %v", rest, err)
	}
}

func TestAReaderThatIsFarBehindStillGetsTheEnd(t *testing.T) {
	r := &reader{opener: opener{dir: t.TempDir(), last: -1}, buffer: make([]byte, 4*maxText)}
	defer r.close()
	for number := range maxWaiting + 2 {
		if err := os.WriteFile(segmentPath(r.opener.dir, number), fmt.Appendf(nil, "1 F %d\n", number), 0o600); err != nil {
			t.Fatal(err)
		} else if err := r.opener.open(); err != nil {
			t.Fatal(err)
		}
	}
	var last string
	err := r.drain(func(record record) error { last = string(record.text); return nil })
	if want := fmt.Sprintln(maxWaiting + 1); err != nil || last != want {
		t.Errorf("the last line is %q (%v), want %q", last, err, want)
	}
}

func TestSegmentsThatAReaderMissedAreMarked(t *testing.T) {
	dir := t.TempDir()
	for number, records := range map[int]string{3: "1 F a\n", 4: "1 P b\n", 9: "2 F c\n"} {
		if err := os.WriteFile(segmentPath(dir, number), []byte(records), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if got, want := read(t, dir, Options{}), "a\nb\n[trainyard: the middle of this log was dropped; it was written faster than it was read]\nc\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
