package project

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// neverShipped tells what stays behind whatever the ignore files say, or returns "".
func neverShipped(path string, isDir bool) Reason {
	switch name := filepath.Base(path); {
	case name == ".git", name == ".hg", name == ".svn", name == ".direnv", name == ".pixi":
		return Private
	case isCache(name):
		return Cache
	case isDir && IsEnvironment(path), !isDir && holdsSecrets(name):
		return Private
	}
	return ""
}

func isCache(name string) bool {
	switch name {
	case "__pycache__", ".mypy_cache", ".ruff_cache", ".pytest_cache", ".pytype", ".pyre",
		".hypothesis", ".tox", ".nox", ".ipynb_checkpoints", ".DS_Store":
		return true
	}
	return false
}

func holdsSecrets(name string) bool {
	name = strings.ToLower(name)
	if !strings.HasSuffix(name, ".env") && !strings.HasPrefix(name, ".env.") && name != ".envrc" {
		return false
	}
	return !slices.ContainsFunc(strings.Split(name, "."), func(part string) bool {
		return slices.Contains([]string{"example", "sample", "template", "dist", "tpl", "tmpl"}, part)
	})
}

// IsEnvironment reports whether a folder is a virtual environment, or one of conda.
func IsEnvironment(dir string) bool {
	for _, marker := range []string{"pyvenv.cfg", "conda-meta"} {
		if _, err := os.Stat(filepath.Join(dir, marker)); err == nil {
			return true
		}
	}
	return false
}

// IsPartOfEnvironment tells what `python -m venv .` puts beside the code.
func IsPartOfEnvironment(name string) bool {
	return slices.Contains([]string{"pyvenv.cfg", "conda-meta", "bin", "include", "lib", "lib64", "share"}, name)
}
