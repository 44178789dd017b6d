package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	katibv1 "github.com/trainyard-ml/trainyard/api/katib/v1beta1"
	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/workload"
)

func (a *app) getCommand() *cobra.Command {
	var output format
	command := &cobra.Command{
		Use:               "get NAME[/STEP]",
		Short:             "Show a job and its replicas, a pipeline's run and its steps, or a search and its trials",
		Args:              oneJob,
		ValidArgsFunction: a.completeJobs,
		RunE:              func(command *cobra.Command, args []string) error { return a.get(command.Context(), args[0], output) },
	}
	output.addFlag(command)
	return command
}

func (a *app) get(ctx context.Context, name string, output format) error {
	found, run, err := a.findPart(ctx, name)
	switch {
	case err != nil:
		return err
	case run != nil && run.name != "":
		return a.getStep(run, output)
	case found.live == nil:
		if trial := a.trialOf(ctx, found); trial != nil {
			return fmt.Errorf("the job of trial %s is gone, as its search does not retain them; its logs, metrics and outputs are not, and it is in: trainyard get %s", trial.Name, trial.Labels[katibv1.ExperimentLabel])
		}
		_, err := a.find(ctx, name)
		return err
	}
	if search, err := a.searchOf(ctx, found); err != nil {
		return err
	} else if search != nil {
		return a.getSearch(search, output)
	}
	w := *found.live
	pods, err := w.Pods(ctx, a.target.Client)
	if err != nil {
		return err
	}
	s := w.Summarize(pods, time.Now())
	if run != nil {
		return a.getRun(run, s, output)
	} else if output.json {
		return a.printJSON(s)
	}
	rows := describeSummary(s)
	if !s.State.Final() {
		for _, event := range w.Events(ctx, a.target.Client, pods) {
			rows = append(rows, []string{"Event:", event.InvolvedObject.Name + ": " + event.Message})
		}
	}
	return errors.Join(a.printTable(rows), a.printReplicas(s.Replicas))
}

func describeSummary(s workload.Summary) [][]string {
	rows := [][]string{
		{"Name:", s.Name}, {"Namespace:", s.Namespace}, {"Kind:", s.Kind}, {"State:", string(s.State)},
		{"Created:", s.CreatedAt.Local().Format(time.DateTime)}, {"Duration:", elapsed(s, time.Now())}, {"Attempt:", strconv.Itoa(s.Attempt)},
	}
	rows = append(rows, describeOrigin(s.Origin)...)
	if s.Message != "" {
		rows = append(rows, []string{"Why:", s.Message})
	}
	return rows
}

func describeOrigin(origin *trainyard.Origin) [][]string {
	if origin == nil {
		return nil
	}
	commit := origin.Commit
	if commit != "" && origin.Dirty {
		commit += ", with uncommitted changes"
	}
	rows := [][]string{{"Command:", shellJoin(origin.Command)}, {"Repeats:", origin.Repeats}, {"Project:", origin.Project}, {"Code:", origin.Code}, {"Commit:", commit}}
	for _, input := range origin.Inputs {
		rows = append(rows, []string{"Input:", input})
	}
	return slices.DeleteFunc(rows, func(row []string) bool { return row[1] == "" })
}

func (a *app) printReplicas(replicas []workload.Replica) error {
	if len(replicas) == 0 {
		return nil
	}
	a.printf("\n")
	rows := [][]string{{"REPLICA", "STATE", "RESTARTS", "NODE", "POD", "MESSAGE"}}
	for _, replica := range replicas {
		rows = append(rows, []string{replica.Name, replica.State, strconv.Itoa(replica.Restarts), replica.Node, replica.Pod, replica.Message})
	}
	return a.printTable(rows)
}
