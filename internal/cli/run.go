package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/trainyard-ml/trainyard/api/trainyard/v1alpha1"
	"github.com/trainyard-ml/trainyard/internal/local/launch"
	"github.com/trainyard-ml/trainyard/internal/observe"
	"github.com/trainyard-ml/trainyard/internal/python"
	"github.com/trainyard-ml/trainyard/internal/workload"
)

type runOptions struct {
	// One of path, command and again says what to run. With a script's path, command holds its arguments.
	path, again string
	command     []string

	name, runtime                string
	detach, dryRun, fit, replace bool
	noObserve                    bool
	script                       scriptOptions
	pipeline                     pipelineOptions
	// compiles says that the path is Python that defines a pipeline.
	compiles bool
	// schedule is set if the runs are to be made by that.
	schedule *v1alpha1.PipelineSchedule
	// search is set if the job is to be a trial's template.
	search *tuneOptions
}

func (a *app) runCommand() *cobra.Command {
	var o runOptions
	scriptFlags := o.script.flags()
	command := &cobra.Command{
		Use:   "run (SCRIPT [-- ARGS] | NOTEBOOK | MANIFEST | PIPELINE | -- COMMAND | --again NAME)",
		Short: "Run a script, a notebook, a command, a manifest or a pipeline, and stream its logs",
		Long: "Run a Python script, a notebook or any command as a job's workers, in a snapshot of its project; or run the\n" +
			"Kubeflow jobs, Experiments and plain Jobs in a manifest (- is standard input); or run a Kubeflow pipeline, compiled\n" +
			"or as Python, or a component.yaml. Their logs are streamed.\n\n" +
			"Ctrl-C stops a job on this machine, and detaches from one on a cluster.",
		Example: "  trainyard run train.py --workers 2 -- --epochs 10\n" +
			"  trainyard run train.py --workers 4 --gpus L4:1 --context prod -d\n" +
			"  trainyard run analysis.ipynb --workers 3 --gpus mig-1g.10gb -p epochs=3\n" +
			"  trainyard run --workers 2 -- ./train.sh\n" +
			"  trainyard run job.yaml --runtime process --fit\n" +
			"  trainyard run pipeline.py -p epochs=10",
		ValidArgsFunction: completeRunnable,
		Args: func(command *cobra.Command, args []string) error {
			return errors.Join(o.readArguments(command, args), o.checkFlags(scriptFlags))
		},
		RunE: func(command *cobra.Command, _ []string) error { return a.run(command.Context(), &o) },
	}
	flags := command.Flags()
	flags.SortFlags = false
	o.addSharedFlags(command)
	flags.StringVar(&o.again, "again", "", "repeat the job of this `NAME`, with the same code")
	flags.AddFlagSet(scriptFlags)
	flags.AddFlagSet(o.pipeline.flags())
	completeFlag(command, "again", a.completeJobs)
	completeFlag(command, "framework", cobra.FixedCompletions(python.FrameworkNames, cobra.ShellCompDirectiveNoFileComp))
	command.SetFlagErrorFunc(a.explainScriptsFlag)
	return command
}

// addSharedFlags adds those that tune has too.
func (o *runOptions) addSharedFlags(command *cobra.Command) {
	flags := command.Flags()
	flags.BoolVarP(&o.detach, "detach", "d", false, "print the job's name and return at once")
	flags.StringVar(&o.name, "name", "", "give the job this name")
	flags.BoolVar(&o.replace, "replace", false, "first delete a job of the same name, with its logs and outputs")
	flags.BoolVar(&o.dryRun, "dry-run", false, "print what would be created")
	flags.BoolVar(&o.fit, "fit", false, "drop the GPUs, node selectors and requests that this machine cannot meet")
	flags.BoolVar(&o.noObserve, "no-observe", false, "do not observe the training, so that less can be said of what is wrong with it (or set TRAINYARD_OBSERVE=0)")
	addRuntimeFlag(command, &o.runtime, "container, or process to run the commands on this machine without their images (or set TRAINYARD_RUNTIME)")
}

func (a *app) explainScriptsFlag(command *cobra.Command, err error) error {
	if _, unknown := errors.AsType[*pflag.NotExistError](err); unknown && slices.ContainsFunc(a.args, isCode) {
		return fmt.Errorf("%w; the script's own arguments go after --, as in: trainyard %s train.py -- --epochs 10", err, command.Name())
	}
	return err
}

func isScript(path string) bool { return strings.EqualFold(filepath.Ext(path), ".py") }

var errEmptyName = errors.New("the file's or command's name is empty; if it comes from a variable, set that")

func (o *runOptions) readArguments(command *cobra.Command, args []string) error {
	verb, dash := command.Name(), command.ArgsLenAtDash()
	// A lone manifest may follow the dashes, as its name could start with one.
	if dash < 0 || dash == 0 && len(args) == 1 && (args[0] == "-" || slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(args[0]))) {
		dash = len(args)
	}
	files := args[:dash]
	if o.command = args[dash:]; len(files) > 0 {
		o.path = files[0]
	}
	switch {
	case o.again != "" && len(args) > 0:
		return fmt.Errorf("--again repeats a job as it was, so it cannot take %q", args[0])
	case o.again == "" && len(args) == 0:
		return fmt.Errorf("%s needs a script, a manifest, or a command after --", verb)
	case len(args) > 0 && args[0] == "":
		return errEmptyName
	case len(files) > 1 && isCode(o.path):
		return fmt.Errorf("%s takes one script, but also got %q; the script's own arguments go after --", verb, files[1])
	case len(files) > 1:
		return fmt.Errorf("%s takes one manifest, but also got %q; to run a command, put -- before it", verb, files[1])
	case o.isManifest() && len(o.command) > 0:
		return fmt.Errorf("only a .py script takes arguments; to run %s as a command, put -- before it", o.path)
	}
	return nil
}

func (o *runOptions) unobserved() bool {
	return o.noObserve || os.Getenv(observe.SwitchVariable) == "0"
}

func (o *runOptions) isManifest() bool { return o.path != "" && !isCode(o.path) }

func (o *runOptions) checkFlags(scriptFlags *pflag.FlagSet) (err error) {
	// With arguments or a script's flags it is a script, whatever it defines.
	forPipelines := o.pipelineFlag()
	o.compiles = isScript(o.path) && len(o.command) == 0 && slices.Contains([]string{"", "python"}, changed(scriptFlags)) && (forPipelines != "" || definesPipeline(o.path))
	if forPipelines != "" && !o.compiles && !o.isManifest() && o.again == "" {
		return fmt.Errorf("--%s is for a pipeline, which takes none of a script's flags or arguments; a script's own arguments go after --", forPipelines)
	}
	scriptFlags.VisitAll(func(flag *pflag.Flag) {
		switch {
		case !flag.Changed, o.compiles && flag.Name == "python":
		case o.compiles:
			err = fmt.Errorf("--%s is for a script, and %s is a pipeline, whose steps say that themselves", flag.Name, o.path)
		case o.isManifest():
			err = fmt.Errorf("--%s is for a .py script, or a command after --; a manifest says that itself", flag.Name)
		case o.again != "":
			err = fmt.Errorf("--again repeats a job as it was; to change --%s, run the script itself", flag.Name)
		}
	})
	if o.again != "" && o.runtime != "" {
		return errors.New("--again repeats a job as it was, so it cannot take --runtime")
	}
	return err
}

func (a *app) run(ctx context.Context, o *runOptions) error {
	jobs, err := a.start(ctx, o)
	if err != nil {
		return err
	}
	if !o.detach {
		return a.attach(ctx, jobs)
	}
	for _, w := range jobs {
		a.printf("%s\n", w.GetName())
	}
	return nil
}

// runtimeOf also refuses, for a cluster, the flags that are for this machine.
func (a *app) runtimeOf(o *runOptions) (launch.Runtime, error) {
	runtime, err := runtimeFrom(o.runtime)
	if err == nil && !a.isLocal() && (o.fit || o.runtime != "") {
		err = usagef("--fit and --runtime are for this machine, not for a cluster")
	}
	return runtime, err
}

// start creates the jobs that were asked for.
func (a *app) start(ctx context.Context, o *runOptions) ([]workload.Workload, error) {
	runtime, err := a.runtimeOf(o)
	if err != nil {
		return nil, err
	}
	// What an order does in the background ends with its submission.
	ordering, cancel := context.WithCancel(ctx)
	defer cancel()
	var job *order
	switch {
	case o.again != "":
		job, err = a.orderAgain(ordering, o)
	case o.isManifest() || o.compiles:
		job, err = a.orderManifest(ordering, o, runtime)
	default:
		job, err = a.orderScript(ordering, o, runtime)
	}
	if err != nil {
		return nil, err
	}
	jobs, err := a.submit(ctx, job, o)
	for _, archive := range job.archives {
		_ = archive.Close()
	}
	return jobs, err
}
