package cli

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/trainyard-ml/trainyard/api/trainyard/v1alpha1"
	"github.com/trainyard-ml/trainyard/internal/schedule"
)

const (
	longestScheduleName = 50
	mostConcurrentRuns  = 100
)

func (a *app) scheduleCommand() *cobra.Command {
	var o runOptions
	var spec v1alpha1.PipelineScheduleSpec
	var every time.Duration
	var cache bool
	command := &cobra.Command{
		Use:   "schedule PIPELINE (--cron EXPRESSION | --every DURATION)",
		Short: "Run a pipeline again and again",
		Long: "Run a pipeline or a component whenever it is due, and print the schedule's name. Runs on this machine need local mode to be up.\n\n" +
			"A parameter's value may hold [[ScheduledTime]], [[CurrentTime]], [[Index]] and [[RunUUID]].",
		Example: "  trainyard schedule pipeline.py --cron '30 2 * * *' --time-zone Europe/Oslo --name nightly\n" +
			"  trainyard schedule pipeline.yaml --every 6h -p day='[[ScheduledTime.2006-01-02]]' --catch-up",
		ValidArgsFunction: completeRunnable,
		Args:              arguments(1, 1, "one pipeline"),
		RunE: func(command *cobra.Command, args []string) error {
			switch {
			case args[0] == "":
				return usagef("%v", errEmptyName)
			case every < 0 || every%time.Second != 0 || every.Seconds() > math.MaxInt32:
				return usagef("--every takes whole seconds, such as 90s, 15m or 24h")
			case spec.MaxConcurrency < 1 || spec.MaxConcurrency > mostConcurrentRuns:
				return usagef("--concurrency must be from 1 to %d", mostConcurrentRuns)
			case spec.Keep < 0:
				return usagef("--keep cannot be negative")
			case len(o.name) > longestScheduleName:
				return usagef("a schedule's name has at most %d characters", longestScheduleName)
			}
			o.path, o.compiles, o.pipeline.noCache, spec.IntervalSeconds = args[0], isScript(args[0]), !cache, int32(every.Seconds())
			o.schedule = &v1alpha1.PipelineSchedule{Spec: spec}
			if _, err := firstDue(o.schedule, time.Now()); err != nil {
				return usageError{err}
			} else if err := schedule.CheckMacros(o.pipeline.parameters); err != nil {
				return usageError{err}
			}
			return a.schedule(command.Context(), &o)
		},
	}
	moment := func(target **metav1.Time) func(string) error {
		return func(text string) error {
			at, err := time.Parse(time.RFC3339, text)
			if *target = new(metav1.NewTime(at)); err != nil {
				return errors.New("write a time like 2030-01-31T08:00:00Z")
			}
			return nil
		}
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&spec.Cron, "cron", "", "when runs are due: an `EXPRESSION` of five fields, six with the seconds first, or a word such as @daily")
	flags.StringVar(&spec.TimeZone, "time-zone", "", "the `ZONE` of --cron (default UTC)")
	flags.Func("every", "the `DURATION` before the first run, and between runs, such as 15m, 6h or 7d", func(text string) (err error) {
		every, err = parseInterval(text)
		return err
	})
	flags.Func("start", "runs are due after this `TIME` (default: now)", moment(&spec.StartAt))
	flags.Func("end", "no run is due after this `TIME`", moment(&spec.EndAt))
	flags.Int32Var(&spec.MaxConcurrency, "concurrency", 1, "how many of its runs may be unfinished")
	flags.BoolVar(&spec.CatchUp, "catch-up", false, "make a run for every time that was missed, not only for the latest")
	flags.Int32Var(&spec.Keep, "keep", 100, "how many finished runs stay listed, or 0 for all; the others' logs and outputs stay stored")
	flags.BoolVar(&cache, "cache", false, "take steps' results from the cache, which cannot tell that data elsewhere has changed")
	flags.StringVar(&o.name, "name", "", "give the schedule this name")
	flags.BoolVar(&o.dryRun, "dry-run", false, "print what would be created")
	flags.BoolVar(&o.fit, "fit", false, "drop the GPUs, node selectors and requests that this machine cannot meet")
	addRuntimeFlag(command, &o.runtime, "container, or process to run the commands on this machine without their images (or set TRAINYARD_RUNTIME)")
	flags.AddFlagSet(o.pipeline.flags())
	_ = flags.MarkHidden("no-cache") // it exists, and is the default here
	command.MarkFlagsMutuallyExclusive("cache", "no-cache")
	command.AddCommand(a.scheduleControls()...)
	return command
}

// parseInterval reads a duration, or a number of days.
func parseInterval(text string) (time.Duration, error) {
	if !strings.Contains(text, "d") {
		return time.ParseDuration(text)
	}
	days := strings.TrimSuffix(text, "d")
	asHours, err := time.ParseDuration(days + "h")
	if err != nil || strings.ContainsFunc(days, unicode.IsLetter) {
		return 0, errors.New("give days as a number alone, such as 7d, or the whole time in one unit, such as 36h")
	}
	return min(max(asHours, math.MinInt64/24), math.MaxInt64/24) * 24, nil
}

func (a *app) schedule(ctx context.Context, o *runOptions) error {
	chosen, err := a.runtimeOf(o)
	if err != nil {
		return err
	}
	job, err := a.orderManifest(ctx, o, chosen)
	if err != nil {
		return err
	} else if job.file.Pipeline == nil && !job.file.Refused() {
		return fmt.Errorf("%s is no pipeline; make one of a job with: trainyard component %[1]s > step.yaml", o.path)
	}
	return a.createSchedule(ctx, job, o)
}

func (a *app) createSchedule(ctx context.Context, job *order, o *runOptions) error {
	objects, err := a.prepareAndReport(ctx, job, o)
	if err != nil {
		return err
	}
	job.recordOrigin(objects)
	s, run := o.schedule, job.file.Run
	s.SetGroupVersionKind(v1alpha1.PipelineScheduleKind)
	s.Namespace, s.Name, s.Labels, s.Annotations, s.Spec.Run = run.Namespace, run.Name, run.Labels, objects[0].GetAnnotations(), run.Spec.RunTemplate
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(s)
	if objects = []*unstructured.Unstructured{{Object: content}}; err != nil {
		return err
	} else if o.dryRun {
		return a.printObjects(objects)
	}
	if a.isLocal() {
		if _, err := a.recordLaunch(objects, job.settings); err != nil { // one that goes unused is swept
			return err
		}
	}
	if err := a.target.Client.Create(ctx, objects[0]); apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("the schedule %s exists already; choose another --name, or first: trainyard schedule rm %[1]s", s.Name)
	} else if err != nil {
		return err
	}
	due, _ := firstDue(s, objects[0].GetCreationTimestamp().Time) // it was checked
	a.sayf("Created the schedule on %s. Its first run is due at %s.", a.target.Name, describeDue(due))
	a.printf("%s\n", s.Name)
	return nil
}

// firstDue returns the time of the first run of a schedule that is created now.
func firstDue(s *v1alpha1.PipelineSchedule, now time.Time) (time.Time, error) {
	s = s.DeepCopy()
	s.CreationTimestamp = metav1.NewTime(now)
	times, err := schedule.TimesOf(s)
	if err != nil {
		return time.Time{}, err
	}
	due := schedule.Decide(s, times, 0, now).At
	if due.IsZero() {
		return due, errors.New("no run would be due before --end; give a later one")
	}
	return due, nil
}

func describeDue(at time.Time) string {
	if at.IsZero() {
		return "no time"
	}
	return at.Local().Format(time.DateTime + " MST")
}
