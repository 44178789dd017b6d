package manifest

import (
	"bytes"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

// undecodable stands for bytes that are not UTF-8. They do no harm in a comment,
// so they are refused only once they turn up in a value. It is a private-use character.
const undecodable = "\U0010FFFD"

const noBreakSpaces = "\u00a0\u2007\u202f"

var (
	lineEnds = strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n")
	spaces   = strings.NewReplacer("\u00a0", " ", "\u2007", " ", "\u202f", " ", "\n\ufeff", "\n", "\n\u200b", "\n")
	// spaceInValue finds a no-break space between two words of a value, as
	// opposed to one in the layout or in a comment.
	spaceInValue  = regexp.MustCompile(`(?m)^[^#\n]*[^\s:,#\[{?` + noBreakSpaces + `-][` + noBreakSpaces + `]+[^\s#\]}` + noBreakSpaces + `]`)
	spaceInIndent = regexp.MustCompile(`(?m)^ *[` + noBreakSpaces + `]`)
)

// setText turns a file as editors, shells and browsers save it into plain UTF-8
// with the same lines.
func (f *File) setText(data []byte) {
	if wide := wideEncoding(data); wide != nil {
		if decoded, err := wide.NewDecoder().Bytes(data); err == nil {
			data = decoded
		}
	}
	text := strings.TrimRight(lineEnds.Replace(repair(data)), "\x00\x1a")
	f.text = strings.TrimLeft(spaces.Replace(text), "\ufeff\u200b")
	if !strings.ContainsAny(text, noBreakSpaces) {
		return
	}
	if at := spaceInValue.FindStringIndex(text); at != nil {
		f.add(Finding{
			ID: "no-break-space", Severity: Warning, Line: strings.Count(text[:at[0]], "\n") + 1,
			Message: "no-break spaces inside values are read as ordinary spaces",
			Fix:     `retype them; to keep one, write \u00a0 inside double quotes`,
		})
	} else if at := spaceInIndent.FindStringIndex(text); at != nil {
		f.add(Finding{
			ID: "no-break-space", Severity: Warning, Line: strings.Count(text[:at[0]], "\n") + 1,
			Message: "no-break spaces in the indentation are read as ordinary spaces here, but kubectl does not take them for indentation",
			Fix:     "replace them with ordinary spaces; they come from copying a web page",
		})
	}
}

// wideEncoding recognises UTF-16 and UTF-32 by a byte-order mark or, as a
// manifest starts with ASCII, by its zero bytes.
func wideEncoding(data []byte) encoding.Encoding {
	switch {
	case len(data) < 4:
		return nil
	case bytes.HasPrefix(data, []byte{0xff, 0xfe, 0, 0}), bytes.HasPrefix(data, []byte{0, 0, 0xfe, 0xff}):
		return utf32.UTF32(utf32.LittleEndian, utf32.UseBOM)
	case bytes.HasPrefix(data, []byte{0xff, 0xfe}), data[0] != 0 && data[1] == 0 && data[3] == 0:
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	case bytes.HasPrefix(data, []byte{0xfe, 0xff}), data[0] == 0 && data[1] != 0 && data[2] == 0:
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	}
	return nil
}

// repair marks the bytes that are not UTF-8, except Windows-1252's no-break space.
func repair(data []byte) string {
	if utf8.Valid(data) {
		return string(data)
	}
	var text strings.Builder
	for len(data) > 0 {
		r, size := utf8.DecodeRune(data)
		switch {
		case r != utf8.RuneError || size > 1:
			text.Write(data[:size])
		case data[0] == 0xa0:
			text.WriteRune('\u00a0')
		default:
			text.WriteString(undecodable)
		}
		data = data[size:]
	}
	return text.String()
}
