package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"github.com/trainyard-ml/trainyard/internal/follow"
	"github.com/trainyard-ml/trainyard/internal/naming"
	"github.com/trainyard-ml/trainyard/internal/target"
	"github.com/trainyard-ml/trainyard/internal/workload"
)

func (a *app) logsCommand() *cobra.Command {
	var output format
	var logs follow.Logs
	var streaming bool
	var tail int64
	var attempt int
	command := &cobra.Command{
		Use:               "logs NAME[/STEP]",
		Short:             "Print the logs of a job's replicas, or of a pipeline's steps",
		Long:              "Print the logs of a job's replicas, in every attempt, even after their pods are gone.",
		Args:              oneJob,
		ValidArgsFunction: a.completeJobs,
		RunE: func(command *cobra.Command, args []string) error {
			if tail >= 0 {
				logs.Tail = &tail
			}
			if attempt >= 0 {
				logs.Attempt = &attempt
			}
			if output.json {
				logs.Emit = a.printLineAsJSON
			}
			return a.logs(command.Context(), args[0], &logs, streaming)
		},
	}
	flags := command.Flags()
	flags.BoolVarP(&streaming, "follow", "f", false, "keep printing until the job ends")
	flags.StringVarP(&logs.Replica, "replica", "r", "", "print only this replica, such as worker-0")
	flags.IntVar(&attempt, "attempt", -1, "print only this attempt, counted from 0")
	flags.Int64Var(&tail, "tail", -1, "start with this many of each container's last lines")
	output.addFlag(command)
	return command
}

func (a *app) logs(ctx context.Context, name string, logs *follow.Logs, streaming bool) error {
	found, run, err := a.findPart(ctx, name)
	if err != nil {
		return err
	}
	search, err := a.searchOf(ctx, found)
	if logs.Emit == nil {
		logs.Emit = a.attemptPrinter(run != nil || search != nil)
	}
	if err != nil {
		return err
	} else if search != nil {
		return a.logsOfSearch(ctx, search, logs, streaming)
	}
	return a.logsOf(ctx, found, run, logs, streaming)
}

func (a *app) logsOf(ctx context.Context, found remains, run *selection, logs *follow.Logs, streaming bool) (err error) {
	if run != nil {
		return a.logsOfRun(ctx, run, logs, streaming)
	}
	var pods []*corev1.Pod
	summary := workload.Summary{Name: found.latest().Name, State: workload.Succeeded} // a deleted job will log no more
	if w := found.live; w != nil {
		if pods, err = w.Pods(ctx, a.target.Client); err != nil {
			return err
		}
		summary = w.Summarize(pods, time.Now())
	}
	logs.Target, logs.Warn = a.target, a.warnOnce
	if logs.Stored, err = follow.ListStored(ctx, a.target.Files(), found.latest()); err != nil && !errors.Is(err, target.ErrNotInstalled) {
		if len(pods) == 0 && !streaming {
			return err
		}
		a.warnOnce(fmt.Errorf("the logs of pods that are gone cannot be read: %w", err))
	}
	if err := checkReplica(summary, logs); err != nil {
		if !streaming || summary.State.Final() {
			return err
		}
		a.warnOnce(err) // it may be yet to come
	}
	past, pastErr := logs.PrintPast(ctx, pods)
	if streaming && !summary.State.Final() {
		if _, err := a.follow(ctx, *found.live, logs); ctx.Err() == nil {
			return errors.Join(pastErr, err)
		}
		return nil
	}
	present, err := logs.Print(ctx, pods)
	switch {
	case past+present > 0:
	case logs.Attempt != nil:
		a.sayf("%s has no logs of attempt %d.", summary.Name, *logs.Attempt)
	case summary.State.Final() || summary.State == workload.Suspended:
		a.sayf("%s has no logs: its pods never started, or went before their logs could be stored.", summary.Name)
	default:
		a.sayf("%s has no logs yet. Wait for them with: %s -f", found.live, a.suggest("logs", *found.live))
	}
	return errors.Join(pastErr, err)
}

func checkReplica(summary workload.Summary, logs *follow.Logs) error {
	var names, pods []string
	for _, replica := range summary.Replicas {
		names, pods = append(names, replica.Name), append(pods, replica.Pod)
	}
	for _, log := range logs.Stored.Logs {
		names, pods = append(names, log.Replica), append(pods, summary.Name+"-"+log.Replica)
	}
	if logs.Replica == "" || len(names) == 0 || slices.Contains(slices.Concat(names, pods), logs.Replica) {
		return nil
	}
	slices.SortFunc(names, naming.CompareReplicas)
	return fmt.Errorf("%s has no replica %q; it has %s", summary.Name, logs.Replica, strings.Join(slices.Compact(names), ", "))
}

// attemptPrinter prints lines, and says where each later attempt begins. A run's steps each count their own.
func (a *app) attemptPrinter(byStep bool) func(follow.Line) {
	var mu sync.Mutex
	latest := map[string]int{}
	return func(line follow.Line) {
		mu.Lock()
		defer mu.Unlock()
		whose := ""
		if step, _, _ := strings.Cut(line.Replica, "/"); byStep {
			whose = " of " + step
		}
		if line.Attempt > latest[whose] {
			latest[whose] = line.Attempt
			a.sayf("Attempt %d%s:", line.Attempt, whose)
		}
		a.printLine("", line)
	}
}

// printLineAsJSON prints one object to a line, so that the output can stream.
func (a *app) printLineAsJSON(line follow.Line) {
	_ = json.NewEncoder(a).Encode(struct {
		Replica   string `json:"replica"`
		Container string `json:"container,omitempty"`
		Text      string `json:"text"`
		Attempt   int    `json:"attempt"`
	}{line.Replica, line.Container, string(line.Text), line.Attempt})
}
