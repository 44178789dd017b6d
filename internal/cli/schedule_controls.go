package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ml/trainyard/api/trainyard/v1alpha1"
)

// scheduleRow is a line of "schedule ls". Its JSON form is a promise.
type scheduleRow struct {
	Name            string `json:"name"`
	Cron            string `json:"cron,omitempty"`
	TimeZone        string `json:"timeZone,omitempty"`
	IntervalSeconds int32  `json:"intervalSeconds,omitempty"`
	Suspended       bool   `json:"suspended"`
	v1alpha1.PipelineScheduleStatus
}

func (a *app) scheduleControls() []*cobra.Command {
	var output format
	list := &cobra.Command{
		Use: "ls", Short: "List the schedules", Args: noArguments,
		RunE: func(command *cobra.Command, _ []string) error { return a.listSchedules(command.Context(), output) },
	}
	output.addFlag(list)
	suspend := func(on bool) func(context.Context, client.Object) error {
		return func(ctx context.Context, s client.Object) error {
			return a.target.Client.Patch(ctx, s, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"suspend":%t}}`, on)))
		}
	}
	return []*cobra.Command{
		list,
		a.scheduleControl("stop", "Make no more runs for now, and leave those under way", "Stopped", suspend(true)),
		a.scheduleControl("resume", "Make runs again, starting with one that was missed", "Resumed", suspend(false)),
		a.scheduleControl("rm", "Delete a schedule, and leave its runs", "Removed", func(ctx context.Context, s client.Object) error { return a.target.Client.Delete(ctx, s) }),
	}
}

func (a *app) scheduleControl(verb, short, done string, act func(context.Context, client.Object) error) *cobra.Command {
	return &cobra.Command{
		Use: verb + " NAME...", Short: short, Args: arguments(1, -1, "the name of a schedule"),
		RunE: func(command *cobra.Command, names []string) error {
			if err := a.connect(command.Context()); err != nil {
				return err
			}
			var errs []error
			for _, name := range names {
				err := act(command.Context(), &v1alpha1.PipelineSchedule{ObjectMeta: metav1.ObjectMeta{Namespace: a.ownNamespace(), Name: name}})
				if apierrors.IsNotFound(err) {
					err = fmt.Errorf("there is no schedule %q; trainyard schedule ls lists them", name)
				}
				if errs = append(errs, err); err == nil {
					a.sayf("%s the schedule %s.", done, name)
				}
			}
			return errors.Join(errs...)
		},
	}
}

func (a *app) listSchedules(ctx context.Context, output format) error {
	if err := a.connect(ctx); err != nil {
		return err
	}
	var list v1alpha1.PipelineScheduleList
	if err := a.target.Client.List(ctx, &list, client.InNamespace(a.ownNamespace())); err != nil {
		return err
	}
	rows, table := []scheduleRow{}, [][]string{{"NAME", "WHEN", "NEXT", "RUNS", "LAST RUN", "NOTE"}}
	for _, s := range list.Items {
		rows = append(rows, scheduleRow{s.Name, s.Spec.Cron, s.Spec.TimeZone, s.Spec.IntervalSeconds, s.Spec.Suspend, s.Status})
		when, next := s.Spec.Cron+" "+cmp.Or(s.Spec.TimeZone, "UTC"), "-"
		if s.Spec.Cron == "" {
			when = "every " + (time.Duration(s.Spec.IntervalSeconds) * time.Second).String()
		}
		if s.Spec.Suspend {
			next = "stopped"
		} else if s.Status.NextAt != nil {
			next = describeDue(s.Status.NextAt.Time)
		}
		table = append(table, []string{s.Name, when, next, fmt.Sprint(s.Status.Runs), cmp.Or(s.Status.LastRun, "-"), s.Status.Message})
	}
	if output.json {
		return a.printJSON(rows)
	} else if len(rows) == 0 {
		a.sayf("There is no schedule in namespace %s.", a.ownNamespace())
		return nil
	}
	return a.printTable(table)
}
