package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trainyard-ml/trainyard/internal/handover"
	"github.com/trainyard-ml/trainyard/internal/store"
)

// FetchBucket hands save each file of an imported artifact, with its path within that. Package bucket has one.
type FetchBucket func(ctx context.Context, uri string, save func(within string, content io.Reader) error) error

// MayFetchBucket reports whether Main could call its FetchBucket in this environment.
func MayFetchBucket() bool {
	spec := os.Getenv(handover.SpecVariable)
	return strings.Contains(spec, `"uri":`) || store.Digest(spec).Validate() == nil
}

// bring puts the inputs in place, and makes the folders that the outputs go in.
func (s *step) bring(ctx context.Context) error {
	for _, input := range s.Inputs {
		if s.isProcess() && !s.isOwn(input.Path) {
			if _, err := os.Lstat(input.Path); err == nil {
				return fmt.Errorf("%s exists on this machine, and an input would replace it; remove it, or pass the input's path as an argument", input.Path)
			}
			s.borrowed = append(s.borrowed, input.Path)
		}
	}
	err := store.InParallel(ctx, parallelTransfers, len(s.Inputs), func(ctx context.Context, i int) error {
		switch input := s.Inputs[i]; {
		case input.Text != nil:
			return writeInput(input.Path, "", strings.NewReader(*input.Text), false)
		case input.Stored != nil:
			return persist(ctx, "fetching "+input.Stored.Path, func() error { return s.fetchStored(ctx, input.Path, *input.Stored) })
		default:
			return s.fetchBucket(ctx, input.URI, func(within string, content io.Reader) error { return writeInput(input.Path, within, content, false) })
		}
	})
	if err != nil {
		return err
	}
	for _, output := range slices.Concat(s.Outputs, s.Values, []handover.Output{{Path: s.Report}}) {
		_ = os.MkdirAll(filepath.Dir(output.Path), 0o777) // if the command cannot write there either, it will say so
	}
	return nil
}

func (s *step) removeBorrowed() {
	for _, input := range s.borrowed {
		_ = os.RemoveAll(input)
	}
}

// writeInput writes a file that is a whole input, or that lies within one.
func writeInput(input, within string, content io.Reader, executable bool) error {
	if within != "" && !filepath.IsLocal(within) {
		return fmt.Errorf("the file %q would lie outside its input; rename it", within)
	}
	target := filepath.Join(input, within)
	if err := os.MkdirAll(filepath.Dir(target), 0o777); err != nil || path.Base(within) == handover.EmptyMarker {
		return err
	}
	mode := os.FileMode(0o666)
	if executable {
		mode = 0o777
	}
	file, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}

func (s *step) fetchStored(ctx context.Context, to string, stored handover.Stored) error {
	taken := map[string]bool{}
	for _, holder := range stored.Holders {
		sets, err := s.files.Outputs(ctx, s.run, holder)
		if err != nil {
			return err
		} else if len(sets) == 0 {
			return fmt.Errorf("it is %w any more; run the pipeline again", store.ErrNotFound)
		}
		files := slices.DeleteFunc(sets[0].Files, func(file store.File) bool { return !stored.Has(file.Path) || taken[file.Path] })
		err = store.InParallel(ctx, parallelTransfers, len(files), func(ctx context.Context, i int) error {
			content, err := s.files.OpenOutput(ctx, s.run, holder, files[i].Digest)
			if err != nil {
				return err
			}
			defer func() { _ = content.Close() }()
			ending, within, _ := strings.Cut(files[i].Path[len(stored.Path):], "/")
			return writeInput(to+ending, within, content, files[i].Executable)
		})
		if err != nil {
			return err
		}
		for _, file := range files {
			taken[file.Path] = true
		}
	}
	return nil
}
