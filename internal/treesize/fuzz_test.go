package treesize

import (
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/trainyard-ml/trainyard/internal/fuzztest"
)

func count(node *yaml.Node) int {
	total := 1
	for _, child := range node.Content {
		total += count(child)
	}
	return total
}

// FuzzText holds the count before parsing against the parser's.
func FuzzText(f *testing.F) {
	fuzztest.Texts(f, "a: [b, {c, d}]\n? e\n: - - f\n", `{"a":{"b":[1,2]}}`, "-\u2028-\u0085-\r-", "[a: b,?c,\"d\":e]")
	f.Fuzz(func(t *testing.T, text string) {
		var meter Meter
		var node yaml.Node
		if meter.Text(text) != nil || yaml.Unmarshal([]byte(text), &node) != nil {
			return
		}
		if nodes := count(&node); nodes > 3*meter.marks+2 { // an item may be a mapping with a key and a value
			t.Errorf("%d marks make %d nodes", meter.marks, nodes)
		}
	})
}
