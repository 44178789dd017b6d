package pipeline

import (
	"path"
	"slices"

	"github.com/trainyard-ml/trainyard/internal/handover"
	"github.com/trainyard-ml/trainyard/internal/wholepath"
)

// Paths are the fixed paths of a v1 step's inputs and outputs. Processes would all share them,
// so each gets those that its command spells out moved into its own folder.
type Paths struct {
	moves map[string]string
}

// NewPaths finds which of the declared paths some texts name.
func NewPaths(declared, texts []string) Paths {
	p := Paths{map[string]string{}}
	for _, name := range declared {
		if path.IsAbs(name) && name != "/" && slices.ContainsFunc(texts, func(text string) bool { return wholepath.In(text, name) }) {
			p.moves[name] = handover.Folder + name
		}
	}
	return p
}

// Of is where a step has a declared path.
func (p Paths) Of(name string, scope Scope) string {
	if moved := p.moves[name]; moved != "" && IsProcess(scope) {
		return moved
	}
	return name
}

// In gives a text of the pipeline's own, with its paths as the step has them.
func (p Paths) In(text string) Expr {
	moved := wholepath.Replace(text, p.moves)
	if moved == text {
		return Constant(text)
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
		if p.moves[name] == "" {
			problems.Warnf(task, "its command does not name %s, so as a process it shares that path with all else on the machine, and such steps take turns; pass the path as an argument", name)
		}
	}
}

// IsProcess reads the variable AsProcess.
func IsProcess(scope Scope) bool {
	asProcess, _ := scope(Ref{From: FromVariable, Name: Parameter(AsProcess)}).(bool)
	return asProcess
}
