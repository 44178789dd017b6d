package project

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// gitPatience bounds each call of git, which can be slow in a huge or remote repository.
const gitPatience = 2 * time.Second

// Revision returns the commit that dir is at, and whether files under dir are changed
// or untracked. Without git, a commit or an answer in time, the commit is empty.
func Revision(ctx context.Context, dir string) (commit string, dirty bool) {
	if resolved, err := filepath.EvalSymlinks(dir); err != nil || gitRoot(resolved) == "" {
		return "", false
	}
	status, err := git(ctx, dir, "status", "--porcelain=v2", "--branch", "--no-ahead-behind", "--untracked-files=normal", "--", ".")
	if err != nil {
		return "", false
	}
	for line := range strings.Lines(status) {
		if id, ok := strings.CutPrefix(line, "# branch.oid "); ok {
			commit = strings.TrimSpace(id)
		} else if !strings.HasPrefix(line, "#") {
			dirty = true
		}
	}
	if commit == "(initial)" {
		return "", false
	}
	return commit, dirty
}

// trackedDespiteRules lists the files under dir that were added with `git add -f`,
// or before a rule matched them. Git does not ignore those.
func trackedDespiteRules(dir string) []string {
	if gitRoot(dir) == "" {
		return nil
	}
	files, err := git(context.Background(), dir, "ls-files", "-z", "--cached", "--ignored", "--exclude-standard")
	if err != nil {
		return nil
	}
	return strings.FieldsFunc(files, func(r rune) bool { return r == 0 })
}

func git(ctx context.Context, dir string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, gitPatience)
	defer cancel()
	command := exec.CommandContext(ctx, "git", append([]string{"--no-optional-locks", "-c", "core.fsmonitor=false"}, args...)...)
	command.Dir = dir
	command.WaitDelay = gitPatience / 10
	output, err := command.Output()
	return string(output), err
}

// gitRoot returns the top of the repository that holds dir, or "".
func gitRoot(dir string) string {
	for ; !exists(dir, ".git"); dir = filepath.Dir(dir) {
		if dir == filepath.Dir(dir) {
			return ""
		}
	}
	return dir
}

// gitFolder returns where a repository keeps its settings. In a submodule or a
// worktree, .git is a file that points there.
func gitFolder(top string) string {
	follow := func(from, pointer, otherwise string) string {
		content, err := os.ReadFile(filepath.Join(from, pointer))
		if err != nil {
			return otherwise
		}
		target := strings.TrimSpace(strings.TrimPrefix(string(content), "gitdir:"))
		if filepath.IsAbs(target) {
			return target
		}
		return filepath.Join(from, target)
	}
	folder := follow(top, ".git", filepath.Join(top, ".git"))
	return follow(folder, "commondir", folder)
}
