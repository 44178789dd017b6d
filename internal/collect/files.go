package collect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"sync"
	"time"

	"github.com/trainyard-ml/trainyard/internal/checkpoint"
	"github.com/trainyard-ml/trainyard/internal/metrics"
	"github.com/trainyard-ml/trainyard/internal/metrics/events"
	"github.com/trainyard-ml/trainyard/internal/observe"
	"github.com/trainyard-ml/trainyard/internal/outputs"
	"github.com/trainyard-ml/trainyard/internal/store"
	"github.com/trainyard-ml/trainyard/internal/workspace"
)

const (
	// mostFileBytes is how much of one replica's event files and tables is read.
	mostFileBytes = 2 << 30
	// fileClockLag is how far a file's time may be behind, as the kernel takes it from a coarse clock.
	fileClockLag = 10 * time.Millisecond
)

func holdsMetrics(file store.File) bool { return events.Is(file.Path) || metrics.IsTable(file.Path) }

// jobFiles are those in which a job may have metrics. What is seldom needed is read on demand.
type jobFiles struct {
	written    outputs.Source
	listed     map[string][]store.File
	checkpoint func() (*outputs.Tree, error)
	reports    func() (map[string][]observe.Report, error)
}

func (s Sources) filesOf(ctx context.Context, owner store.Job) (jobFiles, error) {
	f := jobFiles{written: outputs.Stored{Files: s.Files, Job: owner}, listed: map[string][]store.File{}}
	checkpoints := outputs.Checkpoint{Files: s.Files, Job: owner}
	if s.Work != nil {
		f.written = outputs.Folder(s.Work(owner))
		checkpoints.Files, checkpoints.Job = checkpoint.Local(s.Work(owner))
	}
	f.checkpoint = sync.OnceValues(func() (*outputs.Tree, error) { return checkpoints.Read(ctx) })
	f.reports = sync.OnceValues(func() (map[string][]observe.Report, error) {
		all, err := s.Files.Reports(ctx, owner)
		if hasNone(err) {
			return nil, nil
		}
		reports := map[string][]observe.Report{}
		for _, report := range all {
			reports[report.Replica] = append(reports[report.Replica], report)
		}
		return reports, err
	})
	sets, err := f.written.Sets(ctx)
	for _, set := range sets {
		f.listed[set.Replica] = set.Files
	}
	return f, err
}

func hasNone(err error) bool {
	return errors.Is(err, store.ErrNotFound) || errors.Is(err, store.ErrUnsupported)
}

// read takes a replica's outputs or else its share of the checkpoint folder, below which Lightning and others keep their logs.
func (f jobFiles) read(ctx context.Context, reader *metrics.Reader, replica string) ([]string, error) {
	own, open := f.listed[replica], func(file store.File) (io.ReadCloser, error) { return f.written.Open(ctx, replica, file) }
	if !slices.ContainsFunc(own, holdsMetrics) {
		tree, err := f.checkpoint()
		switch {
		case hasNone(err):
			return nil, nil
		case errors.Is(err, store.ErrUnavailable) || err != nil && ctx.Err() != nil:
			return nil, err
		case err != nil:
			return []string{fmt.Sprintf("any event files in its checkpoint folder are left out: %v", err)}, nil
		}
		own, open = nil, func(file store.File) (io.ReadCloser, error) { return tree.Open(ctx, workspace.Name(file.Path)) }
		for i, file := range tree.Listing() {
			if file.Path = path.Join(workspace.OutputFolder, file.Path); tree.Files[i].Replica == replica {
				own = append(own, file)
			}
		}
	}
	if slices.ContainsFunc(own, holdsMetrics) {
		reports, err := f.reports()
		if err != nil {
			return nil, err
		}
		for _, report := range reports[replica] {
			reader.Began(report.Started.Add(-fileClockLag))
		}
	}
	return readFiles(reader, own, open)
}

// readFiles reads those of a replica's outputs that hold metrics. One that is damaged hides no other.
func readFiles(reader *metrics.Reader, files []store.File, open workspace.Opener) (warnings []string, _ error) {
	files = slices.DeleteFunc(slices.Clone(files), func(file store.File) bool { return !holdsMetrics(file) })
	slices.SortFunc(files, func(a, b store.File) int {
		return cmp.Or(a.ModifiedAt.Compare(b.ModifiedAt), cmp.Compare(a.Path, b.Path))
	})
	var names []string
	for _, file := range files {
		names = append(names, workspace.Name(file.Path))
	}
	left := int64(mostFileBytes)
	for i, prefix := range events.Prefixes(names) {
		if left -= files[i].Size; left < 0 {
			return append(warnings, fmt.Sprintf("only %d GiB of event files are read, which leaves out %s and those after it", mostFileBytes>>30, names[i])), nil
		}
		content, err := open(files[i])
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, store.ErrNotFound) { // a newer one has replaced it
			continue
		} else if err != nil {
			return nil, err
		}
		if limited := io.LimitReader(content, files[i].Size); events.Is(names[i]) {
			err = reader.Events(prefix, files[i].ModifiedAt, limited)
		} else {
			err = reader.Table(files[i].ModifiedAt, limited)
		}
		if _ = content.Close(); errors.Is(err, store.ErrUnavailable) {
			return nil, err
		} else if err != nil {
			warnings = append(warnings, fmt.Sprintf("%s is read only as far as it is whole: %v", names[i], err))
		}
	}
	return warnings, nil
}
