package logstream

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/trainyard-ml/trainyard/internal/fuzztest"
)

func FuzzCopyLines(f *testing.F) {
	fuzztest.Texts(f, "2020-01-02T03:04:05Z a\r\n2020-01-02T03:04:05Z \n2020-01-02T03:04:06.5Z Epoch 1: 100%|\r 0%| [00:01, 1it/s, a=1]\rb\nno time")
	f.Fuzz(func(t *testing.T, log string) {
		copied := func(source io.Reader) (lines []string) {
			take := func(at time.Time, line []byte) {
				if lines = append(lines, fmt.Sprint(at, " ", string(line))); bytes.ContainsAny(line, "\r\n") || len(line) > 2*maxLine {
					t.Errorf("%q is not one line", line)
				}
			}
			if err := new(cursor).copyLines(source, take, take); err != nil {
				t.Error(err)
			}
			return lines
		}
		whole := copied(strings.NewReader(log))
		if len(log) >= maxLine { // where a long line is broken depends on how it arrives
			return
		}
		if piecemeal := copied(iotest.OneByteReader(strings.NewReader(log))); !slices.Equal(piecemeal, whole) {
			t.Errorf("byte by byte it is %q, and at once %q", piecemeal, whole)
		}
	})
}

func FuzzSieve(f *testing.F) {
	fuzztest.Texts(f, "Epoch 1: 50%|█| 1/2 [00:01<00:01, 1it/s, loss=2]\r[a] 3it [00:01, 1s/it, a=1]\rloss=1\r\r1/2 - 1s/step")
	f.Fuzz(func(t *testing.T, bar string) {
		var sieve Sieve
		states := strings.Split(bar, "\r")
		for _, state := range states {
			sieve.Take([]byte(state), false)
		}
		sieve.Take([]byte("a line"), true)
		for kept := range strings.FieldsFuncSeq(string(sieve.Kept), func(r rune) bool { return r == '\r' }) {
			at := slices.Index(states, kept)
			if at < 0 {
				t.Fatalf("%q was not drawn, or not in that order", kept)
			}
			states = states[at+1:]
		}
	})
}
