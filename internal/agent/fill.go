package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/project"
	"github.com/trainyard-ml/trainyard/internal/store"
	"github.com/trainyard-ml/trainyard/internal/workspace"
)

// fill puts the code, the data and the earlier attempts' outputs in place.
func (r *replica) fill(ctx context.Context) error {
	if !r.workspace.Ready() {
		if err := r.fillProject(ctx); err != nil {
			return err
		}
		if exposed := r.workspace.Exposed(); len(exposed) > 0 && r.isLead() {
			sayf("warning: %d ignored files, such as %s, are too large to copy and are linked; if the script writes to one, that changes yours", len(exposed), exposed[0])
		}
	}
	for _, data := range r.Unpack {
		digest, folder := cutFolder(data)
		err := r.withArchive(ctx, "fetching the data", digest, func(archive io.Reader) error {
			_, err := project.Unpack(archive, folder)
			return err
		})
		if err != nil {
			return err
		}
	}
	for _, model := range r.Models {
		source, folder := cutFolder(model)
		if err := persist(ctx, "fetching a model", func() error { return r.fetchModel(ctx, source, folder) }); err != nil {
			return err
		}
	}
	if r.saver != nil {
		if err := persist(ctx, "fetching earlier outputs", func() error { return r.saver.restore(ctx) }); err != nil {
			return err
		}
	}
	if err := persist(ctx, "fetching the outputs of "+r.Lead, func() error { return r.borrow(ctx) }); err != nil {
		return err
	}
	for _, link := range r.Links {
		path, folder := cutFolder(link)
		if err := r.workspace.Link(path, folder); err != nil {
			return fmt.Errorf("showing the data at %s: %w; give --data another mount", path, err)
		}
	}
	return nil
}

func (r *replica) isLead() bool {
	return r.Lead == "" || r.Lead == os.Getenv(trainyard.ReplicaVariable)
}

// borrow gives a later attempt the lead's files, as scripts let rank 0 save a
// checkpoint and have every rank load it.
func (r *replica) borrow(ctx context.Context) error {
	if r.isLead() || os.Getenv(trainyard.AttemptVariable) == "0" {
		return nil
	}
	if r.saver != nil {
		files, err := r.saver.savedBy(ctx, r.Lead)
		if err != nil {
			return err
		}
		return r.workspace.Borrow(files, r.saver.opener(ctx, r.Lead))
	}
	lead := workspace.Workspace(r.workspace.Path("..", r.Lead))
	changes, err := lead.ChangesInPlace()
	if changes.Omitted != "" {
		sayf("warning: this replica does not get all files of %s: %s", r.Lead, changes.Omitted)
	}
	if err == nil {
		err = r.workspace.Borrow(changes.Files, func(file store.File) (io.ReadCloser, error) { return os.Open(lead.Path(file.Path)) })
	}
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("a file %w", errChanging)
	}
	return err
}

func (r *replica) fillProject(ctx context.Context) error {
	if r.Code == "" {
		return r.workspace.Fill(nil, "")
	}
	return r.withArchive(ctx, "fetching the code", r.Code, func(archive io.Reader) error { return r.workspace.Fill(archive, r.InPlace) })
}

func (r *replica) withArchive(ctx context.Context, what, digest string, use func(io.Reader) error) error {
	return persist(ctx, what, func() error {
		archive, err := r.openArchive(ctx, store.Digest(digest))
		if errors.Is(err, store.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("the file store does not have %s; submit the job with trainyard run, which sends it", digest)
		} else if err != nil {
			return err
		}
		defer func() { _ = archive.Close() }()
		return use(archive)
	})
}

func (r *replica) openArchive(ctx context.Context, digest store.Digest) (io.ReadCloser, error) {
	if r.saver != nil {
		return r.saver.files.OpenArchive(ctx, r.saver.job.Namespace, digest)
	}
	file, err := os.Open(r.Archive)
	if err != nil {
		return nil, err
	}
	return store.Verify(file, digest), nil
}

// cutFolder splits X:FOLDER. The folder is absolute, and both may hold colons.
func cutFolder(text string) (first, folder string) {
	first, folder, _ = strings.Cut(text, ":/")
	return first, "/" + folder
}
