// Package fuzztest seeds fuzz targets that take one text.
package fuzztest

import (
	"os"
	"path/filepath"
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
