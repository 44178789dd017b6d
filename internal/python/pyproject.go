package python

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// declarations are common to a script's block and to [project].
type declarations struct {
	Dependencies   []string
	RequiresPython string `toml:"requires-python"`
}

type pyproject struct {
	Project *struct {
		declarations
		Name    string
		Dynamic []string
		Extras  map[string][]string `toml:"optional-dependencies"`
	}
	Tool struct {
		Setuptools struct {
			PackageDir map[string]string `toml:"package-dir"`
			Packages   any
			Dynamic    struct{ Dependencies struct{ File any } }
		}
		Poetry struct{ Dependencies map[string]any }
		UV     uvConfig
	}
}

// packageFolder is where setuptools is told to look for packages, or "".
func (p pyproject) packageFolder() string {
	packages, _ := p.Tool.Setuptools.Packages.(map[string]any)
	find, _ := packages["find"].(map[string]any)
	if where := stringsOf(find["where"]); len(where) > 0 {
		return where[0]
	}
	return p.Tool.Setuptools.PackageDir[""]
}

// stringsOf reads a value that may be one string or a list of them.
func stringsOf(value any) []string {
	list, isList := value.([]any)
	if !isList {
		list = []any{value}
	}
	var all []string
	for _, item := range list {
		if text, ok := item.(string); ok {
			all = append(all, text)
		}
	}
	return all
}

// decodeTOML reads text that starts after the given line of its file.
func decodeTOML(after place, text string, value any) error {
	err := toml.Unmarshal([]byte(text), value)
	if err == nil {
		return nil
	}
	problem := strings.TrimPrefix(err.Error(), "toml: ")
	if decodeErr, ok := errors.AsType[*toml.DecodeError](err); ok {
		row, _ := decodeErr.Position()
		after.line += row
	}
	if strings.Contains(problem, "struct") || strings.Contains(problem, "cannot decode") {
		problem = `this value has the wrong type (dependencies = ["numpy"] is a list, and requires-python = ">=3.10" a string)`
	}
	return after.errorf("%s; correct the TOML", problem)
}

// readPyproject adds a project's dependencies and extras, each under a marker, and
// reports whether the file describes a project at all.
func (d *dependencyReader) readPyproject(file string, extras []string, marker string) (bool, error) {
	at := place{file: d.name(file)}
	text, err := d.read(file, at)
	var parsed pyproject
	if err == nil {
		err = decodeTOML(at, text, &parsed)
	}
	if err != nil {
		return false, err
	}
	project, poetry := parsed.Project, parsed.Tool.Poetry.Dependencies
	var lines []string
	if project != nil {
		lines = project.Dependencies
	}
	if !d.seen[file] {
		d.seen[file] = true
		if err := d.readProject(file, text, parsed, marker); err != nil {
			return false, err
		}
	} else {
		lines = nil
	}
	for _, extra := range extras {
		if key := file + "[" + extra; !d.seen[key] {
			d.seen[key] = true
			lines = append(lines, d.extra(at, parsed, extra)...)
		}
	}
	for _, line := range lines {
		r, err := parseAt(lineOf(at, text, line), line)
		if err == nil && project != nil && r.name == normalize(project.Name) && r.url == "" {
			_, err = d.readPyproject(file, r.extras, r.under(marker).marker) // an extra that includes others
		} else if err == nil {
			err = d.add(filepath.Dir(file), r.under(marker))
		}
		if err != nil {
			return false, err
		}
	}
	return project != nil || len(poetry) > 0, nil
}

// readProject reads all of a project but the plain lists of requirements.
func (d *dependencyReader) readProject(file, text string, parsed pyproject, marker string) error {
	at, project := place{file: d.name(file)}, parsed.Project
	d.warnOfSources(at, parsed.Tool.UV)
	if poetry := parsed.Tool.Poetry.Dependencies; len(poetry) > 0 && (project == nil || project.Dependencies == nil) {
		return d.readPoetry(at, poetry, marker)
	}
	if project == nil {
		return nil
	}
	if slices.Contains(project.Dynamic, "dependencies") {
		files := stringsOf(parsed.Tool.Setuptools.Dynamic.Dependencies.File)
		if len(files) == 0 {
			d.warn(at, "dependencies that the build computes are not read; list them in [project] or in requirements.txt")
		}
		for _, name := range files {
			if err := d.readRequirements(resolve(filepath.Dir(file), name), lineOf(at, text, name), false); err != nil {
				return err
			}
		}
	}
	return d.requirePython(lineOf(at, text, project.RequiresPython), project.RequiresPython)
}

func (d *dependencyReader) extra(at place, parsed pyproject, extra string) []string {
	if parsed.Project != nil {
		for name, lines := range parsed.Project.Extras {
			if normalize(name) == extra {
				return lines
			}
		}
	}
	d.warn(at, "[project.optional-dependencies] has no extra %q, so nothing is installed for it", extra)
	return nil
}

func (d *dependencyReader) warnOfSources(at place, uv uvConfig) {
	if len(uv.Sources) > 0 {
		d.warn(at, "[tool.uv.sources] is not used for missing packages; install them with `uv sync`, or write them to requirements.txt with `uv export`")
	}
}

// lineOf finds where a string stands in TOML text that starts after the given line.
func lineOf(after place, text, value string) place {
	for _, quote := range []string{`"`, `'`} {
		if before, _, found := strings.Cut(text, quote+value+quote); found {
			after.line += 1 + strings.Count(before, "\n")
			break
		}
	}
	return after
}
