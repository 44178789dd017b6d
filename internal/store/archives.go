package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"time"
)

// HasArchive implements Files.
func (s *Store) HasArchive(ctx context.Context, namespace string, digest Digest) (bool, error) {
	if err := s.begin(ctx, ValidateNamespace(namespace), digest.Validate()); err != nil {
		return false, err
	}
	return s.has(ctx, archiveKey(namespace, digest))
}

// PutArchive implements Files.
func (s *Store) PutArchive(ctx context.Context, namespace string, blob Blob, content io.ReaderAt) error {
	return s.ReceiveArchive(ctx, namespace, blob, io.NewSectionReader(content, 0, blob.Size))
}

// ReceiveArchive is PutArchive for content that can be read only once.
func (s *Store) ReceiveArchive(ctx context.Context, namespace string, blob Blob, content io.Reader) error {
	if err := s.begin(ctx, ValidateNamespace(namespace), blob.Validate()); err != nil {
		return err
	}
	return s.putBlob(ctx, archiveKey(namespace, blob.Digest), blob, content)
}

// OpenArchive implements Files.
func (s *Store) OpenArchive(ctx context.Context, namespace string, digest Digest) (io.ReadCloser, error) {
	if err := s.begin(ctx, ValidateNamespace(namespace), digest.Validate()); err != nil {
		return nil, err
	}
	content, err := s.backend.Open(ctx, archiveKey(namespace, digest))
	if errors.Is(err, ErrNotFound) {
		return nil, fmt.Errorf("archive %s of namespace %s is %w; run the script again to store it", digest, namespace, ErrNotFound)
	} else if err != nil {
		return nil, err
	}
	return Verify(content, digest), nil
}

// RemoveUnusedArchives deletes the archives that were stored before a time and that no record names.
func (s *Store) RemoveUnusedArchives(ctx context.Context, namespace string, before time.Time) error {
	if err := s.begin(ctx, ValidateNamespace(namespace)); err != nil {
		return err
	}
	defer s.namespaces.lock(namespace)()
	archives, err := s.backend.List(ctx, path.Join(archivesFolder, namespace))
	if err != nil {
		return err
	}
	archives = slices.DeleteFunc(archives, func(archive Object) bool { return !archive.ModifiedAt.Before(before) })
	return s.deleteArchives(ctx, Job{Namespace: namespace}, keysOf(archives))
}

// deleteArchives deletes those of keys that no job but the one leaving names.
// The caller holds the namespace's lock.
func (s *Store) deleteArchives(ctx context.Context, leaving Job, keys []string) error {
	if len(keys) == 0 {
		return nil
	}
	records, err := s.records(ctx, leaving.Namespace, "")
	if err != nil {
		return err
	}
	named := map[string]bool{}
	for _, record := range records {
		if record.Job == leaving {
			continue
		}
		for _, digest := range record.Archives {
			named[archiveKey(record.Namespace, digest)] = true
		}
	}
	return s.backend.Delete(ctx, slices.DeleteFunc(keys, func(key string) bool { return named[key] })...)
}
