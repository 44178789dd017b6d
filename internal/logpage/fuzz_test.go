package logpage

import (
	"bytes"
	"testing"
	"unicode/utf8"

	"github.com/trainyard-ml/trainyard/internal/fuzztest"
)

func FuzzParsePlace(f *testing.F) {
	fuzztest.Texts(f, "1.20", "2147483647.0", "")
	f.Fuzz(func(t *testing.T, text string) {
		if place, _ := ParsePlace(text); place != nil {
			written, _ := place.MarshalText()
			if again, err := ParsePlace(string(written)); err != nil || *again != *place || place.Chunk < 0 || place.Offset < 0 {
				t.Errorf("%v comes back as %v, %v", place, again, err)
			}
		}
	})
}

func FuzzLine(f *testing.F) {
	f.Add("2020-01-02T03:04:05Z a\r\x1b[1;31m한\x08\x1b[\n", uint16(0), uint16(0))
	f.Add("t 한", uint16(3000), uint16(5000))
	f.Fuzz(func(t *testing.T, stored string, repeats, index uint16) {
		_, text := split([]byte(stored))
		if hasControls(text) || bytes.ContainsRune(text, '\r') {
			t.Errorf("%q would steer a terminal", text)
		}
		text = bytes.Repeat(text, min(int(repeats), 4*maxText/(len(text)+1))+1)
		if part := excerpt(text, int(index)); len(part) > maxText+40 || utf8.Valid(text) && !utf8.ValidString(part) {
			t.Errorf("the excerpt is %q", part)
		}
	})
}
