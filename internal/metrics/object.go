package metrics

import (
	"bytes"
	"encoding/json"
	"slices"
)

// deepestObject is how far the objects within a line's are followed.
const deepestObject = 4

// objectStart finds JSON, or a dictionary as Python prints it.
func objectStart(text []byte) int {
	start := bytes.IndexByte(text, '{')
	if c := at(text, skipSpaces(text, start+1)); start < 0 || c != '"' && c != '\'' {
		return -1
	}
	return start
}

// scanObject takes an object's numbers, in quotes or not, and returns what follows it. Inner ones are named OUTER/INNER.
// It is no decoder because Python writes NaN and single quotes, and because a line may have been cut.
func (l *line) scanObject(text []byte) (rest []byte) {
	var outer [][]byte
	var key []byte
	depth, lists := 0, 0
	for i := 0; i < len(text); i++ {
		switch c := text[i]; c {
		case '[':
			lists++
		case ']':
			lists--
		case '{':
			if depth++; depth <= deepestObject {
				outer, key = append(outer, key), nil
			}
		case '}':
			if depth--; depth == 0 {
				return text[i+1:]
			}
			outer = outer[:min(depth, len(outer))]
		case '"', '\'':
			start := i + 1
			for i++; i < len(text) && text[i] != c; i++ {
				if text[i] == '\\' {
					i++
				}
			}
			if colon := skipSpaces(text, i+1); at(text, colon) == ':' && lists == 0 && depth <= deepestObject {
				key = text[start:i]
				l.takeMember(outer[1:], key, text[skipSpaces(text, colon+1):])
			}
		}
	}
	return nil
}

func (l *line) takeMember(outer [][]byte, key, text []byte) {
	quote := at(text, 0)
	quoted := quote == '"' || quote == '\''
	if quoted {
		text = text[1:]
	}
	value, n := wrappedNumber(text)
	if n == 0 || quoted && at(text, n) != quote || !quoted && !endsNumber(text[n:]) {
		return
	}
	if start := len(l.names); len(outer) > 0 && roleOf(key) == isValue {
		for _, name := range outer {
			if len(name) > maxName { // it would be copied for each of its members, and then dropped
				return
			}
			l.names = append(append(l.names, name...), '/')
		}
		l.names = append(l.names, key...)
		key = l.names[start:]
	}
	if bytes.IndexByte(key, '\\') >= 0 {
		var plain string
		if json.Unmarshal(slices.Concat([]byte(`"`), key, []byte(`"`)), &plain) == nil {
			key = []byte(plain)
		}
	}
	l.pairs = append(l.pairs, pair{label: label{name: key}, sign: '"', value: value})
}
