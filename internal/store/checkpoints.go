package store

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"
)

// The limits of a Journal, which also takes at most MaxOutputsSize bytes as JSON.
const (
	MaxParts           = 16
	MaxCheckpointFiles = 10_000
	// MaxRemoved is how many removed folders a part remembers.
	MaxRemoved = 256
)

// Part is the files that one replica had written to its checkpoint folder at one moment.
type Part struct {
	Attempt int `json:"attempt"`
	// The files were like this from From until at least Until, while the replica's ranks were well.
	From  time.Time `json:"from"`
	Until time.Time `json:"until"`
	// Last says that the ranks wrote it as they ended, so that nothing was to follow.
	Last bool `json:"last,omitempty"`
	// Inherited says that a run began with it, and did not write it.
	Inherited bool `json:"inherited,omitempty"`
	// Chosen says that it was found to complete a checkpoint, and that those before it may be gone.
	Chosen bool `json:"chosen,omitempty"`
	// Over says that the files are known to have changed since.
	Over  bool   `json:"over,omitempty"`
	Files []File `json:"files"`
	// Removed holds the folders that earlier parts had, and when they went. LogFolders are those that had logs.
	Removed    map[string]time.Time `json:"removed,omitempty"`
	LogFolders []string             `json:"logFolders,omitempty"`
	// WroteFiles and WroteBytes say how much the script wrote for it, in large files.
	WroteFiles int   `json:"wroteFiles,omitempty"`
	WroteBytes int64 `json:"wroteBytes,omitempty"`
}

// Journal is the parts that a replica offers for its job's checkpoint, oldest first.
type Journal struct {
	Replica string `json:"replica"`
	Attempt int    `json:"attempt"`
	Parts   []Part `json:"parts"`
	// Logs are files that only grow, and belong to no part.
	Logs []File `json:"logs,omitempty"`
	// EndedAt is zero unless the replica is known to have ended.
	EndedAt time.Time `json:"endedAt,omitzero"`
}

// Files lists all that the journal names. A path may occur more than once.
func (j Journal) Files() []File {
	files := slices.Clone(j.Logs)
	for _, part := range j.Parts {
		files = append(files, part.Files...)
	}
	return files
}

// Validate refuses a journal with a part that could not be written below one folder.
func (j Journal) Validate() error {
	if len(j.Parts) > MaxParts {
		return fmt.Errorf("%w: a replica offers at most %d parts of checkpoints, not %d; drop the older ones", ErrInvalid, MaxParts, len(j.Parts))
	}
	for _, part := range append([]Part{{Files: j.Logs}}, j.Parts...) {
		if len(part.Files) > MaxCheckpointFiles {
			return fmt.Errorf("%w: a replica's checkpoint has at most %d files, not %d; delete the older ones", ErrInvalid, MaxCheckpointFiles, len(part.Files))
		}
		if err := (Outputs{Replica: j.Replica, Files: part.Files}).Validate(); err != nil {
			return err
		}
	}
	return nil
}

// Checkpoints is the part of Files that keeps checkpoints.
type Checkpoints interface {
	// PutCheckpointFile stores one file's content, which counts only once CommitJournal names it.
	PutCheckpointFile(ctx context.Context, job Job, replica string, blob Blob, content io.ReaderAt) error
	// CommitJournal replaces a replica's journal, and frees the content that it no longer names.
	// Content that is not stored gives ErrNotFound, and an attempt before the stored one ErrSuperseded.
	CommitJournal(ctx context.Context, job Job, journal Journal) error
	// Journals returns those of all replicas that have one, by name.
	Journals(ctx context.Context, job Job) ([]Journal, error)
	OpenCheckpointFile(ctx context.Context, job Job, replica string, digest Digest) (io.ReadCloser, error)
}

// PutCheckpointFile implements Checkpoints.
func (s *Store) PutCheckpointFile(ctx context.Context, job Job, replica string, blob Blob, content io.ReaderAt) error {
	return s.ReceiveCheckpointFile(ctx, job, replica, blob, io.NewSectionReader(content, 0, blob.Size))
}

// ReceiveCheckpointFile is PutCheckpointFile for content that can be read only once.
func (s *Store) ReceiveCheckpointFile(ctx context.Context, job Job, replica string, blob Blob, content io.Reader) error {
	return s.receive(ctx, checkpointShelf(job, replica), blob, content)
}

// CommitJournal implements Checkpoints.
func (s *Store) CommitJournal(ctx context.Context, job Job, journal Journal) error {
	if err := s.begin(ctx, job.Validate(), journal.Validate()); err != nil {
		return err
	}
	data, err := json.Marshal(journal)
	if err != nil {
		return err
	}
	return s.commit(ctx, checkpointShelf(job, journal.Replica), journal.Attempt, journal.Files(), data)
}

// Journals implements Checkpoints.
func (s *Store) Journals(ctx context.Context, job Job) ([]Journal, error) {
	if err := s.begin(ctx, job.Validate()); err != nil {
		return nil, err
	}
	objects, err := s.backend.List(ctx, job.journalsFolder())
	if err != nil {
		return nil, err
	}
	journals, err := mapInParallel(objects, func(object Object) (journal Journal, err error) {
		if err = s.readJSON(ctx, object.Key, MaxOutputsSize, &journal); errors.Is(err, ErrNotFound) {
			err = nil // removed since it was listed
		}
		return journal, err
	})
	journals = slices.DeleteFunc(journals, func(journal Journal) bool { return journal.Replica == "" })
	slices.SortFunc(journals, func(a, b Journal) int { return cmp.Compare(a.Replica, b.Replica) })
	return journals, err
}

// OpenCheckpointFile implements Checkpoints.
func (s *Store) OpenCheckpointFile(ctx context.Context, job Job, replica string, digest Digest) (io.ReadCloser, error) {
	return s.open(ctx, checkpointShelf(job, replica), digest)
}
