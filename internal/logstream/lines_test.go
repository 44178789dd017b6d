package logstream

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

const (
	first  = "2026-01-01T00:00:01.5Z "
	second = "2026-01-01T00:00:02Z "
)

func copied(t *testing.T, position *cursor, log string) []string {
	t.Helper()
	var lines []string
	if err := position.copyLines(strings.NewReader(log), func(_ time.Time, line []byte) { lines = append(lines, string(line)) }, nil); err != nil {
		t.Fatal(err)
	}
	return lines
}

func TestLines(t *testing.T) {
	for log, want := range map[string][]string{
		first + "a\n" + first + "\n" + second + "no end":         {"a", "", "no end"},
		first + "a\r\n" + first + "b\r\n":                        {"a", "b"},
		first + "\r1%\r2%\r3%\r100%\n" + second + "done\n":       {"1%", "100%", "done"},
		first + "1%\r2%\r3%\r":                                   {"1%", "3%"},
		first + "a\nunable to retrieve container logs for c\n":   {"a"},
		"unable to retrieve container logs for containerd://1\n": {"unable to retrieve container logs for containerd://1"},
	} {
		if got := copied(t, &cursor{}, log); !slices.Equal(got, want) {
			t.Errorf("%q gives %q, want %q", log, got, want)
		}
	}
}

func TestAVeryLongLineIsBrokenAndWhole(t *testing.T) {
	long := strings.Repeat("x", 5*maxLine)
	if lines := copied(t, &cursor{}, first+long+"\n"); len(lines) < 2 || strings.Join(lines, "") != long {
		t.Errorf("it came as %d lines", len(lines))
	}
}

func TestAStreamOpenedAgainRepeatsNothing(t *testing.T) {
	var position cursor
	copied(t, &position, first+"a\n"+second+"same\n"+second+"same\n")
	again := first + "a\n" + second + "same\n" + second + "same\n" + second + "same\n" + first + "out of order\n"
	if got, want := copied(t, &position, again), []string{"same", "out of order"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestABarThatWasReadInPartGoesOn(t *testing.T) {
	for _, c := range []struct {
		stored, whole string
		want          []string
	}{
		{"1%\n", "\r1%\r2%\r3%\r4%\n" + second + "done\n", []string{"2%", "4%", "done"}},
		{"1%\n" + first + "2%\r3%\n", "\r1%\r2%\r3%\r4%", []string{"4%"}},
		{"1%\n", "1%\r\n", nil},
		{"a\n" + first + "b\ra\n", "a\rb\ra\r\n", nil},
		{"b\n" + first + "a\n", "a\rb\n" + first + "a\n", nil},
		{"0\n", "0\r" + strings.Repeat("1\r", mostSequel) + "2\n", []string{"1", "2"}},
	} {
		var position cursor
		copied(t, &position, first+c.stored)
		if got := copied(t, &position, first+c.whole); !slices.Equal(got, c.want) {
			t.Errorf("after %q it gives %q, want %q", c.stored, got, c.want)
		}
		if again := copied(t, &position, first+c.whole); len(again) > 0 {
			t.Errorf("after %q it repeats %q", c.stored, again)
		}
	}
}

func TestWhatIsKeptOfABarGrowsEverMoreSlowly(t *testing.T) {
	var sieve Sieve
	for i := range 400_000 {
		sieve.Take(fmt.Appendf(nil, "%100d%%|█| 1/9 [1:00:00<00:01, 5it/s, loss=%d]", 1, i), false)
		if i == 9_999 && bytes.Count(sieve.Kept, []byte("\r")) != 10_000 {
			t.Fatal("it has lost one of the first states")
		}
	}
	if size := len(sieve.Kept); size < 4*sieveBytes || size > 5*sieveBytes {
		t.Errorf("it has kept %d bytes", size)
	}
}
