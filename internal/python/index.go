package python

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// indexSettings say where packages come from, in terms that both pip and uv have.
type indexSettings struct {
	url                                string
	extraURLs, findLinks, trustedHosts []string
	disabled                           bool
	certificates                       string
}

// or fills in what s leaves open from other.
func (s indexSettings) or(other indexSettings) indexSettings {
	union := func(a, b []string) []string {
		return append(slices.Clone(a), slices.DeleteFunc(slices.Clone(b), func(item string) bool { return slices.Contains(a, item) })...)
	}
	return indexSettings{
		cmp.Or(s.url, other.url), union(s.extraURLs, other.extraURLs), union(s.findLinks, other.findLinks),
		union(s.trustedHosts, other.trustedHosts), s.disabled || other.disabled, cmp.Or(s.certificates, other.certificates),
	}
}

// ConfiguredIndex returns the package index that env and the user's own settings of pip
// or uv name, or "". It may hold credentials.
func ConfiguredIndex(env []string) (url string) {
	prefix := cmp.Or(Getenv(env, "VIRTUAL_ENV"), Getenv(env, "CONDA_PREFIX"))
	return cmp.Or(Getenv(env, "PIP_INDEX_URL"), uvVariables(env).url, readPipConfig(env, prefix)["index-url"], uvFiles(env, "").url)
}

// pipConfig is pip's options for install, by their long names.
type pipConfig map[string]string

// readPipConfig merges pip's files and variables, for the Python at prefix, as pip does.
func readPipConfig(env []string, prefix string) pipConfig {
	var files []string
	for _, dir := range filepath.SplitList(cmp.Or(Getenv(env, "XDG_CONFIG_DIRS"), "/etc/xdg")) {
		files = append(files, filepath.Join(dir, "pip", "pip.conf"))
	}
	files = append(files, "/etc/pip.conf", "/Library/Application Support/pip/pip.conf")
	chosen := Getenv(env, "PIP_CONFIG_FILE")
	if home := Getenv(env, "HOME"); home != "" && !isFile(chosen) {
		files = append(files, filepath.Join(home, ".pip", "pip.conf"), filepath.Join(home, "Library", "Application Support", "pip", "pip.conf"))
	}
	if dir := configHome(env); dir != "" && !isFile(chosen) {
		files = append(files, filepath.Join(dir, "pip", "pip.conf"))
	}
	if prefix != "" {
		files = append(files, filepath.Join(prefix, "pip.conf"))
	}
	if chosen == "/dev/null" {
		files = nil
	}
	sections := map[string]map[string]string{"global": {}, "install": {}}
	for _, file := range append(files, chosen) {
		if text, err := readText(file); err == nil {
			readINI(text, sections, normalize)
		}
	}
	config := pipConfig(sections["global"])
	maps.Copy(config, sections["install"])
	for _, entry := range env {
		if name, value, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "PIP_") && value != "" {
			config[normalize(name[len("PIP_"):])] = value
		}
	}
	return config
}

func configHome(env []string) string {
	if home := Getenv(env, "HOME"); home != "" {
		return cmp.Or(Getenv(env, "XDG_CONFIG_HOME"), filepath.Join(home, ".config"))
	}
	return Getenv(env, "XDG_CONFIG_HOME")
}

// readINI fills the given sections from text in the format of Python's configparser.
func readINI(text string, sections map[string]map[string]string, spell func(string) string) {
	var section map[string]string
	key, keyIndent := "", 0
	for line := range strings.Lines(text) {
		trimmed := strings.TrimSpace(line)
		indent := len(line) - len(strings.TrimLeft(line, " \t"))
		switch separator := strings.IndexAny(trimmed, "=:"); {
		case trimmed == "" || trimmed[0] == '#' || trimmed[0] == ';':
		case key != "" && indent > keyIndent:
			section[key] = strings.TrimSpace(section[key] + " " + trimmed)
		case trimmed[0] == '[':
			section, key = sections[strings.Trim(trimmed, "[]")], ""
		case separator > 0 && section != nil:
			key, keyIndent = spell(trimmed[:separator]), indent
			section[key] = strings.TrimSpace(trimmed[separator+1:])
		}
	}
}

func (c pipConfig) settings() indexSettings {
	return indexSettings{
		url: c["index-url"], extraURLs: strings.Fields(c["extra-index-url"]), findLinks: strings.Fields(c["find-links"]),
		trustedHosts: strings.Fields(c["trusted-host"]), certificates: c["cert"],
		disabled: slices.Contains([]string{"1", "true", "yes", "on"}, strings.ToLower(c["no-index"])),
	}
}
