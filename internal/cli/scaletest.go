package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	goruntime "runtime"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/trainyard-ml/trainyard/internal/observe"
	"github.com/trainyard-ml/trainyard/internal/python"
	"github.com/trainyard-ml/trainyard/internal/scaling"
)

const maxSizes = 32

// scaleOptions are the flags of scale-test.
type scaleOptions struct {
	run               runOptions
	workers           []int
	duration, timeout time.Duration
	plot              string
	output            format
}

func (a *app) scaleTestCommand() *cobra.Command {
	var o scaleOptions
	command := &cobra.Command{
		Use:   "scale-test (SCRIPT [-- ARGS] | -- COMMAND)",
		Short: "Measure how much faster more workers make a script",
		Long: "Run a script briefly on each number of workers in turn, and print its throughput, speed-up and efficiency,\n" +
			"the size to choose, and what holds the larger ones back. Queueing, start-up and warm-up do not count.\n\n" +
			"Each job is removed once it has been measured, with its logs and outputs.",
		Example: "  trainyard scale-test train.py --workers 1,2,4\n" +
			"  trainyard scale-test train.py --workers 2,4,8 --gpus 1 --context prod --plot scaling.svg -- --epochs 100",
		ValidArgsFunction: completeRunnable,
		Args:              func(command *cobra.Command, args []string) error { return o.read(args, command.ArgsLenAtDash()) },
		RunE:              func(command *cobra.Command, _ []string) error { return a.scaleTest(command.Context(), &o) },
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.IntSliceVar(&o.workers, "workers", []int{1, 2, 4}, "the `COUNTS` of workers to try")
	flags.DurationVar(&o.duration, "duration", 20*time.Second, "how much steady training to measure at each size, unless the script ends sooner")
	flags.DurationVar(&o.timeout, "timeout", 15*time.Minute, "how long a size may take, beyond that, to be placed, start and warm up")
	flags.StringVar(&o.plot, "plot", "", "also write the plot to this `FILE.svg`")
	o.output.addFlag(command)
	flags.BoolVar(&o.run.fit, "fit", false, "drop the GPUs and requests that this machine cannot meet")
	addRuntimeFlag(command, &o.run.runtime, "container, or process to run on this machine without the image (or set TRAINYARD_RUNTIME)")
	o.run.script.flags().VisitAll(func(flag *pflag.Flag) {
		// A run that was restarted or resized would measure nothing.
		if !slices.Contains([]string{"workers", "retries", "retry-on", "stall-timeout", "preemptible"}, flag.Name) {
			flags.AddFlag(flag)
		}
	})
	completeFlag(command, "framework", cobra.FixedCompletions(python.FrameworkNames, cobra.ShellCompDirectiveNoFileComp))
	command.SetFlagErrorFunc(a.explainScriptsFlag)
	return command
}

func (o *scaleOptions) read(args []string, dash int) error {
	if dash < 0 {
		dash = len(args)
	}
	if o.run.command = args[dash:]; dash > 0 {
		o.run.path = args[0]
	}
	o.workers = slices.Compact(slices.Sorted(slices.Values(o.workers)))
	switch {
	case len(args) == 0 || o.run.isManifest():
		return errors.New("scale-test needs a .py script, or a command after --; it cannot resize a manifest")
	case args[0] == "":
		return errEmptyName
	case dash > 1:
		return fmt.Errorf("scale-test takes one script, but also got %q; the script's own arguments go after --", args[1])
	case len(o.workers) < 2 || len(o.workers) > maxSizes || o.workers[0] < 1 || slices.Max(o.workers) > maxWorkers:
		return fmt.Errorf("--workers takes 2 to %d different counts from 1 to %d, such as 1,2,4", maxSizes, maxWorkers)
	case o.duration < time.Second || o.timeout < time.Second:
		return errors.New("--duration and --timeout must be at least 1s; give a time such as 30s")
	case o.plot != "" && !strings.EqualFold(filepath.Ext(o.plot), ".svg"):
		return errors.New("--plot writes SVG; give a name that ends in .svg")
	case os.Getenv(observe.SwitchVariable) == "0":
		return fmt.Errorf("scale-test measures by observing the training, which %s=0 switches off; unset that", observe.SwitchVariable)
	}
	if info, err := os.Stat(filepath.Dir(o.plot)); err != nil || !info.IsDir() {
		return fmt.Errorf("--plot: there is no folder %s; make it first", filepath.Dir(o.plot))
	}
	return nil
}

func (a *app) scaleTest(ctx context.Context, o *scaleOptions) error {
	if err := a.requireObservation(ctx); err != nil {
		return err
	}
	var sizes []scaling.Size
	var failure error
	for _, workers := range o.workers {
		size, err := a.trySize(ctx, o, workers)
		switch {
		case err != nil && (len(sizes) == 0 || ctx.Err() != nil):
			return err
		case errors.Is(err, errReported):
			size.Problem = "The job was refused, for the reason given above."
		case err != nil:
			size.Problem = "The job could not be run: " + a.target.Explain(err).Error()
		}
		if sizes = append(sizes, size); size.Problem != "" {
			failure = errReported // a larger size would fare no better
			break
		}
	}
	cores := 0
	if a.isLocal() {
		cores = goruntime.NumCPU()
	}
	if err := a.printScaling(scaling.Compare(sizes, cores), o); err != nil {
		return err
	}
	return failure
}

func (a *app) requireObservation(ctx context.Context) error {
	if a.isLocal() {
		return nil
	}
	if err := a.connect(ctx); err != nil {
		return err
	}
	installation, err := a.target.Settings(ctx)
	if err == nil && !installation.AgentObserves {
		return fmt.Errorf("the installation on %s is too old to observe training; ask its administrator to run trainyard install with this release", a.target.Name)
	}
	return err
}

func (a *app) printScaling(result scaling.Result, o *scaleOptions) error {
	var err error
	if o.output.json {
		err = a.printJSON(result)
	} else {
		err = a.printTable(result.Table())
		if bars := result.Bars(); bars != "" {
			a.printf("\n%s", bars)
		}
		a.printf("\n%s", result.Advice())
	}
	switch svg := result.SVG(); {
	case o.plot == "":
	case svg == "":
		a.sayf("%s was not written, as there is nothing to plot.", o.plot)
	default:
		err = errors.Join(err, os.WriteFile(o.plot, []byte(svg), 0o666))
	}
	return err
}
