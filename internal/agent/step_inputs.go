package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/trainyard-ml/trainyard/internal/handover"
	"github.com/trainyard-ml/trainyard/internal/store"
	"github.com/trainyard-ml/trainyard/internal/store/s3"
)

// bring puts the inputs in place, and makes the folders that the outputs go in.
func (s *step) bring(ctx context.Context) error {
	for _, input := range s.Inputs {
		if s.isProcess() && !s.isOwn(input.Path) {
			if _, err := os.Lstat(input.Path); err == nil {
				return fmt.Errorf("%s exists on this machine, and an input would replace it; remove it, or pass the input's path as an argument", input.Path)
			}
			s.strays = append(s.strays, input.Path)
		}
	}
	err := inParallel(ctx, len(s.Inputs), func(ctx context.Context, i int) error {
		switch input := s.Inputs[i]; {
		case input.Text != nil:
			return writeInput(input.Path, "", strings.NewReader(*input.Text), false)
		case input.Stored != nil:
			return persist(ctx, "fetching "+input.Stored.Path, func() error { return s.fetchStored(ctx, input.Path, *input.Stored) })
		default:
			return fetchBucket(ctx, input.Path, input.URI)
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

func (s *step) removeStrays() {
	for _, stray := range s.strays {
		_ = os.RemoveAll(stray)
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
		err = inParallel(ctx, len(files), func(ctx context.Context, i int) error {
			content, err := s.files.OpenOutput(ctx, s.run, holder, files[i].Digest)
			if err != nil {
				return err
			}
			defer func() { _ = content.Close() }()
			return writeInput(to, strings.TrimPrefix(files[i].Path[len(stored.Path):], "/"), content, files[i].Executable)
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

// fetchBucket downloads an imported object, or all that are below its name.
func fetchBucket(ctx context.Context, to, uri string) error {
	scheme, rest, _ := strings.Cut(uri, "://")
	name, key, _ := strings.Cut(strings.TrimSuffix(rest, "/"), "/")
	location := s3.Location{URL: s3.Scheme + name, Endpoint: cmp.Or(os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL")), Region: os.Getenv("AWS_REGION")}
	keys, fix := s3.UsualCredentials(), "check the URI, and the step's AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_ENDPOINT_URL"
	switch {
	case scheme == "gs":
		location.Endpoint, location.Region, keys = "https://storage.googleapis.com", "auto", credentials.NewStaticV4("", "", "")
		fix = "check the URI; if the bucket is not public, pass the URI as a parameter and read it in the step"
	case scheme == "minio" && location.Endpoint == "":
		return fmt.Errorf("%s is on no known server; give the step AWS_ENDPOINT_URL and its keys", uri)
	}
	bucket, err := s3.New(location, keys)
	if err == nil {
		err = download(ctx, bucket, key, to)
	}
	if err != nil {
		cause, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), store.ErrUnavailable.Error()+": "), "; ")
		return fmt.Errorf("%s cannot be fetched: %s; %s", uri, cause, fix)
	}
	return nil
}

func download(ctx context.Context, bucket store.Backend, key, to string) error {
	object, err := bucket.Stat(ctx, key)
	objects := []store.Object{object}
	if errors.Is(err, store.ErrNotFound) {
		objects, err = bucket.List(ctx, key)
	}
	if err != nil {
		return err
	} else if len(objects) == 0 || len(objects) > store.MaxFiles {
		return fmt.Errorf("it has %d files, and needs from 1 to %d", len(objects), store.MaxFiles)
	}
	return inParallel(ctx, len(objects), func(ctx context.Context, i int) error {
		content, err := bucket.Open(ctx, objects[i].Key)
		if err != nil {
			return err
		}
		defer func() { _ = content.Close() }()
		return writeInput(to, strings.TrimPrefix(objects[i].Key[len(key):], "/"), content, false)
	})
}
