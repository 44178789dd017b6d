package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/trainyard-ml/trainyard/internal/follow"
	"github.com/trainyard-ml/trainyard/internal/workload"
)

func (a *app) logsCommand() *cobra.Command {
	var output format
	var logs follow.Logs
	var streaming bool
	var tail int64
	command := &cobra.Command{
		Use:               "logs NAME",
		Short:             "Print the logs of a job's replicas",
		Args:              oneJob,
		ValidArgsFunction: a.completeJobs,
		RunE: func(command *cobra.Command, args []string) error {
			if tail >= 0 {
				logs.Tail = &tail
			}
			logs.Emit = func(line follow.Line) { a.printLine("", line) }
			if output.json {
				logs.Emit = a.printLineAsJSON
			}
			return a.logs(command.Context(), args[0], &logs, streaming)
		},
	}
	flags := command.Flags()
	flags.BoolVarP(&streaming, "follow", "f", false, "keep printing until the job ends")
	flags.StringVarP(&logs.Replica, "replica", "r", "", "print only this replica, such as worker-0")
	flags.Int64Var(&tail, "tail", -1, "start with this many of each container's last lines")
	output.addFlag(command)
	return command
}

func (a *app) logs(ctx context.Context, name string, logs *follow.Logs, streaming bool) error {
	w, err := a.find(ctx, name)
	if err != nil {
		return err
	}
	pods, err := w.Pods(ctx, a.target.Client)
	if err != nil {
		return err
	}
	summary := w.Summarize(pods, time.Now())
	if err := checkReplica(summary, logs.Replica); err != nil {
		if !streaming || summary.State.Final() {
			return err
		}
		a.sayf("warning: %v", err) // it may be yet to come
	}
	if streaming && !summary.State.Final() {
		if _, err := a.follow(ctx, w, logs); ctx.Err() == nil {
			return err
		}
		return nil
	}
	logs.Target = a.target
	count, err := logs.Print(ctx, pods)
	switch {
	case count > 0:
	case summary.State.Final() || summary.State == workload.Suspended:
		a.sayf("%s has no logs: they go with its pods, and those were deleted or never started.", w)
	default:
		a.sayf("%s has no logs yet. Wait for them with: %s -f", w, a.suggest("logs", w))
	}
	return err
}

func checkReplica(summary workload.Summary, name string) error {
	var names []string
	for _, replica := range summary.Replicas {
		if name == replica.Name || name == replica.Pod {
			return nil
		}
		names = append(names, replica.Name)
	}
	if name == "" || len(names) == 0 {
		return nil
	}
	return fmt.Errorf("%s has no replica %q; it has %s", summary.Name, name, strings.Join(slices.Compact(names), ", "))
}

// printLineAsJSON prints one object to a line, so that the output can stream.
func (a *app) printLineAsJSON(line follow.Line) {
	_ = json.NewEncoder(a).Encode(struct {
		Replica   string `json:"replica"`
		Container string `json:"container,omitempty"`
		Text      string `json:"text"`
	}{line.Replica, line.Container, string(line.Text)})
}
