package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ml/trainyard/internal/local/launch"
	"github.com/trainyard-ml/trainyard/internal/notebook"
	"github.com/trainyard-ml/trainyard/internal/notebook/control"
	"github.com/trainyard-ml/trainyard/internal/workload"
)

func (a *app) notebookCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "notebook",
		Aliases: []string{"notebooks"},
		Short:   "Start, resize and stop JupyterLab",
		Long:    "Run JupyterLab with a home that outlasts it. To run a .ipynb file as a job, see: trainyard run --help",
		Args:    noArguments,
		RunE:    func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	command.AddCommand(a.notebookStartCommand(), a.notebookListCommand(), a.notebookResizeCommand(), a.notebookStopCommand(), a.notebookRemoveCommand())
	return command
}

// notebookNames accepts one, or with most -1 several.
func notebookNames(most int) cobra.PositionalArgs {
	return func(command *cobra.Command, names []string) error {
		err := arguments(1, most, "the name of a notebook")(command, names)
		for _, name := range names {
			if strings.HasSuffix(name, ".ipynb") {
				return fmt.Errorf("this takes a server's name and no file; run the file as a job with: trainyard run %s", shellQuote(name))
			}
			err = cmp.Or(err, notebook.CheckName(name))
		}
		return err
	}
}

// notebooks needs a connection. On this machine a notebook without an image is a process with this shell's environment.
func (a *app) notebooks() control.Control {
	return control.Control{
		Target: a.target, Sources: a.sources(), Warn: func(text string) { a.say("warning: " + text) },
		Launch: func(hasImage bool) (how launch.Settings, err error) {
			if how.Runtime = launch.Process; hasImage {
				how.Runtime, err = launch.Container, a.requireEngine()
			} else {
				how.Env = os.Environ()
			}
			return how, err
		},
	}
}

func (a *app) requireEngine() error {
	if _, err := a.engine(); err != nil {
		return fmt.Errorf("the notebook names an image, and %w. Start Docker or install Podman; or name no image, to run it in this machine's Python", err)
	}
	return nil
}

func (a *app) notebookKey(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: a.ownNamespace(), Name: name}
}

// suggestForNotebook returns a command line, ready to paste.
func (a *app) suggestForNotebook(verb string, key client.ObjectKey, args ...string) string {
	return a.suggest("notebook "+verb, workload.Named(key.Namespace, key.Name), args...)
}

func (a *app) completeNotebooks(command *cobra.Command, _ []string, _ string) (names []cobra.Completion, _ cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(command.Context(), completionTimeout)
	defer cancel()
	if a.connectIfUp() {
		summaries, _ := a.notebooks().List(ctx, a.ownNamespace())
		for _, summary := range summaries {
			names = append(names, summary.Name)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

func (a *app) notebookListCommand() *cobra.Command {
	var output format
	var everywhere bool
	command := &cobra.Command{
		Use:     "ls",
		Aliases: []string{"list"},
		Short:   "List notebooks, and say what keeps any from starting",
		Args:    noArguments,
		RunE: func(command *cobra.Command, _ []string) error {
			if err := a.connect(command.Context()); err != nil {
				return err
			}
			namespace := a.scope()
			if everywhere {
				namespace = ""
			}
			summaries, err := a.notebooks().List(command.Context(), namespace)
			if err != nil {
				return err
			} else if output.json {
				return a.printJSON(summaries)
			}
			return a.printNotebooks(summaries)
		},
	}
	command.Flags().BoolVarP(&everywhere, "all-namespaces", "A", false, "list all namespaces (on this machine, the default)")
	output.addFlag(command)
	return command
}

func (a *app) printNotebooks(summaries []notebook.Summary) error {
	if len(summaries) == 0 {
		a.say("No notebooks. Start one with: trainyard notebook start NAME")
		return nil
	}
	rows, first := [][]string{{"NAMESPACE", "NAME", "STATE", "CPUS", "MEMORY", "GPUS", "LAST USED", "MESSAGE"}}, 1
	for _, s := range summaries {
		used := "-"
		if s.LastActivity != nil {
			used = duration.HumanDuration(max(time.Since(s.LastActivity.Time), 0)) + " ago"
		}
		if len(s.Findings) > 0 {
			s.Message = s.Findings[0].Message
		}
		if s.Namespace != a.target.Namespace {
			first = 0
		}
		rows = append(rows, []string{s.Namespace, s.Name, string(s.State), cmp.Or(s.CPUs, "-"), cmp.Or(s.Memory, "-"), cmp.Or(s.GPUs, "-"), used, s.Message})
	}
	for i := range rows {
		rows[i] = rows[i][first:]
	}
	return a.printTable(rows)
}

func (a *app) notebookStopCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "stop NAME...",
		Short:             "Stop notebooks, and keep their files",
		Args:              notebookNames(-1),
		ValidArgsFunction: a.completeNotebooks,
		RunE: func(command *cobra.Command, names []string) error {
			if err := a.connect(command.Context()); err != nil {
				return err
			}
			var keys []client.ObjectKey
			for _, name := range names {
				keys = append(keys, a.notebookKey(name))
			}
			return a.stopNotebooks(command.Context(), keys)
		},
	}
}

// stopNotebooks finds all before it stops one.
func (a *app) stopNotebooks(ctx context.Context, keys []client.ObjectKey) error {
	notebooks := a.notebooks()
	for _, step := range []func(client.ObjectKey) error{
		func(key client.ObjectKey) error { _, _, err := notebooks.Get(ctx, key); return err },
		func(key client.ObjectKey) error { return notebooks.SetStopped(ctx, key, true) },
		func(key client.ObjectKey) error { return notebooks.AwaitQuiet(ctx, key) },
	} {
		for _, key := range keys {
			if err := step(key); err != nil {
				return err
			}
		}
	}
	for _, key := range keys {
		a.sayf("Notebook %s is stopped, and its files are kept. Start it again with: %s", key.Name, a.suggestForNotebook("start", key))
	}
	return nil
}

// stopLocalNotebooks stops those that would start again with local mode.
func (a *app) stopLocalNotebooks(ctx context.Context) error {
	summaries, err := a.notebooks().List(ctx, "")
	var keys []client.ObjectKey
	for _, summary := range summaries {
		if summary.State != notebook.Stopped {
			keys = append(keys, client.ObjectKey{Namespace: summary.Namespace, Name: summary.Name})
		}
	}
	return cmp.Or(err, a.stopNotebooks(ctx, keys))
}

func (a *app) notebookRemoveCommand() *cobra.Command {
	var purge bool
	command := &cobra.Command{
		Use:               "rm NAME",
		Aliases:           []string{"delete"},
		Short:             "Delete a notebook, and keep its files unless --purge is given",
		Args:              notebookNames(1),
		ValidArgsFunction: a.completeNotebooks,
		RunE: func(command *cobra.Command, names []string) error {
			ctx := command.Context()
			if err := a.connect(ctx); err != nil {
				return err
			}
			key := a.notebookKey(names[0])
			left, err := a.notebooks().Remove(ctx, key, purge)
			if err == nil {
				err = a.notebooks().AwaitQuiet(ctx, key)
			}
			switch {
			case err != nil:
			case left == "":
				a.sayf("Notebook %s is removed.", key.Name)
			case left == notebook.OwnHome(key.Name) && !purge:
				a.sayf("Notebook %s is removed. Its home stays, for the next of that name; delete that with: %s", key.Name, a.suggestForNotebook("rm", key, "--purge"))
			default:
				a.sayf("Notebook %s is removed. Its home, %s, was not made for it and stays.", key.Name, left)
			}
			return err
		},
	}
	command.Flags().BoolVar(&purge, "purge", false, "also delete the home that was made for it, with all its files")
	return command
}
