package surroundings

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// maxNamedFiles bounds the files below the paths that a step names.
const maxNamedFiles = 100_000

var (
	// pathInText finds what may be a path in a script or in a function's source.
	pathInText = regexp.MustCompile(`[\pL\pN_@%+*./-]*[./][\pL\pN_@%+*./-]*`)
	// notData matches the folders that everything shares, and files that are none.
	notData = regexp.MustCompile(`^/(tmp|var/tmp)?$|^/(dev|proc|sys)(/|$)`)
)

// namedFiles describes the files and folders that some words are paths of, or have paths of in them, ignored ones too.
func namedFiles(dir string, words []string) (described []string, err error) {
	// A path is true here if all below it counts. In a text, "." or "/usr" is seldom meant that way.
	paths := map[string]bool{}
	for _, word := range words {
		for _, part := range pathInText.FindAllString(word, -1) {
			isDeep := strings.Contains(strings.Trim(part, "/."), "/") || !filepath.IsAbs(part) && strings.Contains(part, "/") && strings.Trim(part, "/.") != ""
			paths[from(dir, part)] = paths[from(dir, part)] || isDeep
		}
		if strings.HasPrefix(word, "-") {
			_, word, _ = strings.Cut(word, "=")
		}
		if word, _, _ = strings.Cut(word, "**"); word != "" && !strings.Contains(word, "\n") {
			paths[from(dir, word)] = true
		}
	}
	for _, path := range slices.Sorted(maps.Keys(paths)) {
		switch info, statErr := os.Stat(path); {
		case notData.MatchString(path):
		case statErr == nil && (paths[path] || !info.IsDir()):
			if described, err = describeBelow(described, path); err != nil {
				return nil, err
			}
		case statErr != nil && strings.Contains(path, "*"):
			matches, _ := filepath.Glob(path) // what is no pattern matches nothing
			for _, match := range matches {
				described = describe(described, match)
			}
		}
	}
	return described, nil
}

func describe(described []string, path string) []string {
	if info, err := os.Stat(path); err == nil && !info.IsDir() {
		return append(described, fmt.Sprint(path, " ", info.Size(), info.ModTime().UnixNano()))
	}
	return described
}

// describeBelow adds the size and time of each file at or below a path.
func describeBelow(described []string, path string) ([]string, error) {
	root, _ := filepath.EvalSymlinks(path) // the walk passes over one that has just gone
	err := filepath.WalkDir(root, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && (entry.Name() == "__pycache__" || entry.Name() == ".git") && entry.IsDir() {
			return fs.SkipDir
		} else if len(described) >= maxNamedFiles {
			return fmt.Errorf("it can read %s, which has too many files to tell whether one has changed", path)
		}
		described = describe(described, name)
		return nil
	})
	return described, err
}
