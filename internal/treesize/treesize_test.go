package treesize

import (
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

func nested(levels int, inside string) string {
	return strings.Repeat("[", levels) + inside + strings.Repeat("]", levels)
}

func TestNestingIsCountedThroughAliases(t *testing.T) {
	for text, line := range map[string]int{
		nested(100, "a"): 0, nested(100, ""): 0, nested(101, "a"): 1, nested(101, ""): 1, nested(5000, ""): 1,
		"a: &a " + nested(50, "") + "\nb: " + nested(49, "*a") + "\nc: 1": 0,
		"a: &a " + nested(50, "") + "\nb: " + nested(50, "*a") + "\nc: 1": 2,
	} {
		var node yaml.Node
		var value any
		if err := yaml.Unmarshal([]byte(text), &node); err != nil || node.Decode(&value) != nil {
			t.Fatal(err)
		}
		excess := new(Meter).Document(&node)
		if (excess == nil) != (line == 0) || excess != nil && *excess != *TooDeep(line) || Deeper(value, MaxNesting) != (line > 0) {
			t.Errorf("%.300s: %+v, want line %d", text, excess, line)
		}
	}
}

func TestEveryWayToWriteAValueIsCountedBeforeParsing(t *testing.T) {
	for _, value := range []string{"a,", "[", "{", "- ", "-\n", "-\u2028", "? ", "a:\t", "---\r"} {
		var meter Meter
		half := strings.Repeat(value, maxValues/2)
		if first, second := meter.Text(half), meter.Text(half); first != nil || second != nil || meter.Text(value) == nil {
			t.Errorf("%q is not counted once", value)
		}
	}
	if excess := new(Meter).Text(strings.Repeat("a-b http://c\n", maxValues+1)); excess != nil {
		t.Errorf("plain lines: %v", excess)
	}
}
