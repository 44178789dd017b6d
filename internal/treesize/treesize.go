// Package treesize keeps a small text of YAML or JSON from becoming a tree that takes all memory.
package treesize

import (
	"fmt"

	"go.yaml.in/yaml/v3"
)

const (
	// MaxNesting is how many lists and mappings may lie within each other.
	MaxNesting = 100
	// maxValues and maxBytes count with aliases written out.
	maxValues, maxBytes = 1_000_000, 32 << 20
)

// Excess is a limit that was passed.
type Excess struct {
	// Line is 0 if no one line is at fault.
	Line       int
	Cause, Fix string
}

func (e *Excess) Error() string { return e.Cause + "; " + e.Fix }

// TooDeep is the Excess of nesting.
func TooDeep(line int) *Excess {
	return &Excess{line, fmt.Sprintf("its lists and mappings are nested more than %d deep", MaxNesting), "flatten them, or give the data as a file"}
}

// Meter holds all the texts and documents that it is shown to one limit together.
type Meter struct {
	marks int
	total size
	// anchors are each weighed once, so that a bomb costs no more than its text.
	anchors map[*yaml.Node]size
	line    int
}

// Text is for before parsing, which takes hundreds of bytes for each value. It counts the marks
// that can start one. It counts those within strings too, as only a parser could tell them apart.
func (m *Meter) Text(text string) *Excess {
	for i := range len(text) {
		switch text[i] {
		case ',', '[', '{':
			m.marks++
		case '-', ':', '?':
			if i+1 == len(text) || text[i+1] <= ' ' || text[i+1] > '~' { // some line breaks are not ASCII
				m.marks++
			}
		}
	}
	if m.marks > maxValues {
		return &Excess{0, fmt.Sprintf("it has more than %d keys, items, commas and brackets", maxValues), "move its data to a file, an image or a volume"}
	}
	return nil
}

// Document is for before anything follows its aliases.
func (m *Meter) Document(node *yaml.Node) *Excess {
	if m.anchors == nil {
		m.anchors = map[*yaml.Node]size{}
	}
	if m.total.add(m.weigh(node, 0)); m.total.depth > MaxNesting {
		return TooDeep(m.line)
	} else if m.total.excessive() {
		return &Excess{m.line, fmt.Sprintf("with its aliases written out, it would exceed %d values or %d MiB", maxValues, maxBytes>>20),
			"look for aliases of aliases, or one inside its own anchor"}
	}
	return nil
}

type size struct{ values, bytes, depth int }

func (s *size) add(other size) {
	*s = size{s.values + other.values, s.bytes + other.bytes, max(s.depth, other.depth)}
}

func (s *size) excessive() bool { return s.values > maxValues || s.bytes > maxBytes }

// weigh stops at the first excess. above is the number of lists and mappings around the node.
func (m *Meter) weigh(node *yaml.Node, above int) size {
	if m.line = node.Line; node.Alias != nil {
		node = node.Alias
	}
	if known, found := m.anchors[node]; found {
		return known
	} else if node.Anchor != "" {
		m.anchors[node] = size{values: maxValues + 1} // what an alias inside it weighs
	}
	total, level := size{values: 1, bytes: len(node.Value)}, 0
	if node.Kind == yaml.MappingNode || node.Kind == yaml.SequenceNode {
		level = 1
	}
	for _, child := range node.Content {
		if total.excessive() || above+level+total.depth > MaxNesting {
			break
		}
		total.add(m.weigh(child, above+level))
	}
	if total.depth += level; node.Anchor != "" {
		m.anchors[node] = total
	}
	return total
}

// Deeper reports whether a JSON value has more levels of lists and objects than these.
func Deeper(value any, levels int) bool {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			if levels == 0 || Deeper(item, levels-1) {
				return true
			}
		}
	case map[string]any:
		for _, item := range value {
			if levels == 0 || Deeper(item, levels-1) {
				return true
			}
		}
	default:
		return false
	}
	return levels == 0
}
