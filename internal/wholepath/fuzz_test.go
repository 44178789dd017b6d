package wholepath

import (
	"strings"
	"testing"
)

func FuzzReplace(f *testing.F) {
	f.Add(`/a /a/a:-/a \n/a/b /ab`)
	f.Fuzz(func(t *testing.T, text string) {
		got := Replace(text, map[string]string{"/a": "/a\x00"})
		if (got != text) != In(text, "/a") || strings.ReplaceAll(got, "\x00", "") != strings.ReplaceAll(text, "\x00", "") {
			t.Errorf("%q became %q", text, got)
		}
	})
}
