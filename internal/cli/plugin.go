package cli

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"
)

// The names under which kubectl looks for a plugin, and for what completes its arguments.
const (
	pluginProgram    = "kubectl-trainyard"
	completerProgram = "kubectl_complete-trainyard"

	// localContext is the one in local mode's own kubeconfig.
	localContext = "trainyard-local"
)

// adaptToKubectl makes help and suggestions say "kubectl trainyard" if the program
// was started as that, and returns the arguments to run with.
func (a *app) adaptToKubectl(root *cobra.Command, program string, args []string) []string {
	switch filepath.Base(program) {
	case completerProgram:
		return append([]string{cobra.ShellCompRequestCmd}, args...)
	case pluginProgram:
		var names []string
		for _, command := range root.Commands() {
			names = append(names, command.Name())
		}
		suggestion := regexp.MustCompile(`(?m)(kubectl |^|[\s(])trainyard (` + strings.Join(names, "|") + `)\b`)
		a.plugin, a.reword = true, func(text string) string {
			return suggestion.ReplaceAllStringFunc(text, func(match string) string {
				before, after, _ := strings.Cut(match, "trainyard")
				return strings.TrimSuffix(before, "kubectl ") + "kubectl trainyard" + after
			})
		}
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl trainyard"}
		root.Long += "\nUnlike kubectl's own, they never use the current context."
		rewordHelp(root, a.reword)
	}
	return args
}

func rewordHelp(command *cobra.Command, reword func(string) string) {
	command.Short, command.Long, command.Example = reword(command.Short), reword(command.Long), reword(command.Example)
	for _, below := range command.Commands() {
		rewordHelp(below, reword)
	}
}

// warnOfCurrentContext tells kubectl's users, who expect their current context, that the target is this machine.
func (a *app) warnOfCurrentContext() {
	if !a.plugin {
		return
	}
	if config, err := clientcmd.NewDefaultClientConfigLoadingRules().Load(); err == nil && config.CurrentContext != "" && config.CurrentContext != localContext {
		a.sayOnce(fmt.Sprintf("Acting on this machine. For kubectl's current cluster, add --context %s, or set TRAINYARD_CONTEXT.", shellQuote(config.CurrentContext)))
	}
}
