package controller

import (
	"context"
	"errors"
	"strings"

	"github.com/trainyard-ml/trainyard/internal/handover"
	"github.com/trainyard-ml/trainyard/internal/pipeline"
	"github.com/trainyard-ml/trainyard/internal/store"
)

// importAll ends an importer. A saved model becomes a folder of the run's own, so the run goes on if the model is removed.
func (p *pass) importAll(ctx context.Context, call *pipeline.Call, outputs pipeline.Values) (pipeline.Step, error) {
	for name, artifacts := range outputs.Artifacts {
		for i := range artifacts {
			text, isModel := strings.CutPrefix(artifacts[i].URI, pipeline.ModelScheme)
			if !isModel {
				continue
			}
			ref, err := store.ParseModelRef(p.run.Namespace, text)
			if err != nil {
				return call.End(pipeline.Failed, err.Error()), nil
			}
			model, err := p.Files.Model(ctx, ref)
			stored := &handover.Stored{Holders: []string{pipeline.ID(call.Step.Name)}, Path: handover.Slug(name), IsFolder: true, Digest: string(model.Digest), Size: model.Size}
			if err == nil {
				err = p.Files.LendModel(ctx, model, p.journal.Run, store.Outputs{Replica: stored.Holders[0], Attempt: call.Step.Attempt}, stored.Path)
			}
			if errors.Is(err, store.ErrNotFound) || errors.Is(err, store.ErrChecksum) {
				return call.End(pipeline.Failed, err.Error()), nil
			} else if err != nil {
				return call.Step, err
			}
			artifacts[i].URI, artifacts[i].Stored, artifacts[i].Model = "", stored, model.String()
		}
	}
	return call.Succeed(outputs), nil
}
