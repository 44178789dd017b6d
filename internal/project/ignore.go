package project

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/git-pkgs/gitignore"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxIgnoreFileSize = 1 << 20

// gitRules are the ignore rules of one repository, or of a project without one.
type gitRules struct {
	top     string
	matcher *gitignore.Matcher
}

func newGitRules(top string) (*gitRules, error) {
	rules := &gitRules{top, gitignore.New("")}
	patterns, err := readPatterns(filepath.Join(gitFolder(top), "info", "exclude"))
	rules.matcher.AddPatterns(patterns, "")
	return rules, err
}

// inheritedRules returns what the repository around root says about it.
func inheritedRules(root string) (*gitRules, error) {
	top := gitRoot(root)
	if top == "" || top == root {
		return newGitRules(root)
	}
	rules, err := newGitRules(top)
	if err != nil {
		return nil, err
	}
	below, _ := relativeTo(top, root)
	dir := top
	for name := range strings.SplitSeq(below, "/") {
		if err := rules.read(dir); err != nil {
			return nil, err
		}
		dir = filepath.Join(dir, name)
	}
	// A repository that ignores the whole project has no say in its parts.
	children, _ := os.ReadDir(root)
	if !slices.ContainsFunc(children, func(child fs.DirEntry) bool {
		return child.Name()[0] != '.' && !rules.ignores(filepath.Join(root, child.Name()), child.IsDir())
	}) {
		return newGitRules(root)
	}
	return rules, nil
}

// read adds the .gitignore of dir, after those of the folders above it.
func (r *gitRules) read(dir string) error {
	patterns, err := readPatterns(filepath.Join(dir, ".gitignore"))
	r.matcher.AddPatterns(patterns, r.relative(dir))
	return err
}

func (r *gitRules) ignores(path string, isDir bool) bool {
	return r.matcher.MatchPath(r.relative(path), isDir)
}

func (r *gitRules) relative(path string) string {
	return strings.TrimPrefix(strings.TrimPrefix(path, r.top), "/")
}

// readPatterns returns nothing for a file that is not there.
func readPatterns(file string) ([]byte, error) {
	info, err := os.Stat(file)
	if err != nil || !info.Mode().IsRegular() {
		return nil, nil
	}
	if info.Size() > maxIgnoreFileSize {
		return nil, fmt.Errorf("%s is over the limit of %s; shorten it with patterns such as data/", file, formatSize(maxIgnoreFileSize))
	}
	data, err := os.ReadFile(file)
	if err == nil {
		// PowerShell's > writes UTF-16.
		data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot read %s: %w; make it readable, as it says what must stay behind", file, cause(err))
	}
	if !bytes.Contains(data, []byte("\n")) {
		data = bytes.ReplaceAll(data, []byte("\r"), []byte("\n")) // as an old Mac saves it
	}
	return data, nil
}

// reincludedFolders returns the folders that lines such as !data/small/*.csv reach into.
func reincludedFolders(patterns []byte) []string {
	var folders []string
	for line := range strings.Lines(string(patterns)) {
		pattern, negated := strings.CutPrefix(strings.TrimRight(line, "/ \r\n"), "!")
		if wildcard := strings.IndexAny(pattern, `*?[\`); wildcard >= 0 {
			pattern = pattern[:wildcard]
		}
		if negated {
			folders = append(folders, path.Dir(strings.TrimPrefix(pattern, "/")))
		}
	}
	return folders
}
