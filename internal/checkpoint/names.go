package checkpoint

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

var (
	// A text file is a log only if its name says so, as step.txt is a checkpoint.
	textLog = regexp.MustCompile(`(?i)(^|[^a-z])(logs?|stdout|stderr)([^a-z].*)?\.txt(\.rank\d+)?$`)
	// The last three are how TensorFlow, Orbax and Transformers name their folders.
	draft = regexp.MustCompile(`(\.tmp|\.temp|\.partial|\d_temp)(/|$)|\.orbax-checkpoint-tmp|(^|/)tmp-checkpoint-`)
)

// isLog reports whether a file is of a kind that only grows, and that scripts keep open.
func isLog(name string) bool {
	base := path.Base(name)
	return slices.Contains([]string{".log", ".out", ".csv", ".tsv", ".jsonl", ".lock", ".wandb"}, path.Ext(base)) ||
		strings.Contains(base, ".tfevents.") || strings.Contains(base, ".txt") && textLog.MatchString(base)
}

// isDraft reports whether a file, or a folder above it, is named as one that is to be renamed once it is whole.
func isDraft(name string) bool { return draft.MatchString(name) }

// foldersOf returns all that lie above some files.
func foldersOf(files listing) map[string]bool {
	folders := map[string]bool{}
	for name := range files {
		for name = path.Dir(name); name != "." && !folders[name]; name = path.Dir(name) {
			folders[name] = true
		}
	}
	return folders
}
