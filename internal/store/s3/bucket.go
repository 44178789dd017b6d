// Package s3 keeps the file store in an S3-compatible bucket.
package s3

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/minio/minio-go/v7"

	"github.com/trainyard-ml/trainyard/internal/store"
)

const (
	// smallObject is the most that is read into memory and sent in one request.
	smallObject = 1 << 20
	// partSize makes the largest blob 4,096 parts, of the 10,000 that S3 allows.
	partSize        = 32 << 20
	parallelDeletes = 32
)

// Bucket is a store.Backend.
type Bucket struct {
	client       *minio.Core
	name, prefix string
}

var _ store.Backend = (*Bucket)(nil)

// Put implements store.Backend.
func (b *Bucket) Put(ctx context.Context, key string, content io.Reader, size int64) error {
	if size > smallObject {
		lent := &lentReader{source: content}
		err := b.putParts(ctx, b.prefix+key, lent, size)
		if fault := lent.takeBack(); err != nil && fault != nil {
			return fault
		}
		return b.explain(ctx, err)
	}
	data := make([]byte, size)
	if _, err := io.ReadFull(content, data); err != nil {
		return err
	}
	_, err := b.client.PutObject(ctx, b.name, b.prefix+key, bytes.NewReader(data), size, "", "", minio.PutObjectOptions{})
	return b.explain(ctx, err)
}

// putParts streams each part straight through. The library's own upload would
// hold a part in memory for each writer, and leave its parts behind once ctx ends.
func (b *Bucket) putParts(ctx context.Context, name string, content io.Reader, size int64) (err error) {
	upload, err := b.client.NewMultipartUpload(ctx, b.name, name, minio.PutObjectOptions{})
	if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), dialTimeout)
			defer cancel()
			_ = b.client.AbortMultipartUpload(ctx, b.name, name, upload) // else the bucket's lifecycle rule must
		}
	}()
	var parts []minio.CompletePart
	for left := size; left > 0; left -= partSize {
		length := min(left, partSize)
		part, err := b.client.PutObjectPart(ctx, b.name, name, upload, len(parts)+1, io.LimitReader(content, length), length, minio.PutObjectPartOptions{})
		if err != nil {
			return err
		}
		parts = append(parts, minio.CompletePart{PartNumber: len(parts) + 1, ETag: part.ETag})
	}
	_, err = b.client.CompleteMultipartUpload(ctx, b.name, name, upload, parts, minio.PutObjectOptions{})
	return err
}

// Link implements store.Linker, with a copy inside the bucket.
func (b *Bucket) Link(ctx context.Context, from, to string) error {
	_, err := b.client.ComposeObject(ctx, minio.CopyDestOptions{Bucket: b.name, Object: b.prefix + to}, minio.CopySrcOptions{Bucket: b.name, Object: b.prefix + from})
	return b.explain(ctx, err)
}

// lentReader is content in the hands of net/http, which may go on reading after a request has failed.
type lentReader struct {
	mutex  sync.Mutex
	source io.Reader
	fault  error
}

func (l *lentReader) Read(buffer []byte) (int, error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.source == nil {
		return 0, io.ErrClosedPipe
	}
	n, err := l.source.Read(buffer)
	if err != nil && !errors.Is(err, io.EOF) {
		l.fault = err
	}
	return n, err
}

// takeBack ends the reading, and returns the content's own failure.
func (l *lentReader) takeBack() error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.source = nil
	return l.fault
}

// Open implements store.Backend.
func (b *Bucket) Open(ctx context.Context, key string) (io.ReadCloser, error) {
	content, _, _, err := b.client.GetObject(ctx, b.name, b.prefix+key, minio.GetObjectOptions{})
	return content, b.explain(ctx, err)
}

// Stat implements store.Backend.
func (b *Bucket) Stat(ctx context.Context, key string) (store.Object, error) {
	info, err := b.client.StatObject(ctx, b.name, b.prefix+key, minio.StatObjectOptions{})
	return store.Object{Key: key, Size: info.Size, ModifiedAt: info.LastModified}, b.explain(ctx, err)
}

// List implements store.Backend.
func (b *Bucket) List(ctx context.Context, folder string) ([]store.Object, error) {
	if folder != "" {
		folder += "/"
	}
	var objects []store.Object
	for info := range b.client.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: b.prefix + folder, Recursive: true}) {
		if info.Err != nil {
			return nil, b.explain(ctx, info.Err)
		}
		if !strings.HasSuffix(info.Key, "/") { // some servers list folders
			objects = append(objects, store.Object{Key: strings.TrimPrefix(info.Key, b.prefix), Size: info.Size, ModifiedAt: info.LastModified})
		}
	}
	return objects, ctx.Err() // the iterator ends quietly with ctx
}

// Delete implements store.Backend. It sends a request a key, as not every server deletes in bulk.
func (b *Bucket) Delete(ctx context.Context, keys ...string) error {
	return store.InParallel(ctx, parallelDeletes, len(keys), func(ctx context.Context, i int) error {
		err := b.explain(ctx, b.client.RemoveObject(ctx, b.name, b.prefix+keys[i], minio.RemoveObjectOptions{}))
		if errors.Is(err, store.ErrNotFound) {
			return nil
		}
		return err
	})
}

// explain never gives ErrDenied, which would blame the store's user for the operator's credentials.
func (b *Bucket) explain(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	fix := "try again, and if it lasts, check the endpoint and the bucket's health"
	switch answer := minio.ToErrorResponse(err); {
	case answer.Code == minio.NoSuchKey:
		return store.ErrNotFound
	case answer.StatusCode == http.StatusInsufficientStorage || strings.Contains(answer.Code, "QuotaExceeded"):
		return fmt.Errorf("%w: bucket %s: %w; remove old jobs with trainyard rm, or raise the bucket's quota", store.ErrFull, b.name, err)
	case answer.Code == minio.NoSuchBucket:
		fix = "create the bucket"
	case answer.StatusCode == http.StatusForbidden:
		fix = "give the operator credentials that may list, get, put and delete there"
	}
	return fmt.Errorf("%w: bucket %s: %w; %s", store.ErrUnavailable, b.name, err, fix)
}
