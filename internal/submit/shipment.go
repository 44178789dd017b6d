package submit

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/naming"
	"github.com/trainyard-ml/trainyard/internal/project"
	"github.com/trainyard-ml/trainyard/internal/store"
	"github.com/trainyard-ml/trainyard/internal/workload"
)

// Shipment brings the archives that jobs name to a file store.
type Shipment struct {
	Files    store.Files
	Archives []*project.Archive
	// Repack snapshots a project again, for a manifest that an earlier command printed.
	Repack func(trainyard.Origin) (*project.Archive, error)
	// Progress may be nil.
	Progress func(string)
}

// Send uploads those archives that the store lacks.
func (s *Shipment) Send(ctx context.Context, jobs []*unstructured.Unstructured) error {
	for _, object := range jobs {
		w := workload.Workload{Unstructured: object}
		for _, digest := range naming.Archives(w) {
			has, err := s.Files.HasArchive(ctx, w.GetNamespace(), digest)
			if has {
				s.report("The %s is unchanged, so nothing is sent.", contentOf(w, digest))
			} else if err == nil {
				err = s.send(ctx, w, digest)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// Claim keeps the jobs' archives from being freed with another job's files, and
// sends one again if that has just happened.
func (s *Shipment) Claim(ctx context.Context, jobs []workload.Workload) error {
	for _, w := range jobs {
		if len(naming.Archives(w)) == 0 {
			continue
		}
		missing, err := s.Files.Register(ctx, w.Record())
		for i := 0; i < len(missing) && err == nil; i++ {
			err = s.send(ctx, w, missing[i])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Shipment) send(ctx context.Context, w workload.Workload, digest store.Digest) error {
	var archive *project.Archive
	var err error
	if i := slices.IndexFunc(s.Archives, func(archive *project.Archive) bool { return archive.Digest == digest }); i >= 0 {
		archive = s.Archives[i]
	} else if origin := w.Origin(); origin == nil || origin.Code != string(digest) {
		err = errors.New("only the command that named it can send it")
	} else if archive, err = s.Repack(*origin); err == nil {
		defer func() { _ = archive.Close() }()
		if archive.Digest != digest {
			err = fmt.Errorf("%s has changed since", origin.Project)
		}
	}
	if err != nil {
		return fmt.Errorf("the %s of %s is not in the file store, so run the script itself: %w", contentOf(w, digest), w, err)
	}
	s.report("Sending the %s (%s).", contentOf(w, digest), humanize.IBytes(uint64(archive.Size)))
	return s.Files.PutArchive(ctx, w.GetNamespace(), archive.Blob, archive)
}

func contentOf(w workload.Workload, digest store.Digest) string {
	if origin := w.Origin(); origin != nil && origin.Code != string(digest) {
		return "data"
	}
	return "code"
}

func (s *Shipment) report(format string, args ...any) {
	if s.Progress != nil {
		s.Progress(fmt.Sprintf(format, args...))
	}
}
