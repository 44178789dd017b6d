// Package wording keeps texts of any length short enough for a message.
package wording

import (
	"fmt"
	"strings"
)

// Shorten cuts a text to some bytes, between characters, and marks the cut.
func Shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}

// Some names the first of some things and counts the rest: "a, b and 3 more".
func Some[T any](things []T, most int, name func(T) string) string {
	var names []string
	for _, thing := range things[:min(len(things), most)] {
		names = append(names, name(thing))
	}
	if more := len(things) - most; more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), more)
	}
	return strings.Join(names, ", ")
}

// SomeNames is Some for things that are names already.
func SomeNames(names []string, most int) string {
	return Some(names, most, func(name string) string { return name })
}
