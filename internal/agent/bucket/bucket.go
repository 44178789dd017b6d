// Package bucket fetches the artifacts that a pipeline imports. It is apart from
// the agent because its S3 client is slow to initialise; see package sidedoor.
package bucket

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/trainyard-ml/trainyard/internal/store"
	"github.com/trainyard-ml/trainyard/internal/store/s3"
)

const downloadsAtOnce = 8

// Fetch downloads an imported object, or all that are below its name.
func Fetch(ctx context.Context, uri string, save func(within string, content io.Reader) error) error {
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
		err = download(ctx, bucket, key, save)
	}
	if err != nil {
		cause, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), store.ErrUnavailable.Error()+": "), "; ")
		return fmt.Errorf("%s cannot be fetched: %s; %s", uri, cause, fix)
	}
	return nil
}

func download(ctx context.Context, bucket store.Backend, key string, save func(string, io.Reader) error) error {
	object, err := store.Object{}, store.ErrNotFound
	if key != "" { // a whole bucket is no object
		object, err = bucket.Stat(ctx, key)
	}
	objects := []store.Object{object}
	if errors.Is(err, store.ErrNotFound) {
		objects, err = bucket.List(ctx, key)
	}
	if err != nil {
		return err
	} else if len(objects) == 0 || len(objects) > store.MaxFiles {
		return fmt.Errorf("it has %d files, and needs from 1 to %d", len(objects), store.MaxFiles)
	}
	return store.InParallel(ctx, downloadsAtOnce, len(objects), func(ctx context.Context, i int) error {
		content, err := bucket.Open(ctx, objects[i].Key)
		if err != nil {
			return err
		}
		defer func() { _ = content.Close() }()
		return save(strings.TrimPrefix(objects[i].Key[len(key):], "/"), content)
	})
}
