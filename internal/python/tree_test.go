package python

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// tree gives contents by path. A file that starts with #! is executable.
type tree map[string]string

func (files tree) create(t *testing.T) string {
	t.Helper()
	root := filepath.Join(t.TempDir(), "내 project")
	files.createIn(t, root)
	return root
}

func (files tree) createIn(t *testing.T, root string) {
	t.Helper()
	check(t, os.MkdirAll(root, 0o755))
	for name, content := range files {
		mode := os.FileMode(0o644)
		if strings.HasPrefix(content, "#!") {
			mode = 0o755
		}
		check(t, os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o755))
		check(t, os.WriteFile(filepath.Join(root, name), []byte(content), mode))
	}
}

// request reads a project whose script is train.py, which is empty unless given.
func (files tree) request(t *testing.T) Request {
	t.Helper()
	r := Request{Root: tree{"train.py": ""}.create(t)}
	files.createIn(t, r.Root)
	var err error
	r.Imports, err = ReadImports(r.Root, "train.py")
	check(t, err)
	r.Dependencies, err = ReadDependencies(r.Root, "train.py")
	check(t, err)
	return r
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, want an error with %q", err, part)
		}
	}
}

func utf16(text string) string {
	return "\xff\xfe" + strings.Join(strings.Split(text, ""), "\x00") + "\x00"
}
