package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	katibv1 "github.com/trainyard-ml/trainyard/api/katib/v1beta1"
	"github.com/trainyard-ml/trainyard/internal/spelling"
	"github.com/trainyard-ml/trainyard/internal/tune"
)

const defaultTrials = 20

// algorithmNames maps what --algorithm takes to Katib's names.
var algorithmNames = map[string]string{
	"tpe": "tpe", "multivariate-tpe": "multivariate-tpe", "random": "random", "grid": "grid", "sobol": "sobol", "cmaes": "cmaes", "cma-es": "cmaes",
	"bayes": "bayesianoptimization", "bayesian": "bayesianoptimization", "bayesianoptimization": "bayesianoptimization", "hyperband": "hyperband", "asha": "random",
}

// tuneOptions are the flags that describe a search.
type tuneOptions struct {
	parameters                            []katibv1.Parameter
	maximize, minimize, score             string
	algorithm, earlyStop, resource        string
	also                                  []string
	trials, parallel, maxFailed, patience int32
	seed                                  int64
	goal                                  float64
	set                                   *pflag.FlagSet

	// spec is all of the Experiment's but its job. repeat is the command that runs one trial by itself, with placeholders.
	spec   katibv1.ExperimentSpec
	repeat []string
}

func (a *app) tuneCommand() *cobra.Command {
	o := runOptions{search: &tuneOptions{}}
	scriptFlags, pipelineFlags := o.script.flags(), o.pipeline.flags()
	command := &cobra.Command{
		Use:   "tune (SCRIPT [-- ARGS] | MANIFEST | PIPELINE | -- COMMAND) --param NAME=VALUES... --maximize|--minimize METRIC",
		Short: "Search for the hyperparameters with which a script does best",
		Long: "Run a script, a command, a job's manifest or a pipeline again and again with other values, and rank the trials by a metric that they print or log.\n\n" +
			"A script gets each value as --NAME VALUE, unless its arguments or --env have {NAME}, which is then replaced. A manifest has {NAME} where the value goes,\n" +
			"and a pipeline or a notebook has a parameter of that name. The search is an Experiment of Katib's, and goes on without this command.",
		Example: "  trainyard tune train.py --param lr=log:1e-4:1e-1 --param batch=32,64,128 --maximize accuracy --trials 20 --parallel 4\n" +
			"  trainyard tune train.py --param dropout=0:0.5 --minimize val_loss --early-stop median --workers 2 -- --epochs 30\n" +
			"  trainyard tune --param layers=int:2:8 --maximize f1 -- python main.py model.layers={layers}",
		ValidArgsFunction: completeRunnable,
		Args: func(command *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("tune needs a script, a manifest, a pipeline, or a command after --")
			}
			return cmp.Or(o.readArguments(command, args), o.checkFlags(scriptFlags), o.search.read())
		},
		RunE: func(command *cobra.Command, _ []string) error {
			a.placeValues(command.Flags(), &o)
			return a.run(command.Context(), &o)
		},
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.AddFlagSet(o.search.flags())
	o.addSharedFlags(command)
	flags.AddFlagSet(scriptFlags)
	flags.AddFlagSet(pipelineFlags) // but for its --param
	command.SetFlagErrorFunc(a.explainScriptsFlag)
	completeFlag(command, "algorithm", cobra.FixedCompletions(slices.Sorted(maps.Keys(algorithmNames)), cobra.ShellCompDirectiveNoFileComp))
	return command
}

func (t *tuneOptions) flags() *pflag.FlagSet {
	t.set = pflag.NewFlagSet("tune", pflag.ContinueOnError)
	flags := t.set
	flags.SortFlags = false
	flags.FuncP("param", "p", "search a `NAME=VALUES`: LOW:HIGH, int:LOW:HIGH or log:LOW:HIGH, each perhaps with :STEP, or A,B,C (repeatable)", appendTo(&t.parameters, tune.ParseParameter))
	flags.StringVar(&t.maximize, "maximize", "", "the `METRIC` that is better when higher")
	flags.StringVar(&t.minimize, "minimize", "", "the `METRIC` that is better when lower")
	flags.Int32Var(&t.trials, "trials", 0, fmt.Sprintf("how many trials to run (default %d, or all of a grid or of Hyperband's brackets)", defaultTrials))
	flags.Int32Var(&t.parallel, "parallel", 1, "how many trials run at once")
	flags.StringVar(&t.algorithm, "algorithm", "tpe", "tpe, random, grid, sobol, cmaes, bayes, hyperband, or asha, which is random with --early-stop asha")
	flags.Int64Var(&t.seed, "seed", 0, "makes a search of one trial at a time repeatable (default: a new one, which get shows)")
	flags.StringVar(&t.score, "score", "last", "which of a trial's values counts: its last, which is that of the model that it ends with, or its best")
	flags.StringVar(&t.earlyStop, "early-stop", "", "stop trials that lag behind earlier ones: median or asha")
	flags.Int32Var(&t.patience, "min-reports", 0, "how many values of the metric a trial may report before it can be stopped (default 4 for median, 1 for asha)")
	flags.StringVar(&t.resource, "resource", "", "for hyperband, the parameter of this `NAME` says how long a trial trains, as does epochs=int:1:27")
	flags.Float64Var(&t.goal, "goal", 0, "end the search once a trial is this good")
	flags.Int32Var(&t.maxFailed, "max-failed", 0, "give up once this many trials have failed (default: never)")
	flags.StringArrayVar(&t.also, "metric", nil, "show this `METRIC` of each trial too (repeatable)")
	return flags
}

// read makes the spec of the flags.
func (t *tuneOptions) read() error {
	switch {
	case len(t.parameters) == 0:
		return errors.New("tune needs something to search, as in: --param lr=log:1e-4:1e-1")
	case (t.maximize == "") == (t.minimize == ""):
		return errors.New("give one of --maximize and --minimize, with a metric that the trials print, such as accuracy for accuracy=0.93")
	case t.score != "last" && t.score != "best":
		return fmt.Errorf("--score takes last or best, not %q", t.score)
	case t.parallel < 1 || t.parallel > tune.MaxTrials || t.set.Changed("trials") && (t.trials < 1 || t.trials > tune.MaxTrials):
		return fmt.Errorf("--trials and --parallel must be from 1 to %d", tune.MaxTrials)
	case t.set.Changed("max-failed") && t.maxFailed < 1, t.set.Changed("min-reports") && t.patience < 1:
		return errors.New("--max-failed and --min-reports must be at least 1")
	case t.goal-t.goal != 0:
		return errors.New("--goal must be a finite number")
	}
	objective := katibv1.Objective{Type: "maximize", ObjectiveMetricName: cmp.Or(t.maximize, t.minimize), AdditionalMetricNames: t.also}
	if t.minimize != "" {
		objective.Type = "minimize"
	}
	if t.set.Changed("goal") {
		objective.Goal = &t.goal
	}
	for i, name := range tune.MetricNames(objective) {
		if i > 0 || t.score == "last" {
			objective.MetricStrategies = append(objective.MetricStrategies, katibv1.Setting{Name: name, Value: "latest"})
		}
	}
	t.spec = katibv1.ExperimentSpec{Parameters: t.parameters, Objective: objective, ParallelTrialCount: &t.parallel, ResumePolicy: "LongRunning"}
	if t.spec.TrialTemplate.Retain = true; t.maxFailed > 0 {
		t.spec.MaxFailedTrialCount = &t.maxFailed
	}
	for i, p := range t.parameters {
		if slices.ContainsFunc(t.parameters[:i], func(other katibv1.Parameter) bool { return other.Name == p.Name }) {
			return fmt.Errorf("--param %s is given twice; put all its values in one", p.Name)
		}
		t.spec.TrialTemplate.TrialParameters = append(t.spec.TrialTemplate.TrialParameters, katibv1.TrialParameter{Name: p.Name, Reference: p.Name})
	}
	return cmp.Or(t.readAlgorithm(), t.readStopping())
}

func (t *tuneOptions) readAlgorithm() error {
	t.algorithm = strings.ToLower(t.algorithm)
	name, known := algorithmNames[t.algorithm]
	switch size := tune.Combinations(t.parameters); {
	case slices.Contains([]string{"darts", "enas", "nas", "pbt"}, t.algorithm):
		return fmt.Errorf("%s is not supported, as no architecture search or population based training is; use tpe, with the choices as lists", t.algorithm)
	case !known:
		return fmt.Errorf("there is no algorithm %q%s", t.algorithm, cmp.Or(spelling.Hint(t.algorithm, slices.Sorted(maps.Keys(algorithmNames))), "; use tpe, random, grid, sobol, cmaes, bayes, hyperband or asha"))
	case (name == "hyperband") != (t.resource != ""):
		return errors.New("--algorithm hyperband and --resource go together, as in: --param epochs=int:1:27 --algorithm hyperband --resource epochs")
	case t.trials > 0 || name == "hyperband":
	case name == "grid":
		t.trials = int32(min(size, tune.MaxTrials))
	default:
		t.trials = int32(min(size, defaultTrials))
	}
	if t.trials > 0 {
		t.spec.MaxTrialCount = &t.trials
	}
	algorithm := &t.spec.Algorithm
	if !t.set.Changed("seed") {
		t.seed = rand.Int64N(1_000_000)
	}
	algorithm.AlgorithmName, algorithm.AlgorithmSettings = name, []katibv1.Setting{{Name: tune.SeedSetting, Value: strconv.FormatInt(t.seed, 10)}}
	if name != "hyperband" {
		return nil
	}
	i := slices.IndexFunc(t.parameters, func(p katibv1.Parameter) bool { return p.Name == t.resource && p.ParameterType == "int" })
	if i < 0 {
		return fmt.Errorf("--resource names a range of whole numbers; add one, as in: --param %s=int:1:27", t.resource)
	}
	amounts := t.parameters[i].FeasibleSpace
	if least, _ := tune.Number(amounts.Min); least < 1 || amounts.Step != "" {
		return fmt.Errorf("hyperband takes thirds of the most of %s, so its range starts at 1 or more and has no step, as in: --param %[1]s=int:1:27", t.resource)
	}
	algorithm.AlgorithmSettings = append(algorithm.AlgorithmSettings,
		katibv1.Setting{Name: "resource_name", Value: t.resource}, katibv1.Setting{Name: "r_l", Value: amounts.Max}, katibv1.Setting{Name: "r_min", Value: amounts.Min})
	return nil
}

func (t *tuneOptions) readStopping() error {
	if t.algorithm == "asha" {
		t.earlyStop = cmp.Or(t.earlyStop, "asha")
	}
	switch t.earlyStop {
	case "":
		if t.patience > 0 {
			return errors.New("--min-reports is for --early-stop; add that, with median or asha")
		}
		return nil
	case "median", "medianstop":
		t.spec.EarlyStopping = &katibv1.Algorithm{AlgorithmName: "medianstop", AlgorithmSettings: []katibv1.Setting{{Name: "statistic", Value: "median"}}}
	case "asha":
		t.spec.EarlyStopping = &katibv1.Algorithm{AlgorithmName: "asha"}
	default:
		return fmt.Errorf("--early-stop takes median or asha, not %q", t.earlyStop)
	}
	if t.patience > 0 {
		t.spec.EarlyStopping.AlgorithmSettings = append(t.spec.EarlyStopping.AlgorithmSettings, katibv1.Setting{Name: "start_step", Value: fmt.Sprint(t.patience)})
	}
	return nil
}
