package store

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
)

// Register implements Files. A record that exists gains the archives that it did not name.
func (s *Store) Register(ctx context.Context, record Record) ([]Digest, error) {
	if err := s.begin(ctx, record.Validate()); err != nil {
		return nil, err
	}
	defer s.namespaces.lock(record.Namespace)()
	stored, err := s.Record(ctx, record.Job)
	changed := errors.Is(err, ErrNotFound)
	if changed {
		stored = record
	} else if err != nil {
		return nil, err
	}
	var missing []Digest
	for _, digest := range record.Archives {
		if !slices.Contains(stored.Archives, digest) {
			stored.Archives, changed = append(stored.Archives, digest), true
		}
		if has, err := s.has(ctx, archiveKey(record.Namespace, digest)); err != nil {
			return nil, err
		} else if !has && !slices.Contains(missing, digest) {
			missing = append(missing, digest)
		}
	}
	if !changed {
		return missing, nil
	}
	data, err := json.Marshal(stored)
	if err = cmp.Or(err, stored.Validate()); err != nil {
		return nil, err
	}
	return missing, s.putBytes(ctx, record.recordKey(), data)
}

// Record returns a job's record, or ErrNotFound.
func (s *Store) Record(ctx context.Context, job Job) (Record, error) {
	if err := s.begin(ctx, job.Validate()); err != nil {
		return Record{}, err
	}
	var record Record
	err := s.readJSON(ctx, job.recordKey(), MaxRecordSize, &record)
	if errors.Is(err, ErrNotFound) {
		err = unregistered(job)
	}
	return record, err
}

func unregistered(job Job) error {
	return fmt.Errorf("job %s/%s is %w: it was removed, or never registered; run it again", job.Namespace, job.Name, ErrNotFound)
}

func (s *Store) records(ctx context.Context, namespace, name string) ([]Record, error) {
	objects, err := s.backend.List(ctx, path.Join(recordsFolder, namespace, name))
	if err != nil {
		return nil, err
	}
	records, err := mapInParallel(objects, func(object Object) (record Record, err error) {
		if err = s.readJSON(ctx, object.Key, MaxRecordSize, &record); errors.Is(err, ErrNotFound) {
			err = nil // removed since it was listed
		}
		return record, err
	})
	return slices.DeleteFunc(records, func(record Record) bool { return record.UID == "" }), err
}

// Jobs implements Files.
func (s *Store) Jobs(ctx context.Context, namespace, name string) ([]Usage, error) {
	if err := s.begin(ctx, ValidateNamespace(namespace), validateJobName(cmp.Or(name, "any"))); err != nil {
		return nil, err
	}
	records, err := s.records(ctx, namespace, name)
	if err != nil {
		return nil, err
	}
	jobs, err := mapInParallel(records, func(record Record) (Usage, error) {
		files, err := s.backend.List(ctx, record.folder())
		usage := Usage{Record: record, UpdatedAt: record.CreatedAt}
		for _, file := range files {
			usage.Bytes += file.Size
			if file.ModifiedAt.After(usage.UpdatedAt) {
				usage.UpdatedAt = file.ModifiedAt
			}
		}
		return usage, err
	})
	slices.SortFunc(jobs, func(a, b Usage) int {
		return cmp.Or(a.CreatedAt.Compare(b.CreatedAt), a.UpdatedAt.Compare(b.UpdatedAt), cmp.Compare(a.UID, b.UID))
	})
	return jobs, err
}

// Namespaces lists, in order, those that have records or archives.
func (s *Store) Namespaces(ctx context.Context) ([]string, error) {
	if err := s.begin(ctx); err != nil {
		return nil, err
	}
	var names []string
	for _, folder := range []string{recordsFolder, archivesFolder} {
		objects, err := s.backend.List(ctx, folder)
		if err != nil {
			return nil, err
		}
		for _, object := range objects {
			if parts := strings.Split(object.Key, "/"); len(parts) > 2 {
				names = append(names, parts[1])
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// Remove implements Files. Removing what is not there succeeds.
func (s *Store) Remove(ctx context.Context, job Job) error {
	if err := s.begin(ctx, job.Validate()); err != nil {
		return err
	}
	// The record outlasts the files, so that an interrupted removal can be repeated.
	if err := s.forgetResults(ctx, job); err != nil {
		return err
	}
	if err := s.deleteFiles(ctx, job); err != nil {
		return err
	}
	if err := s.unregister(ctx, job); err != nil {
		return err
	}
	return s.deleteFiles(ctx, job) // those written meanwhile
}

func (s *Store) deleteFiles(ctx context.Context, job Job) error {
	files, err := s.backend.List(ctx, job.folder())
	if err != nil {
		return err
	}
	return s.backend.Delete(ctx, keysOf(files)...)
}

func (s *Store) unregister(ctx context.Context, job Job) error {
	defer s.namespaces.lock(job.Namespace)()
	record, err := s.Record(ctx, job)
	if errors.Is(err, ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	var archives []string
	for _, digest := range record.Archives {
		archives = append(archives, archiveKey(job.Namespace, digest))
	}
	if err := s.deleteArchives(ctx, job, archives); err != nil {
		return err
	}
	return s.backend.Delete(ctx, job.recordKey())
}

func (s *Store) requireRecord(ctx context.Context, job Job) error {
	has, err := s.has(ctx, job.recordKey())
	if err == nil && !has {
		return unregistered(job)
	}
	return err
}

// whileRegistered writes one of a job's keys, and takes it back if the job was removed meanwhile.
func (s *Store) whileRegistered(ctx context.Context, job Job, key string, write func() error) error {
	if err := s.requireRecord(ctx, job); err != nil {
		return err
	}
	if err := write(); err != nil {
		return err
	}
	err := s.requireRecord(ctx, job)
	if errors.Is(err, ErrNotFound) {
		return cmp.Or(s.backend.Delete(ctx, key), err)
	}
	return err
}
