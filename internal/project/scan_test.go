package project

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/git-pkgs/gitignore"
	"github.com/google/go-cmp/cmp"
)

func TestIgnoringAgreesWithGit(t *testing.T) {
	files := tree{
		".gitignore":         "\ufeff*.log\r\n/p/top.txt\r\nbuild/\r\n!build/wanted\r\n**/deep/*.bin\r\n",
		"p/.gitignore":       "!keep.log\n/anchored\ndata/*\n!data/.keep\n\\#hash\nspace\\ \ntrailing  \n[ab].txt\nlinked/\ndocs/**\n",
		"p/sub/.gitignore":   "*\n!*.py\n",
		"p/again/.gitignore": "!*.log\n",
		"p/linked":           "-> sub",
	}
	for _, name := range []string{
		"a.log", "keep.log", "top.txt", "anchored", "again/anchored", "again/b.log", "build/wanted", "build/forced.py", "data/.keep", "data/x",
		"#hash", "space ", "trailing", "a.txt", "c.txt", "docs/x/y", "sub/m.py", "sub/m.txt", "sub/in/n.py", "x/deep/w.bin", "excluded", "학습.log", "학습.py",
	} {
		files["p/"+name] = ""
	}
	top := files.create(t)
	runGit(t, top, "init")
	tree{".git/info/exclude": "excluded\n"}.createIn(t, top)
	runGit(t, top, "add", "-f", "p/build/forced.py")
	for _, root := range []string{top, filepath.Join(top, "p")} {
		want := strings.Split(strings.TrimSuffix(runGit(t, root, "ls-files", "-z", "--cached", "--others", "--exclude-standard"), "\x00"), "\x00")
		slices.Sort(want)
		if diff := cmp.Diff(want, shipped(mustScan(t, root, Options{}))); diff != "" {
			t.Errorf("%s: %s", root, diff)
		}
	}
}

func TestWhatIsShipped(t *testing.T) {
	for name, c := range map[string]struct {
		files   tree
		root    string
		options Options
		want    string
		left    []Left
	}{
		"private files": {
			files: tree{
				".git/HEAD": "", "my/pyvenv.cfg": "", "c/conda-meta/": "", ".env": "", "a/.env.prod": "", "db.env": "", ".envrc": "",
				".env.example": "", "env/gym.py": "", "__pycache__/x": "", ".trainyardignore": "!.env\n!my/",
			},
			want: ".env.example .trainyardignore env/gym.py",
			left: []Left{
				{".env", false, Private}, {".envrc", false, Private}, {".git", true, Private}, {"__pycache__", true, Cache},
				{"a/.env.prod", false, Private}, {"c", true, Private}, {"db.env", false, Private}, {"my", true, Private},
			},
		},
		"the last word": {
			files: tree{
				".gitignore": "data/\n*.csv\nbig/\n", ".trainyardignore": "!data/\n*.md\n!big/small/*.csv\n.*",
				"data/a.csv": "", "data/a.md": "", "b.csv": "", "big/small/c.csv": "", "big/small/d": "", "big/rest/e": "",
			},
			want: "big/small/c.csv data/a.csv",
		},
		"kept files": {
			files:   tree{".gitignore": "*", "try/t.py": "-> ../real/t.py", "real/t.py": "", "try/out/x": ""},
			options: Options{Keep: []string{"try/t.py"}},
			want:    "real/t.py try/t.py",
			left:    []Left{{".gitignore", false, Ignored}, {"try/out", true, Ignored}},
		},
		"in an ignored folder":      {files: tree{".git/": "", ".gitignore": "try/\n*.txt", "try/p/a.txt": "", "try/p/.gitignore": "b", "try/p/b": ""}, root: "try/p", want: ".gitignore a.txt"},
		"in an emptied folder":      {files: tree{".git/": "", ".gitignore": "try/*", "try/a.py": ""}, root: "try", want: "a.py"},
		"a repository within":       {files: tree{".gitignore": "*.txt", "lib/.git": "gitdir: ../.git/m", ".git/m/info/exclude": "b", "lib/a.txt": "", "lib/b": ""}, want: ".gitignore lib/a.txt"},
		"rules from PowerShell":     {files: tree{".gitignore": "\xff\xfeb\x00\r\x00\n\x00", "a": "", "b": ""}, want: ".gitignore a"},
		"rules from an old Mac":     {files: tree{".gitignore": "b\rc\r", "a": "", "b": ""}, want: ".gitignore a"},
		"an environment at the top": {files: tree{"pyvenv.cfg": "", "lib/x": "", "t.py": "", "a/lib/y": ""}, want: "a/lib/y t.py"},
		"data":                      {files: tree{".gitignore": "*", ".trainyardignore": "*", "a": "", ".env": ""}, options: Options{Everything: true}, want: ".gitignore .trainyardignore a"},
	} {
		t.Run(name, func(t *testing.T) {
			listing := mustScan(t, filepath.Join(c.files.create(t), c.root), c.options)
			if got := strings.Join(shipped(listing), " "); got != c.want {
				t.Errorf("shipped %q, want %q", got, c.want)
			}
			if diff := cmp.Diff(c.left, listing.Left); c.left != nil && diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestLinksAndOddFiles(t *testing.T) {
	top := tree{
		"shared.py": "four", "data/x": "", "p/a/m.py": "", "p/home/state": "", "p/file": "-> ../shared.py",
		"p/folder": "-> ../data", "p/dangling": "-> nothing", "p/loop": "-> loop",
	}.create(t)
	root := filepath.Join(top, "p")
	check(t, os.Symlink(filepath.Join(root, "a/m.py"), filepath.Join(root, "absolute")))
	check(t, syscall.Mkfifo(filepath.Join(root, "pipe"), 0o600))
	listing := mustScan(t, root, Options{Skip: []string{filepath.Join(root, "home")}})
	if want := []entry{{path: "a", dir: true}, {path: "a/m.py"}, {path: "absolute", target: "a/m.py"}, {path: "file", size: 4}}; !slices.Equal(listing.entries, want) {
		t.Errorf("got %v, want %v", listing.entries, want)
	}
	want := []Left{{"dangling", false, Special}, {"folder", true, Linked}, {"loop", false, Special}, {"pipe", false, Special}}
	if diff := cmp.Diff(want, listing.Left); diff != "" || listing.Files != 3 || listing.Size != 4 {
		t.Errorf("%d files, %d bytes: %s", listing.Files, listing.Size, diff)
	}
}

func TestTooLargeNamesTheLargestPaths(t *testing.T) {
	block := strings.Repeat("x", 1024)
	root := tree{"runs/old/a": block + block, "runs/old/b": block + block, "runs/notes": "x", "model.pt": block}.create(t)
	mustScan(t, root, Options{Limit: 5*1024 + 1})
	_, err := Scan(root, Options{Limit: 4096})
	wantError(t, err, "holds 5.0 KiB, over the limit of 4.0 KiB", "4.0 KiB  runs/old/ (2 files)\n   1.0 KiB  model.pt")
}

func TestCountingStopsAtTheLimit(t *testing.T) {
	files := tree{}
	for i := range 10 {
		files[fmt.Sprint("images/", i)] = ""
	}
	root := files.create(t)
	s := &scanner{Listing: &Listing{Root: root, entries: make([]entry, MaxEntries-5)}, own: gitignore.New("")}
	if err := s.walk("", scope{}); !errors.Is(err, errTooMany) || s.Files != 4 {
		t.Errorf("got %v after %d files", err, s.Files)
	}
	wantError(t, &TooLargeError{Root: root, TooMany: true, Largest: largest(s.entries[MaxEntries-5:], true)}, "more than 100,000", "images/ (4 files)")
}
