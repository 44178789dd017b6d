package pipeline

import (
	"encoding/json"
	"strconv"
	"strings"
)

// notFinite gives the word that Python's and protobuf's JSON have for each spelling of such a number.
var notFinite = map[string]string{"nan": "NaN", "inf": "Infinity", "infinity": "Infinity", "-inf": "-Infinity", "-infinity": "-Infinity"}

// NotFinite returns the number that a value is the word for.
func NotFinite(value any) (number float64, is bool) {
	word, _ := value.(string)
	if word == "" || notFinite[strings.ToLower(word)] != word {
		return 0, false
	}
	number, _ = strconv.ParseFloat(word, 64) // it knows all three
	return number, true
}

func isWhole(number json.Number) bool { return !strings.ContainsAny(string(number), ".eE") }

// asInt64 is nil for any other number.
func asInt64(number json.Number) any {
	if whole, err := number.Int64(); err == nil {
		return whole
	}
	return nil
}

// Plain returns a copy of a value whose numbers have lost their spelling, and so write 3.0 as 3.
func Plain(value any) any {
	return mapLeaves(value, func(leaf any) any {
		number, isSpelled := leaf.(json.Number)
		if !isSpelled {
			return leaf
		} else if whole := asInt64(number); whole != nil {
			return whole
		} else if fraction, err := number.Float64(); err == nil {
			return fraction
		}
		return leaf
	})
}

// Strings returns all those in a value, but for its keys.
func Strings(value any) (found []string) {
	mapLeaves(value, func(leaf any) any {
		if text, isText := leaf.(string); isText {
			found = append(found, text)
		}
		return nil
	})
	return found
}

func mapLeaves(value any, change func(any) any) any {
	switch value := value.(type) {
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = mapLeaves(item, change)
		}
		return items
	case map[string]any:
		fields := make(map[string]any, len(value))
		for key, field := range value {
			fields[key] = mapLeaves(field, change)
		}
		return fields
	}
	return change(value)
}
