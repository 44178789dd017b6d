package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/ipynb"
	"github.com/trainyard-ml/trainyard/internal/local/home"
	"github.com/trainyard-ml/trainyard/internal/local/launch"
	"github.com/trainyard-ml/trainyard/internal/project"
	"github.com/trainyard-ml/trainyard/internal/python"
	"github.com/trainyard-ml/trainyard/internal/script"
	"github.com/trainyard-ml/trainyard/internal/store"
)

// scriptOrder is the order for a script or a command, in the making.
type scriptOrder struct {
	*app
	order
	options *runOptions
	job     *script.Job
	// source and listing are nil for --no-code.
	source  *script.Source
	listing *project.Listing
	skip    func(root string) []string
}

// readScript checks the flags, and snapshots the project without the files that skip, if set, finds in it.
func (a *app) readScript(ctx context.Context, o *runOptions, skip func(root string) []string) (*scriptOrder, error) {
	if err := o.script.check(o); err != nil {
		return nil, usageError{err}
	}
	s := &scriptOrder{app: a, order: order{generated: true}, options: o, job: &o.script.job, skip: skip}
	s.job.IsCommand, s.job.Agent.Command = o.path == "", o.command
	if err := s.readProject(ctx); err != nil {
		return nil, err
	}
	if s.job.MinWorkers > 0 && !o.script.retries.Changed {
		s.job.Retries = elasticRetries
	}
	if err := s.job.CheckWorkers(); err != nil {
		return nil, usageError{err}
	}
	return s, nil
}

// orderScript snapshots a project and makes the job that runs it.
func (a *app) orderScript(ctx context.Context, o *runOptions, runtime launch.Runtime) (*order, error) {
	s, err := a.readScript(ctx, o, nil)
	if err != nil {
		return nil, err
	}
	title := cmp.Or(o.path, s.job.Agent.Command[0])
	s.job.Name = cmp.Or(o.name, script.NewName(cmp.Or(o.path, s.job.Agent.Script, title)))

	if err := s.findModels(ctx); err != nil {
		return nil, err
	}
	ofCode := s.origin
	s.origin = func() trainyard.Origin {
		origin := ofCode()
		for _, data := range s.job.Data {
			origin.Inputs = append(origin.Inputs, data.Source())
		}
		return origin
	}
	var site script.Site
	if a.isLocal() {
		site, err = s.onMachine(ctx, runtime)
	} else {
		site, err = s.onCluster(ctx)
	}
	if err != nil {
		return nil, err
	}
	object, err := s.job.Manifest(site)
	if err != nil {
		return nil, err
	}
	object.SetNamespace(a.namespace)
	s.file, err = readObject(title, object)
	return &s.order, err
}

func (s *scriptOrder) readProject(ctx context.Context) (err error) {
	flags := &s.options.script
	if flags.noCode {
		s.origin = func() trainyard.Origin { return trainyard.Origin{Command: s.commandLine()} }
		s.job.Framework = cmp.Or(s.job.Framework, python.None)
		return nil
	}
	if s.source, err = script.Locate(s.options.path, s.options.command, flags.project); err != nil {
		return err
	}
	revision := s.originIn(ctx, s.source.Root)
	if err := s.source.Inspect(!flags.noInstall); err != nil {
		return err
	}
	if ipynb.Is(s.source.Script) {
		if err := s.passParameters(); err != nil {
			return err
		}
	}
	for _, warning := range s.source.Needs.Dependencies.Warnings {
		s.say("warning: " + warning)
	}
	if s.job.Framework == "" {
		if s.job.Framework, err = s.source.Framework(s.job.Workers); err != nil {
			return err
		}
		if s.job.Framework == python.None && s.job.Workers > 1 && s.job.MinWorkers == 0 {
			s.say("No framework was found, so the workers get PyTorch's variables. For another framework's, add --framework.")
		}
		if place := s.source.Needs.Imports.PlaceOfMPI(); place != "" && s.job.Framework != python.MPI && s.job.Workers > 1 {
			s.sayf("warning: %s imports MPI, in which each worker of this %s job is alone; if the workers are to meet through MPI, add --framework mpi", place, s.job.Framework)
		}
	}
	s.source.Needs.Imports.Assume(s.job.Framework)
	s.job.NeedsMPI4Py = s.source.Needs.Imports.NeedsMPI4Py()
	s.job.NamesParameterServer = s.source.Needs.Imports.NamesParameterServer()
	var mounts []string
	for _, data := range s.job.Data {
		mounts = append(mounts, data.Mount)
	}
	for _, warning := range s.source.Strays(s.options.command, mounts, !s.isLocal()) {
		s.say("warning: " + warning)
	}
	omitted := s.omitted()
	var code *project.Archive
	if code, s.listing, err = s.source.Snapshot(int64(flags.maxSize), append(ownFolders(), omitted...)...); err != nil {
		return adviseOnSize(err, "List what the job does not need in .trainyardignore, pass data with --data, or raise --max-size.")
	}
	s.archives = append(s.archives, code)
	spec := &s.job.Agent
	spec.Code, spec.Script, spec.Start, spec.Command = string(code.Digest), s.source.Script, s.source.Start, s.source.Command
	s.origin = func() trainyard.Origin {
		origin := revision()
		origin.Project, origin.Script, origin.Code, origin.Omitted = s.source.Root, spec.Script, spec.Code, omitted
		origin.MaxSize = int64(flags.maxSize)
		return origin
	}
	s.sayOnce(fmt.Sprintf("Project %s: %d files, %s; framework %s.", s.source.Root, s.listing.Files, humanBytes(s.listing.Size), s.job.Framework))
	return nil
}

// omitted lists what is no code though it lies in the project: the folders that
// --data brings, and the file that our output is being redirected to.
func (s *scriptOrder) omitted() (paths []string) {
	for _, data := range s.job.Data {
		paths = append(paths, data.Folder)
	}
	if stdout, isFile := s.stdout.(*os.File); isFile {
		if info, err := stdout.Stat(); err == nil && info.Mode().IsRegular() {
			entries, _ := os.ReadDir(".")
			for _, entry := range entries {
				if other, err := entry.Info(); err == nil && os.SameFile(info, other) {
					paths = append(paths, entry.Name())
				}
			}
		}
	}
	if s.skip != nil {
		paths = append(paths, slices.DeleteFunc(s.skip(s.source.Root), func(path string) bool { return path == filepath.Join(s.source.Root, s.source.Script) })...)
	}
	return s.source.Within(paths)
}

// ownFolders are never part of a project, though they may lie in one.
func ownFolders() []string {
	if h, err := home.Locate(); err == nil {
		return []string{string(h)}
	}
	return nil
}

func adviseOnSize(err error, advice string) error {
	if _, tooLarge := errors.AsType[*project.TooLargeError](err); tooLarge {
		return fmt.Errorf("%s\n%s", strings.TrimRight(err.Error(), "\n"), advice)
	}
	return err
}

// repack snapshots the project that a printed manifest was made from.
func repack(origin trainyard.Origin) (*project.Archive, error) {
	source := &script.Source{Root: origin.Project, Script: origin.Script}
	if !filepath.IsAbs(source.Root) {
		return nil, errors.New("it names no project")
	}
	if err := source.Inspect(true); err != nil {
		return nil, err
	}
	// Earlier releases recorded no limit, and may have packed under any.
	limit := min(max(cmp.Or(origin.MaxSize, store.MaxBlobSize), project.DefaultLimit), store.MaxBlobSize)
	archive, _, err := source.Snapshot(limit, append(ownFolders(), origin.Omitted...)...)
	return archive, err
}

// findModels ties each --model to a version, so that a retry or a repeat gets the same files.
func (s *scriptOrder) findModels(ctx context.Context) (err error) {
	for i := range s.job.Data {
		data := &s.job.Data[i]
		if data.Model.Name == "" {
			continue
		} else if err := s.connect(ctx); err != nil {
			return err
		}
		model, err := s.findModel(ctx, data.Model.String())
		if err != nil {
			return err
		}
		if data.Model, data.ModelDigest = model.ModelRef, model.Digest; s.target.IsLocal() {
			data.ModelFolder = s.target.Home.Store().ModelFolder(model.ModelRef)
		}
	}
	return nil
}
