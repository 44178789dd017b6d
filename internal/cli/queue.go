package cli

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/trainyard-ml/trainyard/internal/queue"
)

func (a *app) queueCommand() *cobra.Command {
	var output format
	command := &cobra.Command{
		Use:   "queue",
		Short: "Show the order of the waiting jobs, and what each is short of",
		Args:  noArguments,
		RunE: func(command *cobra.Command, _ []string) error {
			if err := a.connect(command.Context()); err != nil {
				return err
			}
			var report queue.Report
			if err := a.target.Report(command.Context(), a.namespace, queue.ReportName, &report); err != nil {
				return err
			}
			if output.json {
				return a.printJSON(report)
			}
			return a.printQueue(report, time.Now())
		},
	}
	output.addFlag(command)
	return command
}

func (a *app) printQueue(report queue.Report, now time.Time) error {
	switch {
	case !report.Enabled:
		a.say("This installation has no queue of its own: jobs get their pods at once, or from another scheduler.")
		return nil
	case len(report.Admitted)+len(report.Waiting) == 0:
		a.say("No job is in the queue.")
		return nil
	}
	rows := [][]string{{"PLACE", "JOB", "PRIORITY", "FOR", "NEEDS", "SHORT OF"}}
	for _, job := range slices.Concat(report.Admitted, report.Waiting) {
		place, priority := "admitted", fmt.Sprint(job.Priority)
		if job.Position > 0 {
			place = fmt.Sprint(job.Position)
		} else if job.Reason == queue.Stopping {
			place = "stopping"
		}
		if job.Preemptible {
			priority += ", preemptible"
		}
		rows = append(rows, []string{
			place, job.Namespace + "/" + cmp.Or(job.Name, "(hidden)"), priority, duration.HumanDuration(max(now.Sub(job.Since.Time), 0)), job.DescribeNeeds(), job.DescribeWait(),
		})
	}
	err := a.printTable(rows)
	if report.Omitted > 0 {
		a.sayf("%d more jobs are not listed.", report.Omitted)
	}
	return err
}
