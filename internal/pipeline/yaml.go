package pipeline

import (
	"encoding/json"
	"math"
	"regexp"

	"go.yaml.in/yaml/v3"

	"github.com/trainyard-ml/trainyard/internal/treesize"
)

var (
	pythonBoolean = regexp.MustCompile(`^(?:yes|Yes|YES|on|On|ON|(no|No|NO|off|Off|OFF))$`)
	pythonNumber  = regexp.MustCompile(`^[-+]?(?:0|0b[01_]+|0[0-7_]+|0x[0-9a-fA-F_]+|[1-9][0-9_]*|[0-9_]*\.[0-9_]*(?:[eE][-+][0-9]+)?)$`)
)

// ParseYAML reads one document as a JSON value, and as kfp's YAML library does. That
// leaves y, n and 1e-3 unquoted when it means text, and Kubernetes' would misread them.
// Documents that share a meter share its limits.
func ParseYAML(text string, meter *treesize.Meter) (value any, err error) {
	if excess := meter.Text(text); excess != nil {
		return nil, excess
	}
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(text), &document); err != nil || document.IsZero() {
		return nil, err
	}
	if excess := meter.Document(&document); excess != nil {
		return nil, excess
	}
	retag(&document, false)
	if err := document.Decode(&value); err != nil {
		return nil, err
	}
	data, err := json.Marshal(mapLeaves(value, func(leaf any) any {
		if number, isFloat := leaf.(float64); isFloat && number == math.Trunc(number) && math.Abs(number) < 1e15 {
			return json.Number(Text(number) + ".0")
		}
		return leaf
	}))
	if value = nil; err == nil {
		err = Unmarshal(data, &value)
	}
	return value, err
}

func retag(node *yaml.Node, isKey bool) {
	for i, child := range node.Content {
		retag(child, node.Kind == yaml.MappingNode && i%2 == 0)
	}
	if node.Kind != yaml.ScalarNode || node.Style != 0 || node.Tag == "!!merge" {
		return
	}
	isNumber := node.Tag == "!!int" || node.Tag == "!!float"
	switch truth := pythonBoolean.FindStringSubmatch(node.Value); {
	case isKey, node.Tag == "!!timestamp", isNumber && !pythonNumber.MatchString(node.Value):
		node.Tag = "!!str"
	case truth != nil:
		node.Tag, node.Value = "!!bool", map[bool]string{true: "true", false: "false"}[truth[1] == ""]
	}
}
