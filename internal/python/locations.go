package python

import (
	"net/url"
	"path/filepath"
	"slices"
	"strings"
)

// isLocation tells a bare path or URL from a requirement that starts with a name.
func isLocation(text string) bool {
	first := text[:strings.IndexAny(text+" ", " @[;<>=!~")]
	return strings.HasPrefix(first, ".") || strings.ContainsAny(first, "/:") && !strings.HasSuffix(first, ":") ||
		strings.HasPrefix(first, "${") || strings.HasSuffix(first, ".whl") || strings.HasSuffix(first, ".tar.gz") || strings.HasSuffix(first, ".zip")
}

// addLocation adds a bare path or URL, which a file in dir names.
func (d *dependencyReader) addLocation(at place, dir, text string, hashes []string, constrains bool) error {
	r := requirement{place: at, hashes: hashes}
	r.url, r.marker = cutMarker(text)
	if _, err := markerHolds(r.marker, nil, ""); err != nil {
		return at.errorf("%v; correct it", err)
	}
	if _, fragment, ok := strings.Cut(r.url, "#"); ok {
		values, _ := url.ParseQuery(fragment)
		if egg, err := parseRequirement(values.Get("egg")); err == nil {
			r.name, r.extras = egg.name, egg.extras
		}
	} else if open := strings.LastIndex(r.url, "["); open > 0 && strings.HasSuffix(r.url, "]") {
		r.extras, _ = cutExtras(r.url[open:])
		r.url = r.url[:open]
	}
	if file := filepath.Base(r.url); r.name == "" && strings.HasSuffix(file, ".whl") {
		name, _, _ := strings.Cut(file, "-")
		r.name = normalize(name)
	}
	if constrains {
		return d.constrain(dir, r)
	}
	return d.add(dir, r)
}

// constrain records a constraint that a file in dir names. It counts only if something requires that package.
func (d *dependencyReader) constrain(dir string, r requirement) error {
	if r.name == "" {
		return r.errorf("a constraint needs its package's name; write it as NAME @ URL")
	}
	if path, isLocal := localPath(r.url); isLocal {
		if path = d.locate(dir, path); isFile(path) {
			d.ship(path, r.place)
		}
		r.url = fileURL(path)
	}
	d.constraints = append(d.constraints, r)
	return nil
}

// add records a requirement that a file in dir names.
func (d *dependencyReader) add(dir string, r requirement) error {
	path, isLocal := localPath(r.url)
	if !isLocal {
		d.require(r)
		return nil
	}
	path = d.locate(dir, path)
	_, inside := within(d.root, path)
	switch {
	case isFolder(path) && inside:
		return d.addOwnPackage(path, r)
	case isFolder(path), isFile(path):
		d.ship(path, r.place)
		r.url = fileURL(path)
	case r.name != "" && !inside:
		// pip freeze writes where conda built each package.
		d.warn(r.place, "packages at paths that do not exist are taken by name; `pip list --format=freeze` writes versions instead")
		r.url = ""
	default:
		return r.errorf("%s does not exist; correct the path, or remove the line", d.name(path))
	}
	d.require(r)
	return nil
}

func (d *dependencyReader) require(r requirement) {
	if r.name == "" && len(r.extras) > 0 {
		d.warn(r.place, "extras are installed only with their package's name; write it as NAME[%s] @ LOCATION", strings.Join(r.extras, ","))
	}
	d.requirements = append(d.requirements, r)
}

// locate resolves a path beside the file that names it or else, as pip does when it
// is run there, in the root.
func (d *dependencyReader) locate(dir, path string) string {
	beside, fromRoot := resolve(dir, path), resolve(d.root, path)
	if isFile(beside) || isPackage(beside) || !isFile(fromRoot) && !isPackage(fromRoot) && isFolder(beside) {
		return beside
	}
	return fromRoot
}

func isPackage(dir string) bool {
	return isFile(filepath.Join(dir, "pyproject.toml")) || isFile(filepath.Join(dir, "setup.py"))
}

func localPath(location string) (string, bool) {
	if rest, ok := strings.CutPrefix(location, "file:"); ok {
		rest, _, _ = strings.Cut(strings.TrimPrefix(rest, "//"), "#")
		path, err := url.PathUnescape(rest)
		return path, err == nil
	}
	return location, location != "" && !strings.Contains(location, "://") && !strings.HasPrefix(location, "${")
}

func fileURL(path string) string { return (&url.URL{Scheme: "file", Path: path}).String() }

// addOwnPackage has a folder of the project imported from the job's copy. Installing
// it would tie a shared environment to one moment of the code, or to the live folder.
func (d *dependencyReader) addOwnPackage(dir string, r requirement) error {
	declares, err := false, error(nil)
	if file := filepath.Join(dir, "pyproject.toml"); isFile(file) {
		declares, err = d.readPyproject(file, r.extras, r.marker)
	}
	if setup := filepath.Join(dir, "setup.py"); !declares && isFile(setup) {
		d.warn(r.place, "%s is not run, so its package is imported from source; list what it requires here", d.name(setup))
	}
	d.addImportPath(d.packageFolder(dir))
	return err
}

// exposeOwnPackage covers a project that people install by hand with `pip install -e .`.
func (d *dependencyReader) exposeOwnPackage() {
	if !isPackage(d.root) {
		return
	}
	folder := d.packageFolder(d.root)
	if folder != d.root || holdsPackage(folder) {
		d.addImportPath(folder)
	}
}

func (d *dependencyReader) addImportPath(folder string) {
	if name, inside := within(d.root, folder); inside && !slices.Contains(d.ImportPaths, name) {
		d.ImportPaths = append(d.ImportPaths, name)
	}
}

// packageFolder returns where the project in dir keeps its packages.
func (d *dependencyReader) packageFolder(dir string) string {
	var file pyproject
	if text, err := readText(filepath.Join(dir, "pyproject.toml")); err == nil && decodeTOML(place{}, text, &file) == nil {
		if folder := file.packageFolder(); folder != "" {
			return filepath.Join(dir, folder)
		}
	}
	if src := filepath.Join(dir, "src"); isFolder(src) && !isFile(filepath.Join(src, "__init__.py")) {
		return src
	}
	return dir
}

func holdsPackage(dir string) bool {
	return slices.ContainsFunc(namesIn(dir), func(name string) bool { return isFile(filepath.Join(dir, name, "__init__.py")) })
}
