package cli

import (
	"context"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/trainyard-ml/trainyard/internal/image"
	"github.com/trainyard-ml/trainyard/internal/project"
	"github.com/trainyard-ml/trainyard/internal/python"
	"github.com/trainyard-ml/trainyard/internal/script"
)

func (a *app) buildCommand() *cobra.Command {
	var base, push, platform, root string
	var insecure bool
	maxSize := byteSize(project.DefaultLimit)
	command := &cobra.Command{
		Use:   "build SCRIPT --base IMAGE --push REF",
		Short: "Make an image of a script's project, without Docker",
		Long: "Add a script's project to a base image, under " + image.Workspace + ", and push the result with the credentials\n" +
			"of docker login or podman login. Nothing is installed, so the base must have the script's packages.",
		Example: "  trainyard build train.py --base " + python.DefaultImage(python.PyTorch, true) + " --push registry.example.com/team/train:v1",
		Args:    arguments(1, 1, "a script"),
		ValidArgsFunction: func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
			return []string{"py"}, cobra.ShellCompDirectiveFilterFileExt
		},
		RunE: func(command *cobra.Command, args []string) error {
			route, err := image.NewRoute(base, push, platform, insecure)
			if err != nil {
				return usageError{err}
			}
			content, err := a.imageContent(command.Context(), args[0], root, int64(maxSize))
			if err != nil {
				return err
			}
			defer func() { _ = content.Code.Close() }()
			pushed, err := image.Build(command.Context(), route, content)
			if err != nil {
				return err
			}
			a.printf("%s\n", pushed)
			a.sayf("Run it with: trainyard run --image %s --no-code -- %s %s", pushed, content.Command[0], shellQuote(content.Command[1]))
			return nil
		},
	}
	flags := command.Flags()
	flags.StringVar(&base, "base", "", "the `IMAGE` to add to, which has Python and the script's packages")
	flags.StringVar(&push, "push", "", "the `REFERENCE` to push to")
	flags.StringVar(&platform, "platform", "", "the `PLATFORM` to take from a base that has several (default linux/amd64)")
	flags.BoolVar(&insecure, "insecure-registry", false, "allow plain HTTP and untrusted certificates")
	flags.StringVar(&root, "project", "", "the `FOLDER` to ship (default: the script's project)")
	flags.Var(&maxSize, "max-size", "the most that the project's files may hold")
	_ = command.MarkFlagRequired("base")
	_ = command.MarkFlagRequired("push")
	_ = command.MarkFlagDirname("project")
	return command
}

// imageContent packs the project of a script, and says what the image will be without.
func (a *app) imageContent(ctx context.Context, path, root string, limit int64) (content image.Content, err error) {
	if extension := filepath.Ext(path); path == "" || extension != ".py" && extension != "" {
		return content, usagef("%q is not a Python script; name the .py file that the image is to run", path)
	}
	source, err := script.Locate(path, nil, root)
	if err == nil {
		err = source.Inspect(true)
	}
	if err != nil {
		return content, err
	}
	code, listing, err := source.Snapshot(limit, ownFolders()...)
	if err != nil {
		return content, adviseOnSize(err, "List what the image does not need in .trainyardignore, or raise --max-size.")
	}
	a.sayf("Project %s: %d files, %s.", source.Root, listing.Files, humanBytes(listing.Size))
	var left []string
	for _, item := range listing.Left {
		if item.Reason != project.Cache {
			left = append(left, item.Path)
		}
	}
	if len(left) > 0 {
		a.sayf("Staying behind: %s.", listSome(left))
	}
	declared := source.Needs.Dependencies
	if declared.Count() > 0 {
		a.sayf("warning: build installs nothing, so the base image must have the packages in %s", declared.Source)
	}
	content = image.Content{
		Code: code, Command: []string{"python3", source.Script},
		Env: func(env []string) []string { return declared.Expose(image.Workspace, env) },
	}
	if strings.HasPrefix(source.Script, "-") {
		content.Command[1] = "./" + source.Script
	}
	content.Commit, content.Dirty = project.Revision(ctx, source.Root)
	return content, nil
}
