// Package fuzztest makes the inputs of fuzz targets.
package fuzztest

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// Texts adds each as a seed.
func Texts(f *testing.F, texts ...string) {
	for _, text := range texts {
		f.Add(text)
	}
}

// Files adds those that match a pattern, of which there must be one.
func Files(f *testing.F, pattern string) {
	f.Helper()
	paths, _ := filepath.Glob(pattern)
	if len(paths) == 0 {
		f.Fatalf("no file matches %s", pattern)
	}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(string(data))
	}
}

// Replaced copies a JSON value, with another in the place that left counts down to.
func Replaced(tree any, left *int, value any) any {
	if *left--; *left == -1 {
		return value
	}
	switch tree := tree.(type) {
	case []any:
		items := make([]any, len(tree))
		for i, item := range tree {
			items[i] = Replaced(item, left, value)
		}
		return items
	case map[string]any:
		fields := map[string]any{}
		for _, key := range slices.Sorted(maps.Keys(tree)) {
			fields[key] = Replaced(tree[key], left, value)
		}
		return fields
	}
	return tree
}
