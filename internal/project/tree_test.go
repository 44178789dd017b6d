package project

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// tree gives contents by path. "-> x" is a link, and a path that ends with a slash a folder.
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
		path := filepath.Join(root, name)
		check(t, os.MkdirAll(filepath.Dir(path), 0o755))
		if target, isLink := strings.CutPrefix(content, "-> "); isLink {
			check(t, os.Symlink(target, path))
		} else if strings.HasSuffix(name, "/") {
			check(t, os.MkdirAll(path, 0o755))
		} else {
			check(t, os.WriteFile(path, []byte(content), 0o644))
		}
	}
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

func mustScan(t *testing.T, root string, o Options) *Listing {
	t.Helper()
	listing, err := Scan(root, o)
	check(t, err)
	return listing
}

func mustPack(t *testing.T, listing *Listing) *Archive {
	t.Helper()
	archive, err := listing.Pack()
	check(t, err)
	t.Cleanup(func() { check(t, archive.Close()) })
	return archive
}

// shipped returns the sorted files and links of a listing.
func shipped(listing *Listing) []string {
	var paths []string
	for _, e := range listing.entries {
		if !e.dir {
			paths = append(paths, e.path)
		}
	}
	slices.Sort(paths)
	return paths
}

// runGit runs git without the settings of whoever runs the tests.
func runGit(t *testing.T, dir string, args ...string) string {
	t.Helper()
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("git is not installed")
	}
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	output, err := exec.Command("git", append([]string{"-C", dir, "-c", "user.name=T", "-c", "user.email=t@example.com"}, args...)...).Output()
	check(t, err)
	return string(output)
}
