package pipeline

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/trainyard-ml/trainyard/internal/handover"
	"github.com/trainyard-ml/trainyard/internal/treesize"
	"github.com/trainyard-ml/trainyard/internal/wording"
)

// Type is a parameter's. Its values are those of JSON. A number is a json.Number, which keeps its spelling,
// until a type makes it an int64 or a float64. A Double that JSON lacks is one of NotFinite's words.
type Type string

// The types.
const (
	AnyType Type = ""
	String  Type = "string"
	Integer Type = "integer"
	Double  Type = "number"
	Boolean Type = "boolean"
	List    Type = "list"
	Struct  Type = "object"
)

const (
	excerptLength = 80
	// maxValueNesting is about all that Python writes. Far deeper, a record that held the value could not be read again.
	maxValueNesting = 1000
)

var errValueTooDeep = fmt.Errorf("it is nested more than %d deep; flatten it, or pass it as a file", maxValueNesting)

// Convert gives a value this type, reading it as JSON if it is text.
func (t Type) Convert(value any) (any, error) {
	if t == String && value != nil {
		return Text(value), nil
	}
	converted := value
	if text, isText := value.(string); isText && t != AnyType {
		text = strings.TrimSpace(text)
		if word, found := notFinite[strings.ToLower(text)]; found && t == Double {
			return word, nil
		} else if t == Boolean {
			text = strings.ToLower(text)
		}
		if Unmarshal([]byte(text), &converted) != nil {
			converted = nil
		}
	}
	if treesize.Deeper(converted, maxValueNesting) {
		return nil, errValueTooDeep
	} else if t == AnyType || value == nil {
		return value, nil
	}
	if number, isSpelled := converted.(json.Number); isSpelled {
		if converted = Plain(number); t == Integer && isWhole(number) {
			return cmp.Or(asInt64(number), any(number)), nil
		}
	}
	fits := false
	switch number := converted.(type) {
	case int64:
		fits = t == Integer || t == Double
	case float64:
		if fits = t == Double; t == Integer && number == math.Trunc(number) && math.Abs(number) < math.MaxInt64 {
			return int64(number), nil
		}
	case bool:
		fits = t == Boolean
	case []any:
		fits = t == List
	case map[string]any:
		fits = t == Struct
	}
	if !fits {
		example := map[Type]string{Integer: "an integer, such as 3", Double: "a number, such as 0.5", Boolean: "true or false", List: `a JSON list, such as [1, "a"]`, Struct: `a JSON object, such as {"a": 1}`}
		return nil, fmt.Errorf("%s is no %s; give %s", Excerpt(value), t, example[t])
	}
	return converted, nil
}

// Accept returns what the port holds when it is given a value, which may be nil.
func (p Port) Accept(value any) (any, error) {
	if value == nil {
		value = p.Default
	}
	if p.Spells != AnyType && Text(value) != "" {
		text := Text(value)
		// kfp 1.8's components read a boolean in more ways, and write it as Python does.
		if truth, known := Truth(text); p.Spells == Boolean && known {
			return map[bool]string{true: "True", false: "False"}[truth], nil
		} else if _, err := p.Spells.Convert(text); err != nil {
			return nil, err
		}
	}
	value, err := p.Type.Convert(value)
	if err == nil && value != nil && len(p.Choices) > 0 && !slices.ContainsFunc(p.Choices, func(choice any) bool { return Text(Plain(choice)) == Text(Plain(value)) }) {
		return nil, fmt.Errorf("%s is not allowed; give one of %s", Excerpt(value), Text(p.Choices))
	}
	return value, err
}

// Truth reads a boolean as kfp 1.8 does.
func Truth(text string) (truth, known bool) {
	text = strings.ToLower(strings.TrimSpace(text))
	truth = slices.Contains([]string{"y", "yes", "t", "true", "on", "1"}, text)
	return truth, truth || slices.Contains([]string{"n", "no", "f", "false", "off", "0"}, text)
}

// Text is a value as a command line has it.
func Text(value any) string {
	switch value := value.(type) {
	case nil:
		return ""
	case string:
		return value
	case verbatim:
		return string(value)
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64)
	}
	return JSON(value)
}

// JSON writes a value compactly, with its keys in order.
func JSON(value any) string {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // all values came from JSON
	return strings.TrimSuffix(text.String(), "\n")
}

// Unmarshal reads JSON, keeping numbers as they are spelled. To Python 1.0 is not 1, and a seed may need 64 bits or more.
func Unmarshal(data []byte, target any) error {
	if !json.Valid(data) { // a decoder would stop after the first value
		return json.Unmarshal(data, target)
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return decoder.Decode(target)
}

// Excerpt quotes the start of a value, for a message.
func Excerpt(value any) string { return wording.Shorten(JSON(value), excerptLength) }

// Artifact is a file or folder that passes between steps, and what is said of it.
// It is in the file store, at a URI, a constant's Text, or nowhere.
type Artifact struct {
	Name     string           `json:"name"`
	Schema   string           `json:"schema,omitempty"`
	Stored   *handover.Stored `json:"stored,omitempty"`
	URI      string           `json:"uri,omitempty"`
	Text     *string          `json:"text,omitempty"`
	Metadata map[string]any   `json:"metadata,omitempty"`
	// Model is the NAME:VERSION of the saved one that it was imported from.
	Model string `json:"model,omitempty"`
}

// ModelScheme starts the URI of a saved model, which an importer takes.
const ModelScheme = "model://"

// Artifacts is the value of an artifact's input or output, which may be nil.
func Artifacts(value any) []Artifact {
	artifacts, _ := value.([]Artifact)
	return artifacts
}

// Values are the inputs or the outputs of a step.
type Values struct {
	Parameters map[string]any        `json:"parameters,omitempty"`
	Artifacts  map[string][]Artifact `json:"artifacts,omitempty"`
}

// Get returns a value, or nil.
func (v Values) Get(name Name) any {
	if !name.Artifact {
		return v.Parameters[name.Text]
	} else if artifacts, found := v.Artifacts[name.Text]; found {
		return artifacts
	}
	return nil
}

// Set stores a value, unless it is nil.
func (v *Values) Set(name Name, value any) {
	switch {
	case value == nil:
	case name.Artifact:
		if v.Artifacts == nil {
			v.Artifacts = map[string][]Artifact{}
		}
		v.Artifacts[name.Text] = append([]Artifact{}, Artifacts(value)...)
	default:
		if v.Parameters == nil {
			v.Parameters = map[string]any{}
		}
		v.Parameters[name.Text] = value
	}
}
