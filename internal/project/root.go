// Package project finds the folder that a script belongs to, and turns it into an
// archive and back.
package project

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

// IgnoreFile has the syntax of .gitignore, and the last word on what is shipped.
const IgnoreFile = ".trainyardignore"

var rootMarkers = []string{"pyproject.toml", "setup.py", "requirements.txt", IgnoreFile}

// Root returns the folder of the project that holds script, or cwd if script is
// empty. Both are absolute, and the result is spelled as a prefix of them.
func Root(script, cwd string) (string, error) {
	start := filepath.Clean(cwd)
	if script != "" {
		start = filepath.Dir(script)
	}
	candidates, err := possibleRoots(start)
	if err != nil {
		return "", err
	}
	// Run from the top of a package, a script with requirements of its own still imports that package.
	for _, dir := range candidates {
		if sameFolder(dir, cwd) && (exists(dir, "pyproject.toml") || exists(dir, "setup.py")) {
			return dir, nil
		} else if exists(dir, ".git") {
			break
		}
	}
	for _, dir := range candidates {
		if exists(dir, ".git") || slices.ContainsFunc(rootMarkers, func(name string) bool { return exists(dir, name) }) {
			return dir, nil
		}
	}
	for _, dir := range candidates {
		if sameFolder(dir, cwd) {
			return dir, nil
		}
	}
	return start, nil
}

// possibleRoots lists start and the folders above it that could be one project.
func possibleRoots(start string) ([]string, error) {
	resolvedStart, err := filepath.EvalSymlinks(start)
	if err != nil {
		return nil, fmt.Errorf("cannot open the folder %s: %w; check the path and its permissions", start, cause(err))
	}
	candidates := []string{start}
	for dir := start; !isShared(dir); {
		dir = filepath.Dir(dir)
		// Above a link to elsewhere, a folder would be shipped without the script.
		resolved, err := filepath.EvalSymlinks(dir)
		if _, inside := relativeTo(resolved, resolvedStart); err != nil || !inside || isShared(dir) {
			break
		}
		candidates = append(candidates, dir)
	}
	return candidates, nil
}

// isShared tells the folders that hold everything of a person's or a machine's.
func isShared(dir string) bool {
	home, _ := os.UserHomeDir()
	return slices.ContainsFunc([]string{"/", home, os.TempDir(), "/tmp", "/var/tmp"},
		func(shared string) bool { return sameFolder(dir, shared) })
}

func sameFolder(a, b string) bool {
	first, err := os.Stat(a)
	if err != nil {
		return false
	}
	second, err := os.Stat(b)
	return err == nil && os.SameFile(first, second)
}

func exists(dir, name string) bool {
	_, err := os.Lstat(filepath.Join(dir, name))
	return err == nil
}

// relativeTo returns path as seen from dir, and whether it lies within.
func relativeTo(dir, path string) (string, bool) {
	relative, err := filepath.Rel(dir, path)
	return relative, err == nil && filepath.IsLocal(relative)
}
