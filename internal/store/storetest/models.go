package storetest

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/trainyard-ml/trainyard/internal/store"
)

func (s scene) draft(id string) store.Draft {
	s.Helper()
	file := store.File{Path: "output/w", Blob: BlobOf("weights")}
	_, err := s.files.Register(s.Context(), store.Record{Job: Job, Kind: "Job"})
	s.fails(err, nil)
	s.fails(s.files.PutOutput(s.Context(), Job, "worker-0", file.Blob, strings.NewReader("weights")), nil)
	return store.Draft{From: Job, Replicas: []string{"worker-0", "worker-0"}, Model: store.Model{
		ModelRef: store.ModelRef{Namespace: Job.Namespace, Name: "my_model"}, ID: id, Files: []store.File{file, {Path: "copy", Blob: file.Blob}}, About: []byte(`{"a":1}`),
	}}
}

func models(s scene) {
	ctx, draft := s.Context(), s.draft("first")
	save := func(draft store.Draft) string {
		model, err := s.files.SaveModel(ctx, draft)
		s.fails(err, nil)
		return fmt.Sprintf("%s %d %s", model.ModelRef, model.Size, model.About)
	}
	s.equal(save(draft), `my_model:1 14 {"a":1}`)
	s.equal(save(draft), `my_model:1 14 {"a":1}`)
	s.equal(save(s.draft("second")), `my_model:2 14 {"a":1}`)
	s.fails(s.files.Remove(ctx, Job), nil)
	draft.ID = "late"
	s.fails(errorOf(s.files.SaveModel(ctx, draft)), store.ErrNotFound)

	second := store.ModelRef{Namespace: Job.Namespace, Name: "my_model", Version: 2}
	s.equal(s.text(s.files.OpenModelFile(ctx, second, draft.Files[0].Digest)), "weights")
	s.fails(s.files.RemoveModel(ctx, second), nil)
	s.fails(errorOf(s.files.OpenModelFile(ctx, second, draft.Files[0].Digest)), store.ErrNotFound)
	latest, err := s.files.Model(ctx, draft.ModelRef)
	s.fails(err, nil)
	s.equal(latest.String(), "my_model:1")
	s.equal(save(s.draft("third")), `my_model:3 14 {"a":1}`)

	s.fails(s.files.RemoveModel(ctx, draft.ModelRef), nil)
	s.fails(errorOf(s.files.Model(ctx, draft.ModelRef)), store.ErrNotFound)
	draft = s.draft("stranger")
	draft.Namespace = "other"
	s.fails(errorOf(s.files.SaveModel(ctx, draft)), store.ErrInvalid)
}

func racingSaves(s scene) {
	var saving sync.WaitGroup
	for i := range 6 {
		draft := s.draft(fmt.Sprint("racer", i))
		saving.Go(func() {
			if _, err := s.files.SaveModel(s.Context(), draft); err != nil {
				s.Error(err)
			}
		})
	}
	saving.Wait()
	all, err := s.files.Models(s.Context(), Job.Namespace, "")
	s.fails(err, nil)
	s.equal(fmt.Sprint(len(slices.CompactFunc(all, func(a, b store.Model) bool { return a.ID == b.ID || a.Version == b.Version }))), "6")
}
