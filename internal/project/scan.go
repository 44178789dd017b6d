package project

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/git-pkgs/gitignore"
)

var errTooMany = errors.New("too many entries")

// Scan lists what root ships, in a fixed order. Over a limit it returns a *TooLargeError.
func Scan(root string, o Options) (*Listing, error) {
	resolved, err := filepath.EvalSymlinks(root)
	if err == nil {
		resolved, err = filepath.Abs(resolved)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot open the folder %s: %w; check the path and its permissions", root, cause(err))
	}
	listing, err := scan(resolved, o, nil)
	// Asking git costs a process, and matters only if something was ignored.
	if err == nil && slices.ContainsFunc(listing.Left, func(left Left) bool { return left.Reason == Ignored }) {
		if tracked := trackedDespiteRules(resolved); len(tracked) > 0 {
			listing, err = scan(resolved, o, tracked)
		}
	}
	tooMany := errors.Is(err, errTooMany)
	if tooMany || err == nil && o.Limit > 0 && listing.Size > o.Limit {
		return nil, &TooLargeError{root, listing.Size, o.Limit, tooMany, largest(listing.entries, tooMany)}
	}
	if err != nil {
		return nil, err
	}
	listing.Root = root
	return listing, nil
}

type scanner struct {
	*Listing
	own           *gitignore.Matcher
	keep, tracked map[string]bool
	// reached are folders that are entered even if ignored, for something that they hold.
	reached           map[string]bool
	skip              []string
	rootIsEnvironment bool
}

// scope is what a folder passes on to its children.
type scope struct {
	// rules is nil where git has no say.
	rules *gitRules
	// left is why the children stay behind, unless they are asked for by name.
	left Reason
}

func scan(root string, o Options, tracked []string) (*Listing, error) {
	s := &scanner{
		Listing: &Listing{Root: root, isData: o.Everything}, own: gitignore.New(""),
		keep: map[string]bool{}, tracked: map[string]bool{}, reached: map[string]bool{},
		rootIsEnvironment: IsEnvironment(root),
	}
	for _, file := range o.Keep {
		s.mark(s.keep, path.Clean(file))
		if target, err := filepath.EvalSymlinks(filepath.Join(root, file)); err == nil {
			if relative, inside := relativeTo(root, target); inside {
				s.mark(s.keep, relative)
			}
		}
	}
	for _, file := range tracked {
		s.mark(s.tracked, file)
	}
	for _, dir := range o.Skip {
		if resolved, err := filepath.EvalSymlinks(dir); err == nil {
			s.skip = append(s.skip, resolved)
		}
	}
	var top scope
	if !o.Everything {
		patterns, err := readPatterns(filepath.Join(root, IgnoreFile))
		if err != nil {
			return nil, err
		}
		s.own.AddPatterns(patterns, "")
		for _, dir := range reincludedFolders(patterns) {
			s.mark(s.reached, dir)
		}
		if top.rules, err = inheritedRules(root); err != nil {
			return nil, err
		}
	}
	return s.Listing, s.walk("", top)
}

// mark adds a path to a set, and makes sure that the walk gets there.
func (s *scanner) mark(set map[string]bool, name string) {
	set[name] = true
	for dir := path.Dir(name); dir != "." && dir != "/"; dir = path.Dir(dir) {
		s.reached[dir] = true
	}
}

func (s *scanner) walk(dir string, within scope) error {
	absolute := filepath.Join(s.Root, dir)
	children, err := os.ReadDir(absolute)
	if err != nil {
		return s.unreadable(dir, err)
	}
	has := func(name string) bool {
		return slices.ContainsFunc(children, func(child fs.DirEntry) bool { return child.Name() == name })
	}
	if within.rules != nil && dir != "" && has(".git") {
		// A repository within a repository has only its own rules.
		if within.rules, err = newGitRules(absolute); err != nil {
			return err
		}
	}
	if within.rules != nil && has(".gitignore") {
		if err := within.rules.read(absolute); err != nil {
			return err
		}
	}
	for _, child := range children {
		if err := s.visit(path.Join(dir, child.Name()), child, within); err != nil {
			return err
		}
	}
	return nil
}

func (s *scanner) visit(name string, child fs.DirEntry, within scope) error {
	absolute := filepath.Join(s.Root, name)
	if slices.Contains(s.skip, absolute) {
		return nil
	}
	found, unfit := s.inspect(name, child)
	isDir := found.dir || child.Type() == fs.ModeSymlink && isFolder(absolute)
	within = s.judge(name, child.IsDir(), isDir, within)
	if within.left == "" {
		within.left = unfit
	}
	if within.left != "" && (!found.dir || !s.reached[name]) {
		s.Left = append(s.Left, Left{name, isDir, within.left})
		return nil
	}
	if len(s.entries) == MaxEntries {
		return errTooMany
	}
	s.entries = append(s.entries, found)
	if found.dir {
		return s.walk(name, within)
	}
	s.Files++
	s.Size += found.size
	return nil
}

// judge applies the rules to a path. To git a link is never a folder, whatever it leads to.
func (s *scanner) judge(name string, isDir, leadsToDir bool, within scope) scope {
	absolute := filepath.Join(s.Root, name)
	if s.keep[name] {
		return scope{rules: within.rules}
	}
	if within.left != "" && within.left != Ignored {
		return within
	}
	if s.rootIsEnvironment && IsPartOfEnvironment(name) {
		return scope{left: Private}
	}
	if reason := neverShipped(absolute, leadsToDir); reason != "" {
		return scope{left: reason}
	}
	asked := name
	if leadsToDir {
		asked += "/"
	}
	switch verdict := s.own.MatchDetail(asked); {
	case verdict.Ignored:
		return scope{left: Ignored}
	case verdict.Negate: // all of it, whatever git thinks of its parts
		return scope{}
	case s.tracked[name]:
		return scope{rules: within.rules}
	case within.rules != nil && within.rules.ignores(absolute, isDir):
		within.left = Ignored
	}
	return within
}
