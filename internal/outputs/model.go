package outputs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/trainyard-ml/trainyard/internal/pipeline"
	"github.com/trainyard-ml/trainyard/internal/spelling"
	"github.com/trainyard-ml/trainyard/internal/store"
)

// savedModel opens a model's files.
type savedModel struct {
	files store.Models
	ref   store.ModelRef
}

func (m savedModel) Open(ctx context.Context, _ string, file store.File) (io.ReadCloser, error) {
	return m.files.OpenModelFile(ctx, m.ref, file.Digest)
}

// OfModel makes a tree of a model's files.
func OfModel(files store.Models, model store.Model) *Tree {
	tree := &Tree{source: savedModel{files, model.ModelRef}}
	for _, file := range model.Files {
		tree.Files = append(tree.Files, Entry{Path: file.Path, Size: file.Size, file: file})
	}
	return tree
}

// Keep leaves the files at or below some paths, which may be patterns. One path's folder is taken off them.
func (t *Tree) Keep(paths []string) error {
	within := func(pattern, name string) bool {
		for ; name != "."; name = path.Dir(name) {
			if matched, _ := path.Match(pattern, name); matched || pattern == name {
				return true
			}
		}
		return pattern == "."
	}
	for i := range paths {
		paths[i] = path.Clean(paths[i])
		if !slices.ContainsFunc(t.Files, func(entry Entry) bool { return within(paths[i], entry.Path) }) {
			return fmt.Errorf("%q is not among them%s", paths[i], spelling.Hint(paths[i], t.TopLevel()))
		}
	}
	t.Files = slices.DeleteFunc(t.Files, func(entry Entry) bool {
		return len(paths) > 0 && !slices.ContainsFunc(paths, func(pattern string) bool { return within(pattern, entry.Path) })
	})
	for i := 0; len(paths) == 1 && i < len(t.Files); i++ {
		if name := &t.Files[i].Path; *name == paths[0] {
			*name = path.Base(*name)
		} else {
			*name = strings.TrimPrefix(*name, paths[0]+"/")
		}
	}
	return nil
}

// Save makes a model of the tree. On one machine its files are copied, as the job's folder may yet change.
func (t *Tree) Save(ctx context.Context, files store.Files, draft store.Draft) (store.Model, error) {
	for _, entry := range t.Files { // before minutes go into digests
		if entry.Size > store.MaxBlobSize {
			return store.Model{}, fmt.Errorf("%s is over the %d GiB that a model's file may have; split it, or name the other paths to save", entry.Path, store.MaxBlobSize>>30)
		}
	}
	for i := range t.Files {
		if err := t.digest(ctx, &t.Files[i]); err != nil {
			return store.Model{}, err
		}
		draft.Replicas = append(draft.Replicas, t.Files[i].Replica)
	}
	draft.Files = t.Listing()
	local, isLocal := files.(*store.Store)
	if !isLocal {
		return files.SaveModel(ctx, draft)
	}
	model, err := local.ReceiveModel(ctx, draft.Model, func(i int) (io.ReadCloser, error) { return t.source.Open(ctx, t.Files[i].Replica, t.Files[i].file) })
	if errors.Is(err, store.ErrChecksum) {
		err = errors.New("a file changed while it was being saved, so nothing was; try again when the job has ended")
	}
	return model, err
}

// KeepMade leaves out of ReadSteps the values that it shows as files, and what the steps have only imported.
func (t *Tree) KeepMade(steps []pipeline.Step) {
	imported := map[string]bool{}
	for _, step := range steps {
		imported[pipeline.ID(step.Name)] = step.Kind == pipeline.ImporterStep
	}
	t.Files = slices.DeleteFunc(t.Files, func(entry Entry) bool { return entry.file.Path == "" || imported[entry.Replica] })
}
