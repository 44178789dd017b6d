package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestCheck(t *testing.T) {
	const (
		portable  = "package p\nimport \"syscall\"\nfunc f() int { return syscall.Getpid() }\n"
		linuxOnly = "package p\nimport \"syscall\"\nfunc f() int { return syscall.Gettid() }\n"
	)
	tests := []struct {
		name  string
		os    string
		files map[string]string
		want  string // part of the only problem, or empty for none
	}{
		{"portable code", "darwin", map[string]string{"p.go": portable}, ""},
		{"Linux call on Linux", "linux", map[string]string{"p.go": linuxOnly}, ""},
		{"Linux call on macOS", "darwin", map[string]string{"p.go": linuxOnly}, "undefined: syscall.Gettid"},
		{"Linux call in a test", "darwin", map[string]string{"p_test.go": linuxOnly}, "undefined: syscall.Gettid"},
		{"function defined only for Linux", "darwin", map[string]string{
			"p_linux.go": linuxOnly,
			"p.go":       "package p\nvar _ = f()\n",
		}, "undefined: f"},
		{"unused import in a macOS file", "darwin", map[string]string{
			"p_darwin.go": "package p\nimport \"errors\"\n",
		}, `"errors" imported and not used`},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			root := t.TempDir()
			test.files["go.mod"] = "module p\n"
			for name, contents := range test.files {
				if err := os.WriteFile(filepath.Join(root, name), []byte(contents), 0o600); err != nil {
					t.Fatal(err)
				}
			}

			problems, err := check(root, target{os: test.os, arch: "arm64"}, []string{"./..."})
			if err != nil {
				t.Fatal(err)
			}
			if test.want == "" && len(problems) > 0 {
				t.Errorf("problems = %q, want none", problems)
			}
			if test.want != "" && (len(problems) != 1 || !strings.Contains(problems[0], test.want)) {
				t.Errorf("problems = %q, want one with %q", problems, test.want)
			}
		})
	}
}
