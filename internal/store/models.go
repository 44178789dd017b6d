package store

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Models is the part of Files that keeps saved models. An installation from before it gives ErrUnsupported.
type Models interface {
	// SaveModel makes a name's next version. Saving a draft again returns the version that it made.
	SaveModel(ctx context.Context, draft Draft) (Model, error)
	// Models lists a namespace's versions by name and number, without their files. A name selects its own.
	Models(ctx context.Context, namespace, name string) ([]Model, error)
	// Model returns a version, or the latest for 0.
	Model(ctx context.Context, ref ModelRef) (Model, error)
	OpenModelFile(ctx context.Context, ref ModelRef, digest Digest) (io.ReadCloser, error)
	// RemoveModel frees a version. Its number is never used again.
	RemoveModel(ctx context.Context, ref ModelRef) error
}

// Draft is a model that has yet to be saved from a job's stored files.
type Draft struct {
	Model
	From Job `json:"from"`
	// Replicas says whose each of the files is, and Checkpoint that they are of the checkpoint folder.
	Replicas   []string `json:"replicas"`
	Checkpoint bool     `json:"checkpoint,omitempty"`
}

// SaveModel implements Models. The content is linked, or copied within the store.
func (s *Store) SaveModel(ctx context.Context, draft Draft) (Model, error) {
	if len(draft.Replicas) != len(draft.Files) || draft.From.Namespace != draft.Namespace {
		return Model{}, fmt.Errorf("%w: give each file's replica, of a job in the model's namespace", ErrInvalid)
	}
	return s.saveModel(ctx, draft.Model, func(i int, key string) error {
		on, blob := outputShelf(draft.From, draft.Replicas[i]), draft.Files[i].Blob
		if draft.Checkpoint {
			on = checkpointShelf(draft.From, draft.Replicas[i])
		}
		if err := cmp.Or(draft.From.Validate(), ValidateReplica(on.replica)); err != nil {
			return err
		}
		stored, err := s.backend.Stat(ctx, on.key(blob.Digest))
		if errors.Is(err, ErrNotFound) || err == nil && stored.Size != blob.Size {
			return fmt.Errorf("%s is %w: the job has saved a newer one, or was removed; try again", draft.Files[i].Path, ErrNotFound)
		} else if err != nil {
			return err
		}
		return s.link(ctx, stored.Key, key, blob)
	})
}

// ReceiveModel is SaveModel for files that are not in the store.
func (s *Store) ReceiveModel(ctx context.Context, model Model, open func(file int) (io.ReadCloser, error)) (Model, error) {
	return s.saveModel(ctx, model, func(i int, key string) error {
		content, err := open(i)
		if err != nil {
			return err
		}
		defer content.Close()
		return s.putBlob(ctx, key, model.Files[i].Blob, content)
	})
}

// saveModel writes the record last, so a version appears whole or not at all.
func (s *Store) saveModel(ctx context.Context, model Model, place func(file int, key string) error) (_ Model, err error) {
	defer s.drafts.lock(model.ID)() // a request that is repeated waits until the first has cleaned up
	model.Version, model.Damaged, model.SavedAt = 0, false, time.Now().UTC().Truncate(time.Second)
	if model.seal(); len(model.Files) == 0 {
		return model, fmt.Errorf("%w: a model needs a file", ErrInvalid)
	} else if err := s.begin(ctx, model.Validate()); err != nil {
		return model, err
	}
	if model.Version, err = s.claimVersion(ctx, model.ModelRef, model.ID); err != nil {
		return model, err
	} else if saved, err := s.Model(ctx, model.ModelRef); !errors.Is(err, ErrNotFound) {
		return saved, err
	}
	firsts := map[Digest]int{}
	for i, file := range slices.Backward(model.Files) {
		firsts[file.Digest] = i
	}
	_, err = mapInParallel(model.Files, func(file File) (struct{}, error) {
		if i := firsts[file.Digest]; model.Files[i].Path == file.Path {
			return struct{}{}, place(i, model.key(file.Digest.digits()))
		}
		return struct{}{}, nil
	})
	data, _ := json.Marshal(model) // Validate has checked its raw part
	if err == nil && len(data) > MaxOutputsSize {
		err = fmt.Errorf("%w: the list of a model's files takes more than %d MiB; pack small ones together", ErrInvalid, MaxOutputsSize>>20)
	} else if err == nil {
		err = s.putBytes(ctx, model.key(modelRecord), data)
	}
	if err == nil {
		var stored []Object
		if stored, err = s.backend.List(ctx, model.key("")); err == nil && len(stored) <= len(firsts) {
			err = fmt.Errorf("model %s was removed while it was being saved, and is %w; save it again", model.Name, ErrNotFound)
		}
	}
	if err != nil { // nobody has seen its number
		ctx = context.WithoutCancel(ctx)
		if s.freeModel(ctx, model.ModelRef) == nil {
			_ = s.backend.Delete(ctx, model.claimKey(model.ID))
		}
	}
	return model, err
}

// claimVersion needs no lock, which a bucket lacks: a number is one's own if, having claimed it, one sees no other claim to it.
// The claims stay, so that no number is given twice.
func (s *Store) claimVersion(ctx context.Context, ref ModelRef, id string) (int, error) {
	for ctx.Err() == nil {
		claims, err := s.backend.List(ctx, ref.claimsFolder())
		if err != nil {
			return 0, err
		}
		highest, own, claimants := 0, 0, map[int]int{}
		for _, claim := range claims {
			digits, claimant, _ := strings.Cut(path.Base(claim.Key), "_")
			number, _ := strconv.Atoi(digits)
			if highest, claimants[number] = max(highest, number), claimants[number]+1; claimant == id {
				own = number
			}
		}
		switch ref.Version = cmp.Or(own, highest+1); {
		case own == 0:
			err = s.putBytes(ctx, ref.claimKey(id), nil)
		case claimants[own] == 1:
			return own, nil
		default:
			err = s.backend.Delete(ctx, ref.claimKey(id))
			time.Sleep(rand.N(50 * time.Millisecond))
		}
		if err != nil {
			return 0, err
		}
	}
	return 0, ctx.Err()
}

// versions lists those of a name, or of all, in order. One whose save was cut off is among them, and has no record.
func (s *Store) versions(ctx context.Context, namespace, name string) (refs []ModelRef, _ error) {
	claims, err := s.backend.List(ctx, path.Join(versionsFolder, namespace, name))
	for _, claim := range claims {
		digits, _, _ := strings.Cut(path.Base(claim.Key), "_")
		if number, _ := strconv.Atoi(digits); number > 0 {
			refs = append(refs, ModelRef{namespace, path.Base(path.Dir(claim.Key)), number})
		}
	}
	slices.SortFunc(refs, func(a, b ModelRef) int { return cmp.Or(cmp.Compare(a.Name, b.Name), a.Version-b.Version) })
	return slices.Compact(refs), err
}

// Models implements Models.
func (s *Store) Models(ctx context.Context, namespace, name string) ([]Model, error) {
	if err := s.begin(ctx, ModelRef{Namespace: namespace, Name: cmp.Or(name, "any")}.Validate()); err != nil {
		return nil, err
	}
	refs, err := s.versions(ctx, namespace, name)
	if err != nil {
		return nil, err
	}
	models, err := mapInParallel(refs, func(ref ModelRef) (Model, error) {
		model, err := s.Model(ctx, ref)
		if model.Files = nil; errors.Is(err, ErrNotFound) {
			return Model{}, nil
		} else if errors.Is(err, ErrChecksum) {
			return Model{ModelRef: ref, Damaged: true}, nil
		}
		return model, err
	})
	return slices.DeleteFunc(models, func(model Model) bool { return model.Version == 0 }), err
}

// Model implements Models.
func (s *Store) Model(ctx context.Context, ref ModelRef) (model Model, err error) {
	if err := s.begin(ctx, ref.Validate()); err != nil {
		return model, err
	}
	refs := []ModelRef{ref}
	if ref.Version == 0 {
		if refs, err = s.versions(ctx, ref.Namespace, ref.Name); err != nil {
			return model, err
		}
	}
	for _, each := range slices.Backward(refs) {
		err := s.readJSON(ctx, each.key(modelRecord), MaxOutputsSize, &model)
		if errors.As(err, &damagedError{}) {
			return Model{}, fmt.Errorf("%w: the record of model %s is damaged; restore %s from a backup, or use trainyard model rm", ErrChecksum, each, each.key(modelRecord))
		} else if !errors.Is(err, ErrNotFound) {
			return model, err
		}
	}
	return model, fmt.Errorf("model %s of namespace %s is %w; trainyard model ls lists those that are", ref, ref.Namespace, ErrNotFound)
}

// OpenModelFile implements Models.
func (s *Store) OpenModelFile(ctx context.Context, ref ModelRef, digest Digest) (io.ReadCloser, error) {
	if err := s.begin(ctx, ref.Validate(), digest.Validate()); err != nil {
		return nil, err
	}
	content, err := s.backend.Open(ctx, ref.key(digest.digits()))
	if errors.Is(err, ErrNotFound) {
		return nil, fmt.Errorf("file %s of model %s is %w: the model was removed", digest, ref, ErrNotFound)
	} else if err != nil {
		return nil, err
	}
	return Verify(content, digest), nil
}

// RemoveModel implements Models. Version 0 is all of them, with what saves that were cut off have left.
func (s *Store) RemoveModel(ctx context.Context, ref ModelRef) error {
	if err := s.begin(ctx, ref.Validate()); err != nil {
		return err
	} else if ref.Version != 0 {
		return s.freeModel(ctx, ref)
	}
	refs, err := s.versions(ctx, ref.Namespace, ref.Name)
	for i := 0; i < len(refs) && err == nil; i++ {
		err = s.freeModel(ctx, refs[i])
	}
	return err
}

func (s *Store) freeModel(ctx context.Context, ref ModelRef) error {
	if err := s.backend.Delete(ctx, ref.key(modelRecord)); err != nil {
		return err
	}
	files, err := s.backend.List(ctx, ref.key(""))
	return cmp.Or(err, s.backend.Delete(ctx, keysOf(files)...), s.backend.Delete(ctx, ref.key(modelRecord))) // a save under way may have written it since
}

// LendModel gives a job's replica a model's files as its outputs, below a folder.
func (s *Store) LendModel(ctx context.Context, model Model, to Job, outputs Outputs, folder string) error {
	for _, file := range model.Files {
		file.Path = path.Join(folder, file.Path)
		outputs.Files = append(outputs.Files, file)
	}
	return s.commitLinks(ctx, func(digest Digest) string { return model.key(digest.digits()) }, to, outputs)
}
