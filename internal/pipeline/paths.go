package pipeline

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/trainyard-ml/trainyard/internal/handover"
)

// Paths are the fixed paths of a v1 step's inputs and outputs. Processes would all share them,
// so each gets those that its command spells out moved into its own folder.
type Paths struct {
	moved   []string
	pattern *regexp.Regexp
}

// NewPaths finds which of the declared paths some texts name.
func NewPaths(declared, texts []string) Paths {
	var p Paths
	for _, name := range declared {
		if path.IsAbs(name) && name != "/" && slices.ContainsFunc(texts, pathPattern(name).MatchString) {
			p.moved = append(p.moved, name)
		}
	}
	if len(p.moved) > 0 {
		p.pattern = pathPattern(p.moved...)
	}
	return p
}

func pathPattern(names ...string) *regexp.Regexp {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = regexp.QuoteMeta(name)
	}
	return regexp.MustCompile(`(^|[^\w./-])(` + strings.Join(quoted, "|") + `)($|[^\w.-])`)
}

// Of is where a step has a declared path.
func (p Paths) Of(name string, scope Scope) string {
	if slices.Contains(p.moved, name) && IsProcess(scope) {
		return handover.Folder + name
	}
	return name
}

// In gives a text of the pipeline's own, with its paths as the step has them.
func (p Paths) In(text string) Expr {
	if p.pattern == nil || !p.pattern.MatchString(text) {
		return Constant(text)
	}
	moved := text
	for range 2 { // one character may both end a path and come before the next
		moved = p.pattern.ReplaceAllString(moved, "${1}"+handover.Folder+"${2}${3}")
	}
	return Compute(func(scope Scope) (any, error) {
		if IsProcess(scope) {
			return moved, nil
		}
		return text, nil
	}, Variable(AsProcess))
}

// Warn says which paths processes will share.
func (p Paths) Warn(problems *Problems, task string, declared []string) {
	for _, name := range declared {
		if !slices.Contains(p.moved, name) {
			problems.Warnf(task, "its command does not name %s, so as a process it shares that path with all else on the machine, and such steps take turns; pass the path as an argument", name)
		}
	}
}

// IsProcess reads the variable AsProcess.
func IsProcess(scope Scope) bool {
	asProcess, _ := scope(Ref{From: FromVariable, Name: Parameter(AsProcess)}).(bool)
	return asProcess
}
