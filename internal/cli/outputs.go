package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"

	"github.com/spf13/cobra"

	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/agent/cmdline"
	"github.com/trainyard-ml/trainyard/internal/job"
	"github.com/trainyard-ml/trainyard/internal/naming"
	"github.com/trainyard-ml/trainyard/internal/outputs"
	"github.com/trainyard-ml/trainyard/internal/script"
	"github.com/trainyard-ml/trainyard/internal/store"
	"github.com/trainyard-ml/trainyard/internal/workload"
)

func (a *app) outputsCommand() *cobra.Command {
	var output format
	var force, checkpoint bool
	command := &cobra.Command{
		Use:   "outputs NAME[/STEP] [DIR]",
		Short: "List or download what a script or a pipeline wrote",
		Long: "Download into DIR, or else list, the files that a script wrote to " + cmdline.OutputVariable + " or in its working folder.\n\n" +
			"Where replicas wrote different files to one path, the first replica's has it and the others are under replicas/.\n" +
			"A pipeline's run has a folder for each step, with its artifacts and a file for each of its values.",
		Args: arguments(1, 2, "the name of one job, and perhaps a folder"),
		ValidArgsFunction: func(command *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
			if len(args) > 0 {
				return nil, cobra.ShellCompDirectiveFilterDirs
			}
			return a.completeJobs(command, args, prefix)
		},
		RunE: func(command *cobra.Command, args []string) error {
			return a.outputs(command.Context(), args[0], args[1:], force, checkpoint, output)
		},
	}
	command.Flags().BoolVar(&force, "force", false, "overwrite files in DIR that have other content")
	command.Flags().BoolVar(&checkpoint, "checkpoint", false, "take the checkpoint folder instead, as a restart would get it")
	output.addFlag(command)
	return command
}

func (a *app) outputs(ctx context.Context, name string, dir []string, force, checkpoint bool, output format) error {
	found, run, err := a.findBest(ctx, name)
	if err != nil {
		return err
	}
	tree, err := a.readTree(ctx, found, run, checkpoint)
	if err != nil {
		return err
	}
	running := a.mayGrow(ctx, found, run)
	switch {
	case len(tree.Files) == 0 && checkpoint:
		a.sayf("%s has no checkpoint. That is what a job writes to %s.", name, trainyard.CheckpointVariable)
	case len(tree.Files) == 0 && running:
		a.sayf("%s has saved no outputs yet.", name)
	case len(tree.Files) == 0 && run != nil:
		a.sayf("%s has no outputs. Those are the values and artifacts of the steps that have succeeded.", name)
	case len(tree.Files) == 0:
		a.sayf("%s has no outputs. Those are what a script from run writes to %s or in its working folder.", name, cmdline.OutputVariable)
	case running:
		a.sayf("%s is still running, so these may not be its last outputs.", name)
	}
	if len(dir) > 0 && len(tree.Files) == 0 {
		return errReported
	} else if len(dir) > 0 {
		keepOutOfProject(found, dir[0])
		spareMemory()
		if err := tree.Download(ctx, dir[0], force); errors.Is(err, outputs.ErrWouldOverwrite) {
			return fmt.Errorf("%w; name another folder, or add --force. Nothing was written", err)
		} else if err != nil {
			return err
		}
		a.sayf("Saved %s in %s.", describeTree(tree), dir[0])
	}
	if output.json {
		return a.printJSON(tree)
	}
	if len(dir) > 0 || len(tree.Files) == 0 {
		return nil
	}
	rows := [][]string{{"PATH", "SIZE", "REPLICA"}}
	for _, file := range tree.Files {
		rows = append(rows, []string{file.Path, humanBytes(file.Size), file.Replica})
	}
	return a.printTable(rows)
}

func (a *app) readTree(ctx context.Context, found remains, run *selection, checkpoint bool) (*outputs.Tree, error) {
	switch {
	case checkpoint && run != nil:
		return nil, usagef("--checkpoint is for a job; a step that is one has its name in: trainyard get %s", run.reference(run.step()))
	case checkpoint:
		return a.readCheckpoint(ctx, found.latest())
	case run != nil:
		return outputs.ReadSteps(ctx, outputs.Stored{Files: a.target.Files(), Job: found.latest()}, run.within(), run.name)
	}
	return a.readOutputs(ctx, found.latest())
}

// spareMemory is for a long transfer. The program's own pages take most of its
// 100 MB, so the heap must not double between collections.
func spareMemory() { debug.SetGCPercent(10) }

func (a *app) mayGrow(ctx context.Context, found remains, run *selection) bool {
	return found.live != nil && a.maySave(ctx, *found.live) && (run == nil || !run.step().State.Final())
}

// maySave reports whether a job may yet save more. Its pods do so as they stop, after the job itself has.
func (a *app) maySave(ctx context.Context, w workload.Workload) bool {
	pods, _ := w.Pods(ctx, a.target.Client)
	state := w.State()
	return !state.Final() && state != workload.Suspended || len(slices.DeleteFunc(pods, job.Ended)) > 0
}

// keepOutOfProject has a new folder in the job's own project ignore itself, or the next run would ship it.
func keepOutOfProject(found remains, dir string) {
	var source script.Source
	if found.live != nil && found.live.IsRun() {
		source.Root, _ = os.Getwd() // there the download would count as a change, and empty the cache
	} else if found.live != nil && found.live.Origin() != nil {
		source.Root = found.live.Origin().Project
	}
	if source.Root == "" {
		return
	}
	if _, err := os.Lstat(dir); errors.Is(err, fs.ErrNotExist) && os.MkdirAll(dir, 0o777) == nil && len(source.Within([]string{dir})) > 0 {
		_ = os.WriteFile(filepath.Join(dir, ".gitignore"), []byte("*\n"), 0o666) // the download reports a folder that cannot be written
	}
}

func (a *app) readOutputs(ctx context.Context, owner store.Job) (*outputs.Tree, error) {
	var source outputs.Source = outputs.Stored{Files: a.target.Files(), Job: owner}
	if a.target.IsLocal() {
		source = outputs.Folder(a.target.Home.WorkOf(owner))
	}
	tree, err := outputs.Read(ctx, source)
	if err != nil {
		return nil, err
	}
	for _, warning := range tree.Warnings {
		a.say("warning: " + warning)
	}
	return tree, nil
}

func describeTree(tree *outputs.Tree) string {
	return fmt.Sprintf("%s (%s)", listSome(tree.TopLevel()), humanBytes(tree.Size()))
}

// describeOutputs ends run by saying where a script's outputs are.
func (a *app) describeOutputs(ctx context.Context, w workload.Workload) {
	tree, err := a.readOutputs(ctx, w.Record().Job)
	switch {
	case err != nil && len(naming.Archives(w)) > 0:
		a.sayf("warning: the outputs cannot be listed now: %v. Later: %s", a.target.Explain(err), a.suggest("outputs", w, w.GetName()))
	case err != nil || len(tree.Files) == 0:
	case a.target.IsLocal():
		a.sayf("Outputs: %s\n  In:      %s\n  Copy:    %s", describeTree(tree), filepath.Join(a.target.Home.WorkOf(w.Record().Job), tree.Within()), a.suggest("outputs", w, w.GetName()))
	default:
		a.sayf("Outputs: %s, in the cluster's file store\n  Download: %s", describeTree(tree), a.suggest("outputs", w, w.GetName()))
	}
}
