package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/trainyard-ml/trainyard/internal/workload"
)

func (a *app) lsCommand() *cobra.Command {
	var output format
	var everywhere, stored bool
	command := &cobra.Command{
		Use:     "ls",
		Aliases: []string{"list"},
		Short:   "List jobs of every kind",
		Args:    noArguments,
		RunE: func(command *cobra.Command, _ []string) error {
			if stored {
				return a.listStored(command.Context(), everywhere, output)
			}
			summaries, err := a.list(command.Context(), everywhere)
			if err != nil {
				return err
			}
			if output.json {
				return a.printJSON(summaries)
			}
			return a.printList(summaries)
		},
	}
	command.Flags().BoolVarP(&everywhere, "all-namespaces", "A", false, "list all namespaces (on this machine, the default)")
	command.Flags().BoolVar(&stored, "stored", false, "list the jobs that have logs or outputs, deleted ones too, with their size")
	output.addFlag(command)
	return command
}

func (a *app) list(ctx context.Context, everywhere bool) ([]workload.Summary, error) {
	if err := a.connect(ctx); err != nil {
		return nil, err
	}
	namespace := a.scope()
	if everywhere {
		namespace = ""
	}
	jobs, err := workload.List(ctx, a.target.Client, namespace, "")
	if err != nil {
		return nil, err
	}
	pods, err := workload.PodsByJob(ctx, a.target.Client, namespace, jobs)
	summaries := []workload.Summary{}
	for _, w := range jobs {
		summaries = append(summaries, w.Summarize(pods[w.GetUID()], time.Now()))
	}
	return summaries, err
}

func (a *app) printList(summaries []workload.Summary) error {
	if len(summaries) == 0 {
		a.say("No jobs. Start one with: trainyard run train.py")
		return nil
	}
	now := time.Now()
	rows := [][]string{{"NAMESPACE", "NAME", "KIND", "STATE", "RUNNING", "DURATION", "AGE", "REASON"}}
	for _, s := range summaries {
		count := fmt.Sprintf("%d/%d", s.Running(), len(s.Replicas))
		if steps := s.StepCounts; steps != nil {
			count = fmt.Sprintf("%d/%d", steps.Active, steps.Active+steps.Succeeded+steps.Failed+steps.Skipped)
		}
		if trials := s.TrialCounts; trials != nil {
			count = fmt.Sprintf("%d/%d", trials.Active, trials.Active+trials.Succeeded+trials.Stopped+trials.Failed)
		} else if s.Experiment != "" && (s.State.Final() || s.State == workload.Suspended) {
			a.sayOnce("Trials that are not under way are left out. See them with: trainyard get EXPERIMENT")
			continue
		}
		rows = append(rows, []string{
			s.Namespace, s.Name, s.Kind, string(s.State), count,
			elapsed(s, now), duration.HumanDuration(now.Sub(s.CreatedAt.Time)), s.Reason,
		})
	}
	if !slices.ContainsFunc(summaries, func(s workload.Summary) bool { return s.Namespace != a.target.Namespace }) {
		for i := range rows {
			rows[i] = rows[i][1:]
		}
	}
	return a.printTable(rows)
}

// elapsed is how long a job has run since it was last started.
func elapsed(s workload.Summary, now time.Time) string {
	switch {
	case s.StartedAt == nil && s.FinishedAt != nil:
		return "0s"
	case s.StartedAt == nil || s.State == workload.Suspended:
		return "-"
	case s.FinishedAt != nil:
		now = s.FinishedAt.Time
	}
	return duration.HumanDuration(max(now.Sub(s.StartedAt.Time), 0))
}
