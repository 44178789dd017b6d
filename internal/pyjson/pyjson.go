// Package pyjson reads the JSON that Python writes, which has numbers that JSON lacks.
package pyjson

import (
	"encoding/json"
	"regexp"
)

// notFinite matches whole strings too, so that it finds nothing within one.
var notFinite = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|-?Infinity|NaN`)

// Standard puts NaN, Infinity and -Infinity in quotes. It keeps the lines.
func Standard(data []byte) []byte {
	if json.Valid(data) {
		return data
	}
	return notFinite.ReplaceAllFunc(data, func(found []byte) []byte {
		if found[0] == '"' {
			return found
		}
		return []byte(`"` + string(found) + `"`)
	})
}
