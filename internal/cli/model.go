package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/trainyard-ml/trainyard/internal/lineage"
	"github.com/trainyard-ml/trainyard/internal/outputs"
	"github.com/trainyard-ml/trainyard/internal/spelling"
	"github.com/trainyard-ml/trainyard/internal/store"
)

func (a *app) modelCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "model",
		Aliases: []string{"models"},
		Short:   "Save what a job wrote as a version of a model, and get it back",
		Long: "A saved model is a numbered version that never changes, with its checksums, its metrics and where it came from. It outlives its job.\n" +
			"A script takes one with run --model NAME:FOLDER, and a pipeline with dsl.importer(\"model://NAME\").",
		Example: "  trainyard model save train-w7hcm digits\n  trainyard model get digits:1 pretrained/",
		Args:    arguments(0, 0, "one of save, ls, show, get and rm"),
		RunE:    func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	var output format
	var force bool
	with := func(use, short string, args cobra.PositionalArgs, run func(context.Context, []string) error) *cobra.Command {
		inner := &cobra.Command{Use: use, Short: short, Args: args, RunE: func(inner *cobra.Command, args []string) error {
			if err := a.connect(inner.Context()); err != nil {
				return err
			}
			return run(inner.Context(), args)
		}}
		if !strings.HasPrefix(use, "rm") {
			output.addFlag(inner)
		}
		command.AddCommand(inner)
		return inner
	}
	var checkpoint bool
	save := with("save RUN[/STEP] NAME [PATH...]", "Save the outputs of a job, a pipeline's run or a search's best trial, or some of them",
		arguments(2, -1, "a job, and a name for the model"), func(ctx context.Context, args []string) error {
			return a.saveModel(ctx, args[0], args[1], args[2:], checkpoint, output)
		})
	save.Flags().BoolVar(&checkpoint, "checkpoint", false, "take the checkpoint folder instead, as a restart would get it")
	save.ValidArgsFunction = a.completeJobs
	with("ls [NAME]", "List the versions of models", arguments(0, 1, "at most the name of one model"), func(ctx context.Context, args []string) error {
		return a.listModels(ctx, strings.Join(args, ""), output)
	}).Aliases = []string{"list"}
	with("show NAME[:VERSION]", "Show a version's files, metrics and lineage", arguments(1, 1, "the name of one model"), func(ctx context.Context, args []string) error {
		return a.showModel(ctx, args[0], output)
	})
	with("get NAME[:VERSION] [DIR]", "Download a version, the latest by default, into DIR or a folder of its name", arguments(1, 2, "the name of one model, and perhaps a folder"),
		func(ctx context.Context, args []string) error {
			return a.getModel(ctx, args[0], args[1:], force, output)
		}).Flags().BoolVar(&force, "force", false, "overwrite files in DIR that have other content")
	with("rm NAME[:VERSION]...", "Delete versions", arguments(1, -1, "the name of a model"), func(ctx context.Context, args []string) error {
		return a.removeModels(ctx, args, force)
	}).Flags().BoolVar(&force, "all", false, "delete every version of a NAME that has several")
	return command
}

func (a *app) modelRef(text string) (store.ModelRef, error) {
	ref, err := store.ParseModelRef(a.ownNamespace(), text)
	if err != nil {
		return ref, usageError{err}
	}
	return ref, nil
}

func (a *app) findModel(ctx context.Context, text string) (store.Model, error) {
	ref, err := a.modelRef(text)
	if err != nil {
		return store.Model{}, err
	}
	model, err := a.target.Files().Model(ctx, ref)
	if errors.Is(err, store.ErrNotFound) {
		err = a.explainAbsentModel(ctx, ref, err)
	}
	return model, err
}

func (a *app) explainAbsentModel(ctx context.Context, ref store.ModelRef, usual error) error {
	all, _ := a.target.Files().Models(ctx, ref.Namespace, "") // it only adds a hint
	var names []string
	for _, model := range all {
		names = append(names, model.Name)
	}
	if hint := spelling.Hint(ref.Name, names); hint != "" && !slices.Contains(names, ref.Name) {
		return fmt.Errorf("there is no model %s in namespace %s%s", ref.Name, ref.Namespace, hint)
	}
	return usual
}

// versionsOf needs no version's record, so that a damaged one can be removed.
func (a *app) versionsOf(ctx context.Context, text string) (ref store.ModelRef, versions []store.Model, err error) {
	if ref, err = a.modelRef(text); err != nil {
		return ref, nil, err
	}
	versions, err = a.target.Files().Models(ctx, ref.Namespace, ref.Name)
	if versions = slices.DeleteFunc(versions, func(model store.Model) bool { return ref.Version != 0 && model.Version != ref.Version }); err == nil && len(versions) == 0 {
		_, err = a.findModel(ctx, text)
		err = cmp.Or(err, fmt.Errorf("%s has only just been saved; try again", ref))
	}
	return ref, versions, err
}

func (a *app) listModels(ctx context.Context, name string, output format) error {
	var models []store.Model
	var err error
	if name == "" {
		models, err = a.target.Files().Models(ctx, a.ownNamespace(), "")
	} else {
		_, models, err = a.versionsOf(ctx, name)
	}
	if err != nil {
		return err
	}
	all, rows := []lineage.Details{}, [][]string{{"NAME", "VERSION", "SIZE", "AGE", "FROM", "METRICS"}}
	for _, model := range models {
		details := lineage.Of(model)
		if all = append(all, details); model.Damaged {
			rows = append(rows, []string{model.Name, strconv.Itoa(model.Version), "-", "-", "-", "its record is damaged"})
			continue
		}
		rows = append(rows, []string{model.Name, strconv.Itoa(model.Version), humanBytes(model.Size), duration.HumanDuration(time.Since(model.SavedAt)), details.Lineage.Run, details.Headline()})
	}
	if output.json {
		return a.printJSON(all)
	} else if len(all) == 0 {
		a.sayf("No models in namespace %s. Save one with: trainyard model save RUN NAME", a.ownNamespace())
		return nil
	}
	return a.printTable(rows)
}

func (a *app) showModel(ctx context.Context, name string, output format) error {
	model, err := a.findModel(ctx, name)
	if err != nil {
		return err
	}
	details := lineage.Of(model)
	if output.json {
		return a.printJSON(details)
	}
	from := details.Lineage
	rows := [][]string{
		{"Model:", model.String()}, {"Namespace:", model.Namespace}, {"Saved:", model.SavedAt.Local().Format(time.DateTime)}, {"Digest:", string(model.Digest)},
		{"From:", strings.TrimSpace(from.Kind + " " + from.Run)}, {"Search:", from.Experiment}, {"Arguments:", shellJoin(from.Arguments)}, {"Image:", from.Image},
	}
	rows = append(rows, describeOrigin(&from.Origin)...)
	for _, name := range slices.Sorted(maps.Keys(from.Parameters)) {
		rows = append(rows, []string{"Parameter:", name + " = " + from.Parameters[name]})
	}
	for _, name := range slices.Sorted(maps.Keys(details.Metrics)) {
		rows = append(rows, []string{"Metric:", name + " = " + string(details.Metrics[name])})
	}
	files := [][]string{{"PATH", "SIZE", "SHA-256"}}
	for _, file := range model.Files {
		files = append(files, []string{file.Path, humanBytes(file.Size), strings.TrimPrefix(string(file.Digest), "sha256:")})
	}
	err = a.printTable(slices.DeleteFunc(rows, func(row []string) bool { return row[1] == "" }))
	a.printf("\n")
	return errors.Join(err, a.printTable(files))
}

func (a *app) getModel(ctx context.Context, name string, dir []string, force bool, output format) error {
	model, err := a.findModel(ctx, name)
	if err != nil {
		return err
	}
	tree, folder := outputs.OfModel(a.target.Files(), model), append(dir, model.Name)[0]
	spareMemory()
	if err := tree.Download(ctx, folder, force); errors.Is(err, outputs.ErrWouldOverwrite) {
		return fmt.Errorf("%w; name another folder, or add --force. Nothing was written", err)
	} else if errors.Is(err, store.ErrChecksum) {
		return fmt.Errorf("%s is damaged in the store or on its way, and no damaged file was written; try again, or save it anew", model.ModelRef)
	} else if err != nil {
		return err
	}
	if a.sayf("Saved %s of %s in %s, and checked each file's SHA-256.", describeTree(tree), model.ModelRef, folder); output.json {
		return a.printJSON(lineage.Of(model))
	}
	return nil
}

// removeModels finds them all before it removes one.
func (a *app) removeModels(ctx context.Context, names []string, all bool) error {
	var refs []store.ModelRef
	for _, name := range names {
		ref, versions, err := a.versionsOf(ctx, name)
		if err != nil {
			return err
		}
		if latest := versions[len(versions)-1].ModelRef; strings.Contains(name, ":") || len(versions) == 1 && !all {
			ref = latest
		} else if !all {
			return fmt.Errorf("%s has %d versions; name one, as in %s, or add --all. Nothing was removed", name, len(versions), latest)
		}
		refs = append(refs, ref)
	}
	for _, ref := range refs {
		if err := a.target.Files().RemoveModel(ctx, ref); err != nil {
			return err
		}
		a.sayf("Removed %s.", ref)
	}
	return nil
}
