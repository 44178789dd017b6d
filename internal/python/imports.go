package python

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trainyard-ml/trainyard/internal/ipynb"
)

// The most of the project's own code that is followed.
const (
	maxModules     = 2000
	maxModuleBytes = 32 << 20
)

// Imports is what a script imports, itself or through the project's own modules.
type Imports struct {
	script string
	// external are the imports that the project does not provide.
	external      []importStatement
	altersImports bool
	signs         signs
	// assumed is the framework that the job runs as, whatever the imports suggest.
	assumed Framework
}

// ReadImports follows the imports of script, which is absolute or relative to root. It runs no code.
func ReadImports(root, script string) (*Imports, error) {
	return readImports(root, script, func(string, string) {})
}

// readImports shows each of the project's files that it reads to visit.
func readImports(root, script string, visit func(file, text string)) (*Imports, error) {
	script = resolve(root, script)
	w := &importWalk{
		Imports: &Imports{script: script}, root: root, visit: visit, reached: map[string]certainty{}, parsed: map[string]source{},
		searchPath: slices.Compact([]string{filepath.Dir(script), filepath.Clean(root), filepath.Join(root, "src")}),
	}
	if ipynb.Is(script) {
		if err := w.parseNotebook(script); err != nil {
			return nil, err
		}
	} else if text, err := readText(script); err != nil {
		return nil, fmt.Errorf("cannot read %s: %w; name a Python script that you can read", script, err)
	} else {
		w.parse(script, text)
	}
	w.follow(script, unconditional)
	return w.Imports, nil
}

type importWalk struct {
	*Imports
	root       string
	visit      func(file, text string)
	searchPath []string
	parsed     map[string]source
	reached    map[string]certainty
	bytes      int
}

func (w *importWalk) parse(file, text string) {
	name, _ := within(w.root, file)
	w.parsed[file] = w.scan(name, text)
}

func (w *importWalk) scan(name, text string) source {
	w.visit(name, text)
	parsed := parseSource(name, text)
	w.bytes += len(text)
	w.altersImports = w.altersImports || parsed.altersImports
	w.signs |= parsed.signs
	return parsed
}

// follow visits a file, and again only if it is now surer to run.
func (w *importWalk) follow(file string, sure certainty) {
	if before, seen := w.reached[file]; seen && before >= sure {
		return
	}
	w.reached[file] = sure
	if _, done := w.parsed[file]; !done {
		text, err := "", os.ErrInvalid
		if len(w.parsed) < maxModules && w.bytes < maxModuleBytes {
			text, err = readText(file)
		}
		if err != nil {
			w.altersImports = true // for all we know
			return
		}
		w.parse(file, text)
	}
	for _, statement := range w.parsed[file].imports {
		statement.certainty = min(statement.certainty, sure)
		w.resolve(file, statement)
	}
}

func (w *importWalk) resolve(file string, statement importStatement) {
	module := strings.TrimLeft(statement.module, ".")
	parts := strings.FieldsFunc(module, func(r rune) bool { return r == '.' })
	if dots := len(statement.module) - len(module); dots > 0 {
		dir := filepath.Join(filepath.Dir(file), strings.Repeat("../", dots-1))
		if _, inside := within(w.root, dir); inside {
			w.descend(dir, parts, statement)
		}
		return
	}
	for _, dir := range w.searchPath {
		if moduleFile(dir, parts[0]) != "" {
			if dir != w.searchPath[0] {
				// Python may not look here, and take an installed namesake.
				statement.certainty = min(statement.certainty, deferred)
			}
			w.descend(dir, parts, statement)
			return
		}
	}
	// A folder without __init__.py is a package only if no installed one has its name.
	for _, dir := range w.searchPath {
		if isFolder(filepath.Join(dir, parts[0])) {
			w.descend(dir, parts, statement)
		}
	}
	w.external = append(w.external, statement)
}

// descend follows each package on the way to a module, and the names that are modules too.
func (w *importWalk) descend(dir string, parts []string, statement importStatement) {
	for _, part := range parts {
		if file := moduleFile(dir, part); file != "" {
			w.follow(file, statement.certainty)
		}
		dir = filepath.Join(dir, part)
	}
	for _, name := range append([]string{"__init__"}, statement.names...) {
		if file := moduleFile(dir, name); file != "" {
			w.follow(file, statement.certainty)
		}
	}
}

func moduleFile(dir, name string) string {
	for _, file := range []string{filepath.Join(dir, name, "__init__.py"), filepath.Join(dir, name+".py")} {
		if isFile(file) {
			return file
		}
	}
	return ""
}

// topLevel is the package that a statement imports from.
func (s importStatement) topLevel() string {
	name, _, _ := strings.Cut(s.module, ".")
	return name
}

// find returns the surest import of any of the packages, or nil.
func (i *Imports) find(packages ...string) *importStatement {
	var best *importStatement
	for n, statement := range i.external {
		if slices.Contains(packages, statement.topLevel()) && (best == nil || statement.certainty > best.certainty) {
			best = &i.external[n]
		}
	}
	return best
}
