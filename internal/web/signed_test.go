package web

import "testing"

func TestOnlyAFileWithoutAnExtensionIsShownByItsContent(t *testing.T) {
	const png, page = "\x89PNG\r\n\x1a\n", "text/html; charset=utf-8"
	for _, each := range []struct{ name, start, want string }{
		{"loop.0.fit/plot", png, "image/png"},
		{"report", "\n<!DOCTYPE html>", page},
		{"REPORT.HTML", "words", page},
		{"notes.txt", "<html>", ""},
		{"paper", "%PDF-1.7", ""},
		{"Output", "0.2", ""},
		{"empty", "", ""},
	} {
		if got := shownType(each.name, []byte(each.start)); got != each.want {
			t.Errorf("%s is shown as %q, want %q", each.name, got, each.want)
		}
	}
}
