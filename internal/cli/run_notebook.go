package cli

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/spf13/pflag"

	"github.com/trainyard-ml/trainyard/internal/ipynb"
	"github.com/trainyard-ml/trainyard/internal/python"
)

// isCode reports whether a file runs as a script's job, unless it defines a pipeline.
func isCode(path string) bool { return isScript(path) || ipynb.Is(path) }

// pipelineFlag returns the first flag that was given and that only a pipeline takes, or nothing.
func (o *runOptions) pipelineFlag() (name string) {
	if !ipynb.Is(o.path) || o.pipeline.set == nil {
		return changed(o.pipeline.set)
	}
	o.pipeline.set.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed && flag.Name != "param" {
			name = flag.Name
		}
	})
	return name
}

// passParameters has a notebook's command take the values of -p.
func (s *scriptOrder) passParameters() error {
	values := map[string]string{}
	for name, value := range s.options.pipeline.parameters {
		values[name] = fmt.Sprint(value)
	}
	file := filepath.Join(s.source.Root, s.source.Script)
	s.job.Agent.Notebook, s.source.Command = true, ipynb.Command(filepath.Base(file), values, s.options.command)
	return python.CheckParameters(file, slices.Sorted(maps.Keys(values)))
}
