package cli

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/trainyard-ml/trainyard/internal/ipynb"
	"github.com/trainyard-ml/trainyard/internal/manifest"
	"github.com/trainyard-ml/trainyard/internal/pipeline"
	"github.com/trainyard-ml/trainyard/internal/pipeline/source"
	"github.com/trainyard-ml/trainyard/internal/project"
	"github.com/trainyard-ml/trainyard/internal/script"
	"github.com/trainyard-ml/trainyard/internal/step"
)

func (a *app) componentCommand() *cobra.Command {
	var o runOptions
	var ports []step.Port
	command := &cobra.Command{
		Use:   "component (SCRIPT [-- ARGS] | MANIFEST | -- COMMAND)",
		Short: "Print a pipeline's component that runs a training job",
		Long: "Print a component.yaml that kfp 1.8 and 2 both load. In a run it becomes a distributed job.\n\n" +
			"Write {{NAME}} in the script's arguments, or in a string of the manifest, for a parameter's value or a file's path.\n" +
			"A script gets --NAME=VALUE for each that its arguments do not mention. Its code goes into the component.",
		Example: "  trainyard component train.py --workers 2 -p epochs=3 --input data --output model > train.yaml\n" +
			"  trainyard component job.yaml -p lr:Float --output model --result accuracy:Float > train.yaml",
		ValidArgsFunction: completeRunnable,
		Args:              o.readArguments,
	}
	flags, scriptFlags := command.Flags(), o.script.flags()
	flags.SortFlags = false
	flags.StringVar(&o.name, "name", "", "the component's name (default: the file's)")
	declare := func(role step.Role) func(string) error {
		return appendTo(&ports, func(text string) (step.Port, error) { return step.ParsePort(role, text) })
	}
	flags.FuncP("param", "p", "take a value, as `NAME[:TYPE][=DEFAULT]`; the type is String, Integer, Float or Boolean, or else the default's (repeatable)", declare(step.Parameter))
	flags.Func("input", "take an artifact of this `NAME`, which every replica finds at a path (repeatable)", declare(step.Input))
	flags.Func("output", "give an artifact of this `NAME`: the file or folder that the replicas write at a path (repeatable)", declare(step.Output))
	flags.Func("result", "give a value, as `NAME[:TYPE]`, which the first replica writes to a file (repeatable)", declare(step.Result))
	flags.AddFlagSet(scriptFlags)
	_ = flags.MarkHidden("python") // it exists
	command.SetFlagErrorFunc(a.explainScriptsFlag)
	command.RunE = func(command *cobra.Command, _ []string) error {
		if flag := changed(scriptFlags); flag != "" && o.isManifest() {
			return usagef("--%s is for a .py script, or a command after --; a manifest says that itself", flag)
		} else if ipynb.Is(o.path) {
			return usagef("a notebook cannot be a component; make a script of it with: jupyter nbconvert --to script %s", shellQuote(o.path))
		} else if o.script.python != "" {
			return usagef("--python names an interpreter of this machine; a step uses its run's, or that of --image")
		}
		return a.component(command.Context(), &o, ports)
	}
	return command
}

func (a *app) component(ctx context.Context, o *runOptions, ports []step.Port) (err error) {
	var recipe step.Recipe
	if o.isManifest() {
		recipe.Manifest, err = a.readTemplate(o.path)
	} else {
		recipe.Script, err = a.scriptRecipe(ctx, o)
	}
	if err != nil {
		return err
	}
	title := cmp.Or(o.path, strings.Join(o.command[:min(len(o.command), 1)], ""))
	name := cmp.Or(o.name, strings.TrimSuffix(filepath.Base(title), filepath.Ext(title)))
	component, warnings, err := step.NewComponent(name, recipe, ports)
	if err != nil {
		return usageError{err}
	}
	for _, warning := range warnings {
		a.say("warning: " + warning)
	}
	text, err := yaml.Marshal(component)
	if err == nil {
		err = a.rehearseComponent(title, string(text))
	}
	if err == nil {
		_, err = a.Write(text)
	}
	return err
}

// readTemplate reads a job that may have placeholders where its schema allows no text.
func (a *app) readTemplate(path string) (map[string]any, error) {
	file := a.readManifest(path, nil)
	documents, err := source.Documents(file.Text())
	switch {
	case file.Pipeline != nil || err == nil && len(documents) > 1:
		return nil, fmt.Errorf("%s must hold one job and nothing else; apply other objects with kubectl", file.Name)
	case err != nil || len(documents) == 0:
		a.say(describeFindings(file.Findings()) + `A value that starts with {{NAME}} needs quotes.`)
		return nil, errReported
	case !file.Refused():
		return file.Objects[0].Object, nil // without what a server added
	}
	return documents[0], nil
}

// rehearseComponent checks the job that a component would make.
func (a *app) rehearseComponent(title, text string) error {
	p, problems := source.Parse(text)
	if p == nil {
		return problems.Err()
	}
	work, err := pipeline.Sample(p.Root.Graph.Tasks[0].Component, false)
	if err != nil {
		return err
	}
	training, err := step.ReadTraining(work, func(j *script.Job) (script.Site, error) {
		j.Image = cmp.Or(j.Image, "any")
		return script.Machine{Executable: "/trainyard", Work: "/work"}, nil
	})
	if err != nil {
		return err
	}
	training.Manifest.SetName("step")
	file, err := readObject(title, training.Manifest)
	if err != nil {
		return err
	}
	if text := describeFindings(withoutPlaces(file.Findings())); text != "" {
		a.say(strings.TrimSuffix(text, "\n"))
	}
	if file.Refused() {
		return errReported
	}
	return needsCommands(file)
}

func needsCommands(file *manifest.File) error {
	groups, err := file.Objects[0].Templates()
	for _, group := range groups {
		if main := group.Spec.Containers[0]; len(main.Command) == 0 && len(group.Spec.Containers) == 1 && file.Objects[0].GetKind() != "MPIJob" {
			return fmt.Errorf("%s: container %s needs a command, because the agent starts it and cannot read the image's ENTRYPOINT; write that out as command", file.Name, main.Name)
		}
	}
	return err
}

func (a *app) scriptRecipe(ctx context.Context, o *runOptions) (*step.Script, error) {
	s, err := a.readScript(ctx, o, definitionsIn)
	if err != nil {
		return nil, err
	}
	recipe, err := step.NewScript(s.job, s.source != nil && !o.script.noInstall, int64(o.script.maxOutputs))
	if err != nil || s.source == nil {
		return recipe, err
	}
	code := s.archives[0]
	defer func() { _ = code.Close() }()
	var packed bytes.Buffer
	writer, _ := gzip.NewWriterLevel(&packed, gzip.BestCompression) // the level is valid
	_, err = io.Copy(writer, io.NewSectionReader(code, 0, code.Size))
	if err = errors.Join(err, writer.Close()); err == nil && packed.Len() > step.MaxCode {
		err = fmt.Errorf("the project %s compresses to %s, and a component holds at most %s.\nList what the job does not need in .trainyardignore, or put the code in an image and use --no-code",
			s.source.Root, humanBytes(int64(packed.Len())), humanBytes(step.MaxCode))
	}
	s.describeLeft()
	recipe.Code = packed.Bytes()
	return recipe, err
}

// definitionsIn finds a project's pipelines and components. With them in its code, a component would hold its own last version.
func definitionsIn(root string) (paths []string) {
	listing, err := project.Scan(root, project.Options{Skip: ownFolders()})
	if err != nil {
		return nil // the snapshot reports it
	}
	for _, name := range listing.Paths() {
		path := filepath.Join(root, name)
		if info, err := os.Stat(path); err == nil && info.Size() <= source.MaxSize && slices.Contains(source.Extensions, filepath.Ext(name)) {
			if data, _ := os.ReadFile(path); source.Defines(name, data) {
				paths = append(paths, path)
			}
		}
	}
	return paths
}
