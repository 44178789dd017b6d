// Package wholepath finds absolute paths in commands, variables and JSON, and passes over longer paths and names that only hold them.
package wholepath

import (
	"regexp"
	"strings"
)

// lookBehind is enough bytes for the longest match of opening, and one more.
const lookBehind = 16

var (
	// opening matches what a path may follow: a separator or its escape in JSON, then perhaps the - of ${A:-/a} or flags such as -cf; or file://.
	opening = regexp.MustCompile(`(^|[^\w./\x{80}-\x{10FFFF}-]|\\[nrt]|\\u[0-9a-f]{4})(-[a-zA-Z]{0,8})?$|:///?$`)
	// moreOfName matches what makes another name of a path's last.
	moreOfName = regexp.MustCompile(`^[\w.\x{80}-\x{10FFFF}-]`)
)

// Replace moves each path that is a key of moves, or lies below one, to that key's value. The longest key counts.
func Replace(text string, moves map[string]string) string {
	var moved strings.Builder
	done := 0
	for i := 0; i < len(text); i++ {
		if text[i] != '/' {
			continue
		}
		longest := ""
		for from := range moves {
			if len(from) > len(longest) && isAt(text, i, from) {
				longest = from
			}
		}
		if longest != "" {
			moved.WriteString(text[done:i] + moves[longest])
			done = i + len(longest)
			i = done - 1
		}
	}
	return moved.String() + text[done:]
}

// In reports whether a text has a path, or one below it.
func In(text, path string) bool {
	for i := range len(text) {
		if isAt(text, i, path) {
			return true
		}
	}
	return false
}

func isAt(text string, i int, path string) bool {
	rest, found := strings.CutPrefix(text[i:], path)
	return found && !moreOfName.MatchString(rest) && opening.MatchString(text[max(i-lookBehind, 0):i])
}
