package python

import (
	"iter"
	"strings"
)

// token is a name, a number, a string with its quotes, or one other character.
type token struct {
	text string
	line int
}

// logicalLine is one line of Python once brackets and backslashes have joined it.
type logicalLine struct {
	indent int
	tokens []token
}

// logicalLines splits source, without its comments. Each line is valid until the next.
func logicalLines(source string) iter.Seq[logicalLine] {
	return func(yield func(logicalLine) bool) {
		var current logicalLine
		line, lineStart, depth := 1, 0, 0
		for at := 0; at < len(source); {
			end := at + 1
			switch c := source[at]; {
			case c == '\n':
				if depth == 0 && len(current.tokens) > 0 {
					if !yield(current) {
						return
					}
					current.tokens = current.tokens[:0]
				}
				line, lineStart = line+1, end
			case c == '\\' && strings.HasPrefix(source[end:], "\n"):
				line, end = line+1, end+1
			case c == '#':
				end = endOfLine(source, at)
			case c == '\f':
				lineStart = end
			case c != ' ' && c != '\t':
				end = endOfToken(source, at, 0)
				if len(current.tokens) == 0 {
					current.indent = at - lineStart
				}
				current.tokens = append(current.tokens, token{source[at:end], line})
				line += strings.Count(source[at:end], "\n")
				depth = max(0, depth+nesting(c))
			}
			at = end
		}
		if len(current.tokens) > 0 {
			yield(current)
		}
	}
}

func nesting(c byte) int {
	switch c {
	case '(', '[', '{':
		return 1
	case ')', ']', '}':
		return -1
	}
	return 0
}

func endOfLine(source string, at int) int {
	if length := strings.IndexByte(source[at:], '\n'); length >= 0 {
		return at + length
	}
	return len(source)
}

func isNameByte(c byte) bool {
	return c == '_' || c >= 0x80 || '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z'
}

// endOfToken is also used within f-strings, and level says within how many.
func endOfToken(source string, at, level int) int {
	end := at
	for end < len(source) && isNameByte(source[end]) {
		end++
	}
	if end < len(source) && (source[end] == '"' || source[end] == '\'') {
		switch strings.ToLower(source[at:end]) {
		case "", "r", "b", "u", "rb", "br":
			return endOfString(source, end, false, level)
		case "f", "rf", "fr", "t", "rt", "tr":
			const maxLevel = 20
			return endOfString(source, end, level < maxLevel, level+1)
		}
	}
	return max(end, at+1)
}

func endOfString(source string, at int, formatted bool, level int) int {
	quote := source[at : at+1]
	if triple := strings.Repeat(quote, 3); strings.HasPrefix(source[at:], triple) {
		quote = triple
	}
	for at += len(quote); at < len(source); {
		switch rest := source[at:]; {
		case strings.HasPrefix(rest, quote):
			return at + len(quote)
		case rest[0] == '\n' && len(quote) == 1:
			return at // never closed; the next line may be fine
		case rest[0] == '\\' && !strings.HasPrefix(rest, `\{`), formatted && strings.HasPrefix(rest, "{{"):
			at += 2
		case formatted && rest[0] == '{':
			at = endOfExpression(source, at+1, level)
		default:
			at++
		}
	}
	return len(source)
}

// endOfExpression skips the code in an f-string's field, which may use the string's own quotes.
func endOfExpression(source string, at, level int) int {
	for depth := 0; at < len(source); at = endOfToken(source, at, level) {
		if depth <= 0 && (source[at] == '}' || source[at] == ':') {
			break
		}
		depth += nesting(source[at])
	}
	return at
}
