package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/trainyard-ml/trainyard/internal/collect"
	"github.com/trainyard-ml/trainyard/internal/metrics"
	"github.com/trainyard-ml/trainyard/internal/metrics/plot"
	"github.com/trainyard-ml/trainyard/internal/spelling"
	"github.com/trainyard-ml/trainyard/internal/tune"
	"github.com/trainyard-ml/trainyard/internal/workload"
)

var metricsFormats = []string{"text", "json", "csv", "svg", "png"}

type metricsOptions struct {
	names           []string
	replica         string
	format, file    string
	log, showsUsage bool
}

// measured is one job, run or trial among those that were named.
type measured struct {
	metrics.Run
	found remains
	part  *selection
	// arguments are what it was run with.
	arguments []workload.Argument
}

func (a *app) metricsCommand() *cobra.Command {
	var o metricsOptions
	command := &cobra.Command{
		Use:   "metrics NAME[/STEP]...",
		Short: "Plot, compare and export what jobs have printed or logged",
		Long: "Plot the metrics of jobs, of pipelines' runs or of a search's trials, even after their pods are gone. They are read from name=value and JSON lines,\n" +
			"the bars of Keras, tqdm and Lightning, TensorBoard's event files and pipelines' metrics. The series behind system/ say what each replica used.",
		Example: "  trainyard metrics train-w7hcm\n  trainyard metrics train-w7hcm train-x2k9p -m loss --log\n  trainyard metrics train-w7hcm -o csv > metrics.csv\n  trainyard metrics search -o curves.png",
		Args:    someJobs, ValidArgsFunction: a.completeJobs,
		RunE: func(command *cobra.Command, names []string) error {
			if extension := strings.ToLower(filepath.Ext(o.format)); extension != "" {
				o.file, o.format = o.format, extension[1:]
			}
			if !slices.Contains(metricsFormats, o.format) || o.format == "text" && o.file != "" {
				return usagef("-o takes text, json, csv, svg or png, or the name of a file that ends with one of the last four")
			} else if o.format == "png" && o.file == "" && isTerminal(a.stdout) {
				return usagef("a terminal cannot show a PNG; name a file, as in: -o metrics.png")
			}
			return a.metrics(command.Context(), names, o)
		},
	}
	flags := command.Flags()
	flags.StringArrayVarP(&o.names, "metric", "m", nil, "take only the metric of this `NAME`, or those of a pattern such as 'val_*' (repeatable)")
	flags.StringVarP(&o.replica, "replica", "r", "", "take this replica's, or with all, every one's (default: the first's that has each metric)")
	flags.BoolVar(&o.log, "log", false, "plot on a logarithmic scale")
	flags.BoolVar(&o.showsUsage, "system", false, "plot the use of CPU, memory and GPUs too, and not only sum it up")
	flags.StringVarP(&o.format, "output", "o", "text", "text, json, csv, svg or png; or a file to write, such as loss.png")
	completeFlag(command, "output", cobra.FixedCompletions(metricsFormats, cobra.ShellCompDirectiveDefault))
	return command
}

func (a *app) metrics(ctx context.Context, names []string, o metricsOptions) error {
	var all []*measured
	for _, name := range names {
		found, err := a.findMeasured(ctx, name, o.format != "json" && o.format != "csv")
		if err != nil {
			return err
		}
		all = append(all, slices.DeleteFunc(found, func(m *measured) bool {
			return slices.ContainsFunc(all, func(other *measured) bool { return other.Name == m.Name })
		})...)
	}
	// Reading only what is named saves memory, and leaves the limit on names to those. Patterns and hints need all.
	if len(o.names) == 0 || strings.ContainsAny(strings.Join(o.names, ""), "*?[") || a.readAll(ctx, all, o, o.names) != nil ||
		!slices.ContainsFunc(all, func(m *measured) bool { return len(m.Series) > 0 }) {
		if err := a.readAll(ctx, all, o, nil); err != nil {
			return err
		}
	}
	if !slices.ContainsFunc(all, func(m *measured) bool { return len(m.Series) > 0 }) && o.replica != "" && o.replica != "all" {
		return fmt.Errorf("no replica %q has metrics; see those that do with --replica all", o.replica)
	}
	return a.showMetrics(all, o)
}

func (a *app) readAll(ctx context.Context, all []*measured, o metricsOptions, names []string) error {
	group, reading := errgroup.WithContext(ctx)
	group.SetLimit(4)
	for _, m := range all {
		group.Go(func() (err error) {
			m.Series, err = a.readMetrics(reading, m.found, m.part, o.replica, collect.Query{Names: names, Usage: true})
			return err
		})
	}
	return cmp.Or(group.Wait(), keepNamed(all, o.names))
}

// findMeasured takes a search for its trials, of which only the best can be told apart in a plot.
func (a *app) findMeasured(ctx context.Context, name string, plotted bool) (all []*measured, _ error) {
	found, part, err := a.findPart(ctx, name)
	if err != nil {
		return nil, err
	}
	s, err := a.searchOf(ctx, found)
	if s == nil || err != nil {
		m := &measured{Run: metrics.Run{Name: found.latest().Name}, found: found, part: part, arguments: a.argumentsOf(ctx, found, part)}
		if part != nil {
			m.Name = part.reference(part.step())
		}
		return []*measured{m}, err
	}
	trials := s.trials
	if plotted && len(trials) > plot.Styles {
		a.sayf("These are the best %d of %d trials. Name others as in %s, or export all with -o csv.", plot.Styles, len(trials), tune.TrialName(s.GetName(), 1))
	}
	if plotted {
		trials = tune.Rank(trials)[:min(len(trials), plot.Styles)]
	}
	for _, trial := range trials {
		if found, err = a.jobOfTrial(ctx, trial); err != nil {
			continue // it has not begun
		} else if _, part, err = a.partOf(ctx, found, ""); err != nil {
			return nil, err
		}
		all = append(all, &measured{metrics.Run{Name: trial.Name}, found, part, workload.Assigned(trial)})
	}
	return all, nil
}

// described returns a job's object or, if it is a trial's and gone, what that was made from.
func (a *app) described(ctx context.Context, found remains) *workload.Workload {
	if found.live != nil {
		return found.live
	} else if trial := a.trialOf(ctx, found); trial != nil {
		return new(workload.OfTrial(trial))
	}
	return nil
}

func (a *app) argumentsOf(ctx context.Context, found remains, part *selection) []workload.Argument {
	if part != nil {
		return workload.Given(part.step().Inputs.Parameters)
	} else if w := a.described(ctx, found); w != nil {
		return w.Arguments()
	}
	return nil
}

// readMetrics gives each name one series, but for the replica "all", whose series have their replicas behind their names.
func (a *app) readMetrics(ctx context.Context, found remains, part *selection, replica string, query collect.Query) (_ []metrics.Series, err error) {
	sources := collect.Sources{Files: a.target.Files(), Pods: a.target.Clientset.CoreV1()}
	if a.target.IsLocal() {
		sources.Work = a.target.Home.WorkOf
	}
	if trial := a.trialOf(ctx, found); trial != nil {
		query = query.Of(trial)
	}
	if query.LeadOnly = replica == ""; replica != "" {
		query.PodLabels = nil
	}
	var pods []*corev1.Pod
	if found.live != nil {
		if pods, err = found.live.Pods(ctx, a.target.Client); err != nil {
			return nil, err
		}
	}
	var result collect.Result
	if part != nil {
		result, err = sources.Run(ctx, found.latest(), pods, part.name, query)
	} else {
		result, err = sources.Job(ctx, found.latest(), pods, query)
	}
	for _, warning := range result.Warnings {
		a.sayf("warning: %s/%s", found.latest().Name, warning)
	}
	if result.Incomplete != nil {
		a.sayf("warning: the last values of %s may be missing: %v", found.latest().Name, result.Incomplete)
	}
	for i := 0; replica == "all" && i < len(result.Series); i++ {
		result.Series[i].Name += "@" + result.Series[i].Replica
	}
	return metrics.Lead(slices.DeleteFunc(result.Series, func(series metrics.Series) bool {
		return replica != "" && replica != "all" && series.Replica != replica
	})), err
}

// metricOf is a series' name without the replica that may follow it.
func metricOf(series metrics.Series) string {
	return strings.TrimSuffix(series.Name, "@"+series.Replica)
}

func keepNamed(all []*measured, wanted []string) (err error) {
	var known []string
	for _, m := range all {
		for _, series := range m.Series {
			known = append(known, metricOf(series))
		}
	}
	known = slices.Compact(slices.Sorted(slices.Values(known)))
	kept := map[string]bool{}
	for _, pattern := range wanted {
		matches := slices.DeleteFunc(slices.Clone(known), func(name string) bool {
			return name != pattern && !matchesPattern(name, pattern) && (slices.Contains(known, pattern) || !metrics.Answers(name, pattern))
		})
		for _, name := range matches {
			kept[name] = true
		}
		if len(matches) == 0 && len(known) > 0 {
			err = errors.Join(err, fmt.Errorf("there is no metric %q%s", pattern, cmp.Or(spelling.Hint(pattern, known), "; there are "+listSome(known))))
		}
	}
	for _, m := range all {
		m.Series = slices.DeleteFunc(m.Series, func(series metrics.Series) bool { return len(wanted) > 0 && !kept[metricOf(series)] })
	}
	return err
}

// matchesPattern lets a star stand for slashes too, and a pattern with one start behind any.
func matchesPattern(name, pattern string) bool {
	flat := strings.NewReplacer("/", "\x00")
	matched, _ := path.Match(flat.Replace(pattern), flat.Replace(name))
	within, _ := path.Match(flat.Replace("*/"+pattern), flat.Replace(name))
	return matched || within && strings.ContainsAny(pattern, "*?[")
}
