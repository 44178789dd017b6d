package cli

import (
	"regexp"
	"strings"

	"github.com/trainyard-ml/trainyard/internal/workload"
)

// suggest returns a command line that acts on a job, ready to paste.
func (a *app) suggest(command string, w workload.Workload, args ...string) string {
	words := append([]string{"trainyard", command, w.GetName()}, args...)
	if w.GetNamespace() != a.target.Namespace {
		words = append(words, "-n", w.GetNamespace())
	}
	return strings.TrimSpace(strings.Join(words, " ") + " " + shellJoin(a.targetFlags()))
}

// targetFlags make another command act on the same target.
func (a *app) targetFlags() (words []string) {
	if a.kubeconfig != "" {
		words = append(words, "--kubeconfig", a.kubeconfig)
	}
	if a.context != "" {
		words = append(words, "--context", a.context)
	}
	return words
}

// suggestFollowing is suggest for the command that shows how a job goes on.
func (a *app) suggestFollowing(w workload.Workload) string {
	if w.IsExperiment() {
		return a.suggest("wait", w)
	}
	return a.suggest("logs", w) + " -f"
}

var shellSafe = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

func shellJoin(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = shellQuote(word)
	}
	return strings.Join(quoted, " ")
}

func shellQuote(word string) string {
	if shellSafe.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
