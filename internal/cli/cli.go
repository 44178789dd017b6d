// Package cli is the trainyard command line, with one file to a command.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/trainyard-ml/trainyard/internal/local/home"
	"github.com/trainyard-ml/trainyard/internal/local/node/engine"
	"github.com/trainyard-ml/trainyard/internal/target"
	"github.com/trainyard-ml/trainyard/internal/version"
)

// The exit statuses.
const (
	exitOK      = 0
	exitFailure = 1
	exitUsage   = 2
)

// Daemon runs local mode's background process. It is handed in so that this
// package links none of Kubernetes' servers.
type Daemon func(context.Context, home.Home, Front) error

// Front adds what browsers ask for to the gateway's routes for programs.
type Front = func(programs http.Handler, secret string) http.Handler

// app is what the commands share.
type app struct {
	*console
	daemon Daemon

	// args is the command line, without the program.
	args []string

	// plugin says that kubectl has started the program.
	plugin bool

	kubeconfig, context, namespace string
	// target is set once a command has connected.
	target *target.Target
	// engine finds Docker or Podman once, as that starts their programs.
	engine func() (engine.Engine, error)
}

// usageError is a mistake in the command line.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// errReported fails a command that has said why itself.
var errReported = errors.New("reported")

// dropLibraryFlags keeps cobra from adopting the global flags of Kubernetes' packages, one of which is --version.
var dropLibraryFlags = sync.OnceFunc(func() { pflag.CommandLine = pflag.NewFlagSet("", pflag.ContinueOnError) })

// Main runs a command line and returns its exit status.
func Main(args []string, stdin io.Reader, stdout, stderr io.Writer, daemon Daemon) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second Ctrl-C ends the program at once

	dropLibraryFlags()
	a := &app{console: newConsole(stdin, stdout, stderr), daemon: daemon, args: args}
	a.engine = sync.OnceValues(func() (engine.Engine, error) { return engine.Detect(ctx) })
	root, started := a.root(), false
	root.SetArgs(a.adaptToKubectl(root, os.Args[0], args))
	root.InitDefaultVersionFlag() // now, or the search for a command would give it a value
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	root.PersistentPreRunE = func(command *cobra.Command, _ []string) error {
		if command.Name() != home.DaemonCommand {
			// The libraries' logs would only repeat our own messages.
			klog.SetLogger(logr.Discard())
			log.SetLogger(logr.Discard())
		}
		err := errors.Join(command.ValidateRequiredFlags(), a.checkNamespace())
		started = err == nil
		return err
	}

	command, err := root.ExecuteContextC(ctx)
	defer a.blameDisk(started && err != nil && command.Name() != "check" && command.Name() != home.DaemonCommand)
	if err == nil {
		err = a.writeError()
	}
	switch {
	case err == nil:
		return exitOK
	case errors.Is(err, errReported):
	case !started || errors.As(err, &usageError{}):
		a.sayf("trainyard: %v\nSee: %s --help", err, command.CommandPath())
		return exitUsage
	case ctx.Err() != nil && errors.Is(err, context.Canceled):
		a.say("trainyard: interrupted")
	case a.target != nil:
		a.sayf("trainyard: %v", a.target.Explain(err))
	default:
		a.sayf("trainyard: %v", err)
	}
	return exitFailure
}

// blameDisk follows a local failure with its likely cause, which a full disk keeps from being logged.
func (a *app) blameDisk(failed bool) {
	if h, err := home.Locate(); failed && err == nil && a.isLocal() && h.NearlyFull() {
		a.sayf("The disk of %s is full, or nearly. Free some of it; trainyard rm NAME frees a job's folder in %s.", h, h.Work())
	}
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "trainyard",
		Short: "Run distributed training on this machine or on Kubernetes",
		Long: "Trainyard runs training scripts, Kubeflow's training jobs, pipelines and searches, and plain Kubernetes Jobs.\n\n" +
			"Commands act on this machine unless --context, --kubeconfig or TRAINYARD_CONTEXT names a cluster.",
		Version:       version.String(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	flags := root.PersistentFlags()
	flags.StringVar(&a.context, "context", "", "act on this context's cluster (or set TRAINYARD_CONTEXT)")
	flags.StringVar(&a.kubeconfig, "kubeconfig", "", "act on this kubeconfig's cluster")
	flags.StringVarP(&a.namespace, "namespace", "n", "", "the namespace to act in")
	completeFlag(root, "context", a.completeContexts)

	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Jobs:", []*cobra.Command{a.runCommand(), a.scaleTestCommand(), a.checkCommand(), a.lsCommand(), a.getCommand(), a.whyCommand(), a.logsCommand(), a.outputsCommand(), a.waitCommand(), a.stopCommand(), a.resumeCommand(), a.rmCommand(), a.gpusCommand(), a.queueCommand()}},
		{"In a browser:", []*cobra.Command{a.uiCommand(), a.notebookCommand()}},
		{"Results:", []*cobra.Command{a.metricsCommand(), a.modelCommand(), a.tuneCommand()}},
		{"Pipelines:", []*cobra.Command{a.componentCommand(), a.scheduleCommand(), a.endpointCommand()}},
		{"This machine:", []*cobra.Command{a.upCommand(), a.downCommand(), a.kubeconfigCommand()}},
		{"Clusters:", []*cobra.Command{a.installCommand(), a.uninstallCommand(), a.buildCommand()}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, command := range group.commands {
			command.GroupID = group.title
			root.AddCommand(command)
		}
	}
	root.AddCommand(a.versionCommand(), a.daemonCommand())
	return root
}

// arguments accepts from least to most arguments (-1 for no limit), and says what they are.
func arguments(least, most int, what string) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if len(args) < least {
			return fmt.Errorf("%s needs %s", command.Name(), what)
		}
		if most >= 0 && len(args) > most {
			return fmt.Errorf("%s takes %s, but also got %q", command.Name(), what, args[most])
		}
		return nil
	}
}

var (
	noArguments = arguments(0, 0, "no arguments")
	oneJob      = arguments(1, 1, "the name of one job")
	someJobs    = arguments(1, -1, "the name of a job")
)
