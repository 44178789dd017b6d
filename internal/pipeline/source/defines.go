package source

import (
	"path"
	"regexp"
	"slices"

	"github.com/trainyard-ml/trainyard/internal/python"
)

// Extensions are those of the files that may define a pipeline.
var Extensions = []string{".py", ".yaml", ".yml", ".json"}

var compiled = regexp.MustCompile(`(?m)^# PIPELINE DEFINITION\r?$|^kind: (Workflow|PipelineRun)\r?$|^implementation:\r?$|"pipelineInfo":`)

// Defines reports, at a glance, whether a project's file is a pipeline or a component, in Python or compiled.
func Defines(name string, data []byte) bool {
	if extension := path.Ext(name); extension == ".py" {
		return python.DefinesPipeline(data)
	} else if !slices.Contains(Extensions, extension) {
		return false
	}
	return compiled.Match(data)
}
