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

	"github.com/trainyard-ml/trainyard/internal/metrics"
	"github.com/trainyard-ml/trainyard/internal/metrics/events"
	"github.com/trainyard-ml/trainyard/internal/outputs"
	"github.com/trainyard-ml/trainyard/internal/store"
	"github.com/trainyard-ml/trainyard/internal/workspace"
)

// mostFileBytes is how much of one replica's event files and tables is read.
const mostFileBytes = 2 << 30

func holdsMetrics(file store.File) bool { return events.Is(file.Path) || metrics.IsTable(file.Path) }

// readCheckpointed is readFiles for a replica's share of the checkpoint folder, below which Lightning and others keep their logs.
func readCheckpointed(ctx context.Context, reader *metrics.Reader, saved func() (*outputs.Tree, error), replica string) ([]string, error) {
	tree, err := saved()
	if errors.Is(err, store.ErrNotFound) || errors.Is(err, store.ErrUnsupported) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var own []store.File
	for i, file := range tree.Listing() {
		if tree.Files[i].Replica == replica {
			file.Path = path.Join(workspace.OutputFolder, file.Path)
			own = append(own, file)
		}
	}
	return readFiles(reader, own, func(file store.File) (io.ReadCloser, error) { return tree.Open(ctx, workspace.Name(file.Path)) })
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
