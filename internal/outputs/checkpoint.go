package outputs

import (
	"context"
	"io"

	"github.com/trainyard-ml/trainyard/internal/checkpoint"
	"github.com/trainyard-ml/trainyard/internal/store"
)

// Checkpoint is the checkpoint folder as a restart of a job would get it.
type Checkpoint struct {
	Files store.Checkpoints
	Job   store.Job
}

// Open gives the content of one of its files.
func (c Checkpoint) Open(ctx context.Context, replica string, file store.File) (io.ReadCloser, error) {
	return c.Files.OpenCheckpointFile(ctx, c.Job, replica, file.Digest)
}

// Read lists it, but for its links, which could lead anywhere on this machine.
func (c Checkpoint) Read(ctx context.Context) (*Tree, error) {
	journals, err := c.Files.Journals(ctx, c.Job)
	tree := &Tree{Files: []Entry{}, Warnings: []string{}, source: c}
	for _, entry := range checkpoint.Choose(journals).Entries(journals) {
		if !entry.Link {
			tree.Files = append(tree.Files, Entry{Path: entry.Path, Size: entry.Size, Replica: entry.Replica, file: entry.File})
		}
	}
	return tree, err
}
