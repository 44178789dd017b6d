package project

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestRoot(t *testing.T) {
	for name, c := range map[string]struct {
		files             tree
		script, cwd, want string
	}{
		"the nearest marker":        {tree{"p/.git/": "", "p/setup.py": "", "p/a/requirements.txt": "", "p/a/b/": ""}, "p/a/b/t.py", "p/a/b", "p/a"},
		"a repository's example":    {tree{"p/.git/": "", "p/a/requirements.txt": ""}, "p/a/t.py", "p", "p/a"},
		"a package's script":        {tree{"p/.git/": "", "p/setup.py": "", "p/a/requirements.txt": ""}, "p/a/t.py", "p", "p"},
		"not past the git root":     {tree{"p/pyproject.toml": "", "p/r/.git": "", "p/r/a/": ""}, "p/r/a/t.py", "p", "p/r"},
		"the working folder":        {tree{"p/a/b/": ""}, "p/a/b/t.py", "p", "p"},
		"the script's folder":       {tree{"p/a/": "", "q/": ""}, "p/a/t.py", "q", "p/a"},
		"a command":                 {tree{"p/.trainyardignore": "", "p/a/": ""}, "", "p/a", "p"},
		"not home for a marker":     {tree{"home/requirements.txt": "", "home/.git/": "", "home/a/": ""}, "home/a/t.py", "home", "home/a"},
		"home for a script in it":   {tree{"home/": "", "setup.py": ""}, "home/t.py", ".", "home"},
		"not above a link going on": {tree{"p/setup.py": "", "p/a": "-> ../q", "q/": ""}, "p/a/t.py", "p", "p/a"},
	} {
		t.Run(name, func(t *testing.T) {
			top := c.files.create(t)
			t.Setenv("HOME", filepath.Join(top, "home"))
			if c.script != "" {
				c.script = filepath.Join(top, c.script)
			}
			got, err := Root(c.script, filepath.Join(top, c.cwd))
			if want := filepath.Join(top, c.want); got != want || err != nil {
				t.Errorf("got %q, %v; want %q", got, err, want)
			}
		})
	}
}

func TestRevision(t *testing.T) {
	root := tree{"a/train.py": "", "b/other.py": "", ".gitignore": "*.log\n"}.create(t)
	want := func(commit string, dirty bool) {
		t.Helper()
		if gotCommit, gotDirty := Revision(t.Context(), filepath.Join(root, "a")); gotCommit != commit || gotDirty != dirty {
			t.Errorf("got %q, %v; want %q, %v", gotCommit, gotDirty, commit, dirty)
		}
	}
	want("", false)
	runGit(t, root, "init")
	want("", false)
	runGit(t, root, "add", ".")
	runGit(t, root, "commit", "-m", "first")
	commit := strings.TrimSpace(runGit(t, root, "rev-parse", "HEAD"))
	tree{"b/other.py": "changed", "a/run.log": ""}.createIn(t, root)
	want(commit, false)
	tree{"a/new.py": ""}.createIn(t, root)
	want(commit, true)
	check(t, os.Rename(filepath.Join(root, "a/new.py"), filepath.Join(root, "a/new.log")))
	tree{"a/train.py": "changed"}.createIn(t, root)
	want(commit, true)
	t.Setenv("PATH", "")
	want("", false)
}
