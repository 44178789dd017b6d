package python

import (
	"encoding/json"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// otherBuild matches the frameworks under other names. Installing the plain build over one breaks both.
var otherBuild = regexp.MustCompile(`^(tensorflow|xgboost|paddlepaddle|mxnet)-(?:cpu|gpu|macos|rocm|mkl|native|cu\d+)$`)

// plainBuild gives the usual name of a package.
func plainBuild(name string) string {
	if match := otherBuild.FindStringSubmatch(name); match != nil {
		return match[1]
	}
	return name
}

// distribution is an installed package.
type distribution struct {
	name, version string
	// metadata is its .dist-info or .egg-info.
	metadata string
}

// installed is the packages that an interpreter sees. It reads their folders
// itself, as Python's importlib.metadata takes longer to import than Python to start.
type installed struct {
	markers  map[string]string
	packages map[string]distribution
}

func (i *interpreter) installed() installed {
	packages := map[string]distribution{}
	for _, dir := range i.path {
		for _, name := range namesIn(dir) {
			found, ok := readDistribution(filepath.Join(dir, name))
			if _, shadowed := packages[found.name]; ok && !shadowed {
				packages[found.name] = found
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(packages)) {
		if found, plain := packages[name], plainBuild(name); packages[plain].name == "" {
			found.name = plain
			packages[plain] = found
		}
	}
	return installed{i.markers, packages}
}

func readDistribution(path string) (distribution, bool) {
	kind := filepath.Ext(path)
	if kind != ".dist-info" && kind != ".egg-info" {
		return distribution{}, false
	}
	name, version, _ := strings.Cut(strings.TrimSuffix(filepath.Base(path), kind), "-")
	found := distribution{normalize(name), version, path}
	if kind == ".egg-info" || !isVersion(version) {
		headers := found.headers()
		if len(headers["Name"]) == 0 || len(headers["Version"]) == 0 {
			return distribution{}, false
		}
		found.name, found.version = normalize(headers["Name"][0]), headers["Version"][0]
	}
	return found, true
}

func (d distribution) headers() map[string][]string {
	headers := map[string][]string{}
	for _, file := range []string{"METADATA", "PKG-INFO", ""} {
		text, err := readText(filepath.Join(d.metadata, file))
		if err != nil {
			continue
		}
		head, _, _ := strings.Cut(text, "\n\n")
		for line := range strings.Lines(head) {
			if key, value, ok := strings.Cut(line, ":"); ok {
				headers[key] = append(headers[key], strings.TrimSpace(value))
			}
		}
		break
	}
	return headers
}

// requires returns what a package depends on, for any extra and platform.
func (d distribution) requires() []requirement {
	var all []requirement
	for _, line := range d.headers()["Requires-Dist"] {
		if r, err := parseRequirement(line); err == nil {
			all = append(all, r)
		}
	}
	return all
}

// cameFrom reports whether a package was installed from a URL (PEP 610).
func (d distribution) cameFrom(address string) bool {
	var origin struct {
		URL string
		VCS *struct {
			VCS       string
			Requested string `json:"requested_revision"`
			Commit    string `json:"commit_id"`
		} `json:"vcs_info"`
	}
	text, err := readText(filepath.Join(d.metadata, "direct_url.json"))
	if err != nil || json.Unmarshal([]byte(text), &origin) != nil {
		return false
	}
	address, _, _ = strings.Cut(address, "#")
	if origin.VCS == nil {
		return address == origin.URL
	}
	revision, sameRepository := strings.CutPrefix(address, origin.VCS.VCS+"+"+origin.URL)
	revision = strings.TrimPrefix(revision, "@")
	return sameRepository && (revision == origin.VCS.Requested || revision == origin.VCS.Commit)
}

// unmet returns the requirements that are not satisfied. Their markers must hold.
func (s installed) unmet(requirements []requirement) []requirement {
	return slices.DeleteFunc(slices.Clone(requirements), func(r requirement) bool { return s.satisfies(r, map[string]bool{}) })
}

// satisfies trusts that an installed package has its own dependencies, but not those of its extras.
func (s installed) satisfies(r requirement, checked map[string]bool) bool {
	if r.name == "" {
		for _, candidate := range s.packages {
			if len(r.extras) == 0 && candidate.cameFrom(r.url) {
				return true
			}
		}
		return false
	}
	found, ok := s.packages[r.name]
	if !ok || !r.versions.allow(found.version) || r.url != "" && !found.cameFrom(r.url) {
		return false
	}
	for _, extra := range r.extras {
		if checked[r.name+"["+extra] {
			continue
		}
		checked[r.name+"["+extra] = true
		for _, needed := range applicable(found.requires(), s.markers, extra) {
			if always, _ := markerHolds(needed.marker, s.markers, ""); !always && !s.satisfies(needed, checked) {
				return false
			}
		}
	}
	return true
}

// violated returns the constraints that rule out the installed version of a package.
func (s installed) violated(constraints []requirement) []requirement {
	return slices.DeleteFunc(slices.Clone(constraints), func(c requirement) bool {
		found, ok := s.packages[c.name]
		return !ok || c.versions.allow(found.version)
	})
}

// withDependencies returns the names of required packages, and of all that those need here.
func (s installed) withDependencies(requirements []requirement) map[string]bool {
	names := map[string]bool{}
	for queue := slices.Clone(requirements); len(queue) > 0; queue = queue[1:] {
		r := queue[0]
		if found, ok := s.packages[r.name]; ok && !names[r.name] {
			names[r.name] = true
			for _, extra := range append([]string{""}, r.extras...) {
				queue = append(queue, applicable(found.requires(), s.markers, extra)...)
			}
		}
	}
	return names
}

// gapsUnder lists what the packages under a folder depend on and do not find.
func (s installed) gapsUnder(dir string) string {
	var gaps []requirement
	for _, found := range s.packages {
		if _, own := within(dir, found.metadata); own {
			gaps = append(gaps, s.unmet(applicable(found.requires(), s.markers, ""))...)
		}
	}
	return strings.Join(slices.Sorted(slices.Values(installerLines(gaps))), "\n")
}
