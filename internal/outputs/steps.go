package outputs

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/trainyard-ml/trainyard/internal/handover"
	"github.com/trainyard-ml/trainyard/internal/metrics"
	"github.com/trainyard-ml/trainyard/internal/pipeline"
	"github.com/trainyard-ml/trainyard/internal/store"
)

// ofSteps opens a step's files, and the values that are shown as files.
type ofSteps struct {
	Stored
	texts map[store.Digest]string
	sets  map[string][]store.File
}

func (s ofSteps) Open(ctx context.Context, holder string, file store.File) (io.ReadCloser, error) {
	if text, found := s.texts[file.Digest]; found {
		return io.NopCloser(strings.NewReader(text)), nil
	}
	return s.Stored.Open(ctx, holder, file)
}

// ReadSteps makes a tree of what some of a run's steps gave: a folder for each, unless it is the one that
// is named, with its artifacts, a file for each value, and NAME.metadata.json for what is said of an artifact.
func ReadSteps(ctx context.Context, run Stored, steps []pipeline.Step, named string) (*Tree, error) {
	source := ofSteps{Stored: run, texts: map[store.Digest]string{}, sets: map[string][]store.File{}}
	tree := &Tree{Files: []Entry{}, Warnings: []string{}, source: source, taken: map[string]*Entry{}}
	for _, step := range steps {
		if step.IsGroup() {
			continue
		}
		folder := pipeline.ID(step.Name)
		if step.Name == named {
			folder = ""
		}
		addText := func(name, text string) {
			blob, _ := store.Hash(strings.NewReader(text)) // memory can be read
			source.texts[blob.Digest] = text
			tree.put(path.Join(folder, name), pipeline.ID(step.Name), store.File{Blob: blob, ModifiedAt: step.FinishedAt})
		}
		for _, name := range slices.Sorted(maps.Keys(step.Outputs.Artifacts)) {
			for _, artifact := range step.Outputs.Artifacts[name] {
				if err := source.addFiles(ctx, tree, folder, artifact.Stored); err != nil {
					return nil, err
				}
				if len(artifact.Metadata) > 0 {
					addText(handover.Slug(name)+".metadata.json", pipeline.JSON(artifact.Metadata)+"\n")
				}
			}
		}
		for _, name := range slices.Sorted(maps.Keys(step.Outputs.Parameters)) {
			addText(handover.Slug(name), pipeline.Text(step.Outputs.Parameters[name]))
		}
	}
	slices.SortFunc(tree.Files, func(a, b Entry) int { return cmp.Compare(a.Path, b.Path) })
	return tree, nil
}

// ErrNoOutput says that a step has no file or value of a name.
var ErrNoOutput = errors.New("no such output")

// ReadOutput makes a tree of one of a step's artifacts, without what is said of it, or else of one of its values.
func ReadOutput(ctx context.Context, run Stored, step pipeline.Step, name string) (*Tree, error) {
	var only pipeline.Values
	for _, artifact := range step.Outputs.Artifacts[name] {
		if artifact.Stored != nil {
			only.Set(pipeline.File(name), append(only.Artifacts[name], pipeline.Artifact{Stored: artifact.Stored}))
		}
	}
	if only.Artifacts == nil {
		only.Set(pipeline.Parameter(name), step.Outputs.Parameters[name])
	}
	if only.Artifacts == nil && only.Parameters == nil || step.IsGroup() {
		return nil, ErrNoOutput
	}
	step.Outputs = only
	return ReadSteps(ctx, run, []pipeline.Step{step}, step.Name)
}

func (s ofSteps) addFiles(ctx context.Context, tree *Tree, folder string, stored *handover.Stored) error {
	for _, holder := range cmp.Or(stored, &handover.Stored{}).Holders {
		if _, known := s.sets[holder]; !known {
			sets, err := s.Files.Outputs(ctx, s.Job, holder)
			if err != nil {
				return err
			}
			s.sets[holder] = append(sets, store.Outputs{})[0].Files
		}
		for _, file := range s.sets[holder] {
			if stored.Has(file.Path) && path.Base(file.Path) != handover.EmptyMarker {
				tree.put(path.Join(folder, file.Path), holder, file)
			}
		}
	}
	return nil
}

// HasKFPMetrics reports whether a step has stored the file that ReadKFPMetrics reads.
func HasKFPMetrics(step pipeline.Step) bool {
	return slices.ContainsFunc(step.Outputs.Artifacts[metrics.KFPArtifact], func(a pipeline.Artifact) bool { return a.Stored != nil })
}

// ReadKFPMetrics reads the metrics file of a step of kfp 1.8.
func ReadKFPMetrics(ctx context.Context, run Stored, step pipeline.Step) ([]metrics.KFPMetric, error) {
	tree, err := ReadOutput(ctx, run, step, metrics.KFPArtifact)
	if err != nil {
		return nil, err
	}
	data, err := tree.ReadOnlyFile(ctx, metrics.MaxKFPFile)
	if err != nil {
		return nil, err
	}
	return metrics.ReadKFP(data)
}
