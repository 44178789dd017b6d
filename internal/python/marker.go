package python

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// markerNames are the variables of PEP 508, in the order that the probe prints them.
var markerNames = []string{
	"python_full_version", "python_version", "os_name", "sys_platform", "platform_system", "platform_release",
	"platform_version", "platform_machine", "implementation_name", "implementation_version", "platform_python_implementation",
}

// markerHolds evaluates a condition such as python_version < "3.11". An empty one holds.
func markerHolds(marker string, values map[string]string, extra string) (bool, error) {
	m := &markerReader{values: values, extra: extra}
	for rest := strings.TrimSpace(marker); rest != ""; {
		length := len(rest) - len(strings.TrimLeft(rest, "<>=!~"))
		if length == 0 {
			length = endOfToken(rest, 0, 0)
		}
		m.tokens, rest = append(m.tokens, rest[:length]), strings.TrimSpace(rest[length:])
	}
	const maxTokens = 10_000
	if len(m.tokens) == 0 {
		return true, nil
	} else if len(m.tokens) > maxTokens {
		return false, errors.New("the marker is too long")
	}
	holds := m.either()
	if len(m.tokens) > 0 {
		m.fail(m.tokens[0])
	}
	return holds, m.err
}

type markerReader struct {
	tokens []string
	values map[string]string
	extra  string
	err    error
}

func (m *markerReader) fail(found string) {
	if m.err == nil {
		m.err = fmt.Errorf(`the marker cannot be read at %q (one reads like python_version < "3.11")`, found)
	}
}

func (m *markerReader) next() string {
	if len(m.tokens) == 0 {
		return "its end"
	}
	first := m.tokens[0]
	m.tokens = m.tokens[1:]
	return first
}

func (m *markerReader) accept(word string) bool {
	return len(m.tokens) > 0 && m.tokens[0] == word && m.next() == word
}

func (m *markerReader) either() bool {
	holds := m.both()
	for m.accept("or") {
		holds = m.both() || holds
	}
	return holds
}

func (m *markerReader) both() bool {
	holds := m.comparison()
	for m.accept("and") {
		holds = m.comparison() && holds
	}
	return holds
}

func (m *markerReader) comparison() bool {
	if m.accept("(") {
		holds := m.either()
		if !m.accept(")") {
			m.fail(m.next())
		}
		return holds
	}
	first := m.next()
	negated, operator, second := m.accept("not"), m.next(), m.next()
	left, right := m.value(first), m.value(second)
	if first == "extra" || second == "extra" {
		left, right = normalize(left), normalize(right)
	}
	if s := (specifier{operator, right}); s.isValid() && isVersion(left) {
		return s.allows(left)
	}
	switch operator {
	case "in":
		return strings.Contains(right, left) != negated
	case "==", "===", "~=":
		return left == right
	case "!=":
		return left != right
	case "<", "<=":
		return left < right || operator == "<=" && left == right
	case ">", ">=":
		return left > right || operator == ">=" && left == right
	}
	m.fail(operator)
	return false
}

func (m *markerReader) value(word string) string {
	switch last := len(word) - 1; {
	case word == "extra":
		return m.extra
	case last > 0 && (word[0] == '"' || word[0] == '\'') && word[last] == word[0]:
		return word[1:last]
	case !slices.Contains(markerNames, word):
		m.fail(word)
	}
	return m.values[word]
}
