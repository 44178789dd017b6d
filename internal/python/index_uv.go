package python

import (
	"cmp"
	"path/filepath"
	"strings"
)

// uvConfig is uv.toml, or [tool.uv].
type uvConfig struct {
	uvIndexes
	Pip     uvIndexes
	Sources map[string]any
}

type uvIndexes struct {
	IndexURL      string   `toml:"index-url"`
	ExtraIndexURL []string `toml:"extra-index-url"`
	FindLinks     []string `toml:"find-links"`
	InsecureHosts []string `toml:"allow-insecure-host"`
	NoIndex       bool     `toml:"no-index"`
	Index         []struct {
		URL               string
		Default, Explicit bool
	}
}

func (c uvConfig) settings() indexSettings { return c.Pip.settings().or(c.uvIndexes.settings()) }

func (c uvIndexes) settings() indexSettings {
	s := indexSettings{url: c.IndexURL, extraURLs: c.ExtraIndexURL, findLinks: c.FindLinks, trustedHosts: c.InsecureHosts, disabled: c.NoIndex}
	for _, index := range c.Index {
		if index.Default {
			s.url = index.URL
		} else if !index.Explicit {
			s.extraURLs = append(s.extraURLs, index.URL)
		}
	}
	return s
}

func uvVariables(env []string) indexSettings {
	// An index may be given as name=URL.
	unnamed := func(index string) string {
		if name, address, found := strings.Cut(index, "="); found && !strings.ContainsAny(name, ":/") {
			return address
		}
		return index
	}
	s := indexSettings{
		url:          unnamed(cmp.Or(Getenv(env, "UV_DEFAULT_INDEX"), Getenv(env, "UV_INDEX_URL"))),
		findLinks:    strings.FieldsFunc(Getenv(env, "UV_FIND_LINKS"), func(c rune) bool { return c == ',' }),
		trustedHosts: strings.Fields(Getenv(env, "UV_INSECURE_HOST")),
	}
	for index := range strings.FieldsSeq(Getenv(env, "UV_INDEX") + " " + Getenv(env, "UV_EXTRA_INDEX_URL")) {
		s.extraURLs = append(s.extraURLs, unnamed(index))
	}
	return s
}

// uvFiles reads the settings of the project at root, if given, the user and the system.
func uvFiles(env []string, root string) indexSettings {
	var files []string
	if root != "" {
		files = append(files, filepath.Join(root, "uv.toml"), filepath.Join(root, "pyproject.toml"))
	}
	if dir := configHome(env); dir != "" {
		files = append(files, filepath.Join(dir, "uv", "uv.toml"))
	}
	files = append(files, "/etc/uv/uv.toml")
	if chosen := Getenv(env, "UV_CONFIG_FILE"); chosen != "" {
		files = []string{chosen}
	} else if off := Getenv(env, "UV_NO_CONFIG"); off != "" && off != "0" && off != "false" {
		files = nil
	}
	var s indexSettings
	for _, file := range files {
		var config struct {
			uvConfig
			Tool struct{ UV uvConfig }
		}
		if text, err := readText(file); err == nil && decodeTOML(place{}, text, &config) == nil {
			s = s.or(config.settings()).or(config.Tool.UV.settings())
		}
	}
	return s
}
