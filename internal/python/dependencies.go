package python

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// The most that a project's declarations may hold, with all that they include.
const (
	maxRequirements    = 5000
	maxDependencyFiles = 100
)

// Dependencies is what a project says that it needs.
type Dependencies struct {
	// Source is the relative file that declares them, or empty if none does.
	Source string
	// Files are the relative paths that must be shipped for them to be installed.
	Files []string
	// Warnings say what is declared but not honoured.
	Warnings []string
	// ImportPaths are the relative folders that hold the project's own packages, as
	// with `-e .`. Those are never installed: see Expose.
	ImportPaths []string

	requirements, constraints []requirement
	// python is requires-python.
	python requirement
	index  indexSettings
	// options are lines for the installer, such as --no-binary=x.
	options []string
}

// Count is the number of packages declared.
func (d *Dependencies) Count() int { return len(d.requirements) }

// Expose returns env with the project's own packages, as they are in the copy of the
// project at dir, first on PYTHONPATH. They thus win over an editable install, which
// would import the user's live folder.
func (d *Dependencies) Expose(dir string, env []string) []string {
	for _, folder := range slices.Backward(d.ImportPaths) {
		env = prependPath(env, "PYTHONPATH", filepath.Join(dir, folder))
	}
	return env
}

// ReadDependencies reads the first of: the script's PEP 723 block, the nearest
// requirements.txt, and the nearest pyproject.toml. The script may be empty.
func ReadDependencies(root, script string) (*Dependencies, error) {
	d := &dependencyReader{Dependencies: &Dependencies{}, root: filepath.Clean(root), seen: map[string]bool{}}
	if err := d.readFirstSource(script); err != nil {
		return nil, err
	}
	if len(d.requirements)+len(d.constraints) > maxRequirements {
		return nil, fmt.Errorf("%s declares more than %d packages; list only those that the job needs", d.Source, maxRequirements)
	}
	d.exposeOwnPackage()
	return d.Dependencies, nil
}

type dependencyReader struct {
	*Dependencies
	root string
	// seen ends circles of files that include each other.
	seen map[string]bool
}

func (d *dependencyReader) readFirstSource(script string) error {
	dir := d.root
	if script != "" {
		script = resolve(d.root, script)
		dir = filepath.Dir(script)
		if found, err := d.readInlineMetadata(script); found || err != nil {
			return err
		}
	}
	if file := d.nearest(dir, "requirements.txt"); file != "" {
		d.Source = d.name(file)
		return d.readRequirements(file, place{file: d.Source}, false)
	}
	if file := d.nearest(dir, "pyproject.toml"); file != "" {
		declares, err := d.readPyproject(file, nil, "")
		if declares || err != nil {
			d.Source = d.name(file)
			return err
		}
	}
	for _, name := range []string{"setup.py", "environment.yml", "environment.yaml", "Pipfile"} {
		if file := d.nearest(dir, name); file != "" {
			d.warn(place{file: d.name(file)}, "its dependencies are not read; list them in requirements.txt to have them installed")
			break
		}
	}
	return nil
}

// nearest looks for a file in dir and above, up to the root.
func (d *dependencyReader) nearest(dir, name string) string {
	for ; ; dir = filepath.Dir(dir) {
		if file := filepath.Join(dir, name); isFile(file) {
			return file
		}
		if relative, inside := within(d.root, dir); !inside || relative == "." {
			return ""
		}
	}
}

func (d *dependencyReader) name(file string) string {
	name, _ := within(d.root, file)
	return name
}

// read returns a file of declarations, which is named at from.
func (d *dependencyReader) read(file string, from place) (string, error) {
	if len(d.seen) > maxDependencyFiles {
		return "", from.errorf("more than %d files are included; merge some", maxDependencyFiles)
	}
	text, err := readText(file)
	if err != nil {
		return "", from.errorf("cannot read %s: %v; correct its name or its permissions", d.name(file), err)
	}
	d.ship(file, from)
	// Text that is copied from web pages brings these along.
	return strings.NewReplacer("\u00a0", " ", "\u200b", "", "\ufeff", "", "\x1a", "").Replace(text), nil
}

func (d *dependencyReader) ship(file string, from place) {
	if name, inside := within(d.root, file); !inside {
		d.warn(from, "%s is outside the project, so only this machine has it; move it inside", file)
	} else if !slices.Contains(d.Files, name) {
		d.Files = append(d.Files, name)
	}
}

func (d *dependencyReader) warn(at place, format string, args ...any) {
	if warning := at.errorf(format, args...).Error(); !slices.Contains(d.Warnings, warning) {
		d.Warnings = append(d.Warnings, warning)
	}
}

// parseAt is parseRequirement with a message for people.
func parseAt(at place, text string) (requirement, error) {
	r, err := parseRequirement(text)
	if err != nil {
		const shown = 120
		return r, at.errorf("%.*q is not a requirement: %v; write it like numpy>=1.26", shown, Redact(text), err)
	}
	r.place = at
	return r, nil
}

func (d *dependencyReader) requirePython(at place, versions string) error {
	parsed, err := parseSpecifiers(versions)
	if err != nil {
		return at.errorf("requires-python: %v; write it like \">=3.10\"", err)
	}
	if len(parsed) > 0 {
		d.python = requirement{place: at, name: "Python ", versions: append(d.python.versions, parsed...)}
	}
	return nil
}
