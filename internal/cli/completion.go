package cli

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/trainyard-ml/trainyard/internal/local/home"
	"github.com/trainyard-ml/trainyard/internal/target"
	"github.com/trainyard-ml/trainyard/internal/workload"
)

const completionTimeout = 2 * time.Second

func completeFlag(command *cobra.Command, flag string, complete cobra.CompletionFunc) {
	cobra.CheckErr(command.RegisterFlagCompletionFunc(flag, complete))
}

func addRuntimeFlag(command *cobra.Command, value *string, usage string) {
	command.Flags().StringVar(value, "runtime", "", usage)
	completeFlag(command, "runtime", cobra.FixedCompletions([]string{"process", "container", "auto"}, cobra.ShellCompDirectiveNoFileComp))
}

func completeRunnable(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	return []string{"py", "ipynb", "yaml", "yml", "json"}, cobra.ShellCompDirectiveFilterFileExt
}

func (a *app) completeContexts(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = a.kubeconfig
	config, err := rules.Load()
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return slices.Sorted(maps.Keys(config.Contexts)), cobra.ShellCompDirectiveNoFileComp
}

// connectIfUp never starts local mode: pressing Tab should change nothing.
func (a *app) connectIfUp() bool {
	var err error
	if a.isLocal() {
		h, _ := home.Locate()
		if _, running := h.Running(); !running {
			return false
		}
		a.target, err = target.Local(h, rest.NoWarnings{})
	} else {
		a.target, err = target.Cluster(a.kubeconfig, a.contextName(), rest.NoWarnings{})
	}
	return err == nil
}

func (a *app) completeJobs(command *cobra.Command, given []string, _ string) ([]string, cobra.ShellCompDirective) {
	if !a.connectIfUp() {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	ctx, cancel := context.WithTimeout(command.Context(), completionTimeout)
	defer cancel()
	jobs, _ := workload.List(ctx, a.target.Client, a.scope(), "")
	var names []string
	for _, w := range jobs {
		if !slices.Contains(given, w.GetName()) {
			names = append(names, cobra.CompletionWithDesc(w.GetName(), w.GetKind()))
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
