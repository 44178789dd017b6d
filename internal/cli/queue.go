package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/trainyard-ml/trainyard/internal/amount"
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
		var needs amount.Set
		for _, name := range slices.Sorted(maps.Keys(job.Needs)) {
			needs = append(needs, amountOf(name, job.Needs[name]))
		}
		rows = append(rows, []string{
			place, job.Namespace + "/" + cmp.Or(job.Name, "(hidden)"), priority, duration.HumanDuration(max(now.Sub(job.Since.Time), 0)), needs.Describe(), describeWait(job),
		})
	}
	err := a.printTable(rows)
	if report.Omitted > 0 {
		a.sayf("%d more jobs are not listed.", report.Omitted)
	}
	return err
}

func amountOf(name corev1.ResourceName, quantity resource.Quantity) amount.Amount {
	return amount.Of(corev1.ResourceList{name: quantity})[0]
}

func describeWait(job queue.Listing) string {
	var lacks []string
	for _, short := range job.Short {
		lack := amountOf(short.Resource, short.By).String()
		switch {
		case short.Quota != "":
			lack += " in quota " + short.Quota
		case short.Resource == queue.Nodes:
			lack = fmt.Sprintf("nodes that match its selectors and tolerations: %s of %s", &short.Available, &short.Needed)
		}
		lacks = append(lacks, lack)
	}
	text := strings.Join(lacks, ", ")
	switch job.Reason {
	case "", queue.Stopping:
		return "-"
	case queue.BackingOff:
		return "nothing; it could not start, and sits out for a while"
	case queue.MakingRoom:
		return cmp.Or(text, "nothing") + " (pods are making way)"
	case queue.OtherPods:
		return text + " (pods outside the queue are in the way)"
	case queue.TooLarge:
		return text + " (even in an empty cluster)"
	case queue.QuotaTooSmall:
		return text + " (even with nothing else in it)"
	default:
		return cmp.Or(text, "nothing; the room is kept for a job ahead of it")
	}
}
