package python

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/trainyard-ml/trainyard/internal/ipynb"
	"github.com/trainyard-ml/trainyard/internal/spelling"
)

// notebookModule runs a notebook's cells.
const notebookModule = "IPython"

var (
	// magicLine is a line for IPython, which may assign its result.
	magicLine = regexp.MustCompile(`^([ \t]*)(?:[\w, ]+=[ \t]*)?(%%?[a-zA-Z]\w*|![^=\n]).*$`)
	// pythonMagics are those whose cell is still Python.
	pythonMagics = []string{"%%time", "%%timeit", "%%capture", "%%prun"}
	// quietMagics neither install nor write modules, nor change the folder.
	quietMagics = append([]string{"%matplotlib", "%time", "%timeit", "%load_ext", "%reload_ext", "%autoreload", "%config", "%env"}, pythonMagics...)
)

// withoutMagics returns a cell's Python, on the same lines, and whether the rest may change what can be imported.
func withoutMagics(cell string) (code string, altersImports bool) {
	var python strings.Builder
	for rest := cell; rest != ""; {
		end := endOfLine(rest, 0)
		switch match := magicLine.FindStringSubmatch(rest[:end]); {
		case match == nil:
			end = endOfStatement(rest)
			python.WriteString(rest[:end])
		case strings.HasPrefix(strings.TrimSpace(cell), match[2]) && strings.HasPrefix(match[2], "%%") && !slices.Contains(pythonMagics, match[2]):
			return "", true
		default:
			altersImports = altersImports || !slices.Contains(quietMagics, match[2])
			python.WriteString(match[1] + "pass")
		}
		var more bool
		if rest, more = strings.CutPrefix(rest[end:], "\n"); more {
			python.WriteByte('\n')
		}
	}
	return python.String(), altersImports
}

// endOfStatement finds the first line break that no bracket, string or backslash spans. Only there can a magic follow.
func endOfStatement(source string) (at int) {
	for depth := 0; at < len(source) && (source[at] != '\n' || depth > 0); {
		switch {
		case source[at] == '#':
			at = endOfLine(source, at)
		case strings.HasPrefix(source[at:], "\\\n"):
			at += 2
		default:
			depth, at = max(0, depth+nesting(source[at])), endOfToken(source, at, 0)
		}
	}
	return at
}

// parseNotebook takes the cells as one module, each under a name of its own.
func (w *importWalk) parseNotebook(file string) error {
	cells, err := ipynb.Read(file)
	name, _ := within(w.root, file)
	var whole source
	for _, cell := range cells {
		code, altersImports := withoutMagics(cell.Source)
		w.altersImports = w.altersImports || altersImports
		whole.imports = append(whole.imports, w.scan(cell.Name(name), code).imports...)
	}
	w.parsed[file] = whole
	return err
}

// readCode returns the text of a script, or of a notebook's cells.
func readCode(file string) (string, error) {
	if !ipynb.Is(file) {
		return readText(file)
	}
	cells, err := ipynb.Read(file)
	var text strings.Builder
	for _, cell := range cells {
		text.WriteString(cell.Source + "\n")
	}
	return text.String(), err
}

// CheckParameters refuses a name that a notebook's cell of parameters does not assign, as its value would go unused.
func CheckParameters(file string, names []string) error {
	if len(names) == 0 {
		return nil
	}
	cells, err := ipynb.Read(file)
	if err != nil {
		return err
	}
	file = filepath.Base(file)
	i := slices.IndexFunc(cells, func(cell ipynb.Cell) bool { return slices.Contains(cell.Tags, ipynb.ParametersTag) })
	if i < 0 {
		which := "the cell that assigns the defaults"
		if i := slices.IndexFunc(cells, func(cell ipynb.Cell) bool { return slices.Contains(assignedIn(cell.Source), names[0]) }); i >= 0 {
			which = fmt.Sprintf("cell %d, which assigns %s,", cells[i].Number, names[0])
		}
		return fmt.Errorf("%s has no cell tagged %q, so it takes none; give %s that tag, which JupyterLab does under Common Tools in the right sidebar", file, ipynb.ParametersTag, which)
	}
	known := assignedIn(cells[i].Source)
	for _, name := range names {
		if !slices.Contains(known, name) {
			advice := fmt.Sprintf("; assign it a default in cell %d, which has %.200s", cells[i].Number, cmp.Or(strings.Join(known, ", "), "none"))
			return fmt.Errorf("%s has no parameter %q%s", file, name, cmp.Or(spelling.Hint(name, known), advice))
		}
	}
	return nil
}

// assignedIn lists the variables that a cell assigns or annotates, outside its functions and classes.
func assignedIn(cell string) (names []string) {
	code, _ := withoutMagics(cell)
	definition := -1
	for line := range logicalLines(code) {
		if definition >= 0 && line.indent > definition {
			continue
		}
		if definition = -1; slices.Contains([]string{"def", "class", "async"}, line.tokens[0].text) {
			definition = line.indent
			continue
		}
		for rest := line.tokens; len(rest) > 0; {
			end := slices.IndexFunc(rest, func(t token) bool { return t.text == ";" })
			if end < 0 {
				end = len(rest)
			}
			for _, name := range targets(rest[:end]) {
				if !slices.Contains(names, name) {
					names = append(names, name)
				}
			}
			rest = rest[min(end+1, len(rest)):]
		}
	}
	return names
}

var variableName = regexp.MustCompile(`^[\pL_][\pL\pN_]*$`)

// targets reads the names in `a = b = 1`, `a, b = 1, 2` and `a: int = 1`.
func targets(statement []token) (names []string) {
	var pending []string
	afterName := false
	for i, t := range statement {
		switch {
		case !afterName && variableName.MatchString(t.text):
			pending, afterName = append(pending, t.text), true
		case t.text == ",":
			afterName = false
		case !afterName && t.text == "(", afterName && t.text == ")":
		case t.text == "=" && i+1 < len(statement) && statement[i+1].text != "=":
			names, pending, afterName = append(names, pending...), nil, false
		case t.text == ":" && i == 1 && i+1 < len(statement) && !slices.Contains([]string{"else", "try", "except", "finally", "lambda"}, statement[0].text):
			return pending
		default:
			return names
		}
	}
	return names
}
