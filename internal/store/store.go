package store

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
)

// Store is Files on a Backend.
type Store struct {
	backend Backend
	// formatKnown says that the backend is marked with a format that we understand.
	formatKnown atomic.Bool
	// namespaces guards which archives are named; replicas, which content is.
	namespaces, replicas, drafts locks
	// A log is kept as at most logChunks chunks of at most chunkSize bytes.
	chunkSize, logChunks int
	committed            atomic.Pointer[func(Job, string)]
}

var _ Files = (*Store)(nil)

// New returns the store on a backend, without touching that yet.
func New(backend Backend) *Store {
	return &Store{backend: backend, chunkSize: MaxLogChunk, logChunks: 1024}
}

// Check reports whether the store can be read and written.
func (s *Store) Check(ctx context.Context) error {
	if err := s.CheckFormat(ctx); err != nil {
		return err
	}
	return s.writeFormat(ctx)
}

// begin starts every operation. It returns the first fault among the arguments, or that of the format.
func (s *Store) begin(ctx context.Context, faults ...error) error {
	if err := cmp.Or(faults...); err != nil || s.formatKnown.Load() {
		return err
	}
	return s.CheckFormat(ctx)
}

// CheckFormat reports whether this release can use the store. It writes nothing.
func (s *Store) CheckFormat(ctx context.Context) error {
	data, err := s.read(ctx, formatKey, 64)
	if errors.Is(err, ErrNotFound) {
		return nil // the first write marks it
	} else if err != nil {
		return err
	}
	switch found, err := strconv.Atoi(strings.TrimSpace(string(data))); {
	case err != nil || found < 1:
		return fmt.Errorf("the file store's %q holds %q, so it is not Trainyard's; use a folder or prefix that holds nothing else", formatKey, data)
	case found > Format:
		return fmt.Errorf("%w: it has format %d, and this Trainyard knows only %d; upgrade Trainyard, or use another store", ErrNewer, found, Format)
	}
	s.formatKnown.Store(true)
	return nil
}

func (s *Store) writeFormat(ctx context.Context) error {
	mark := fmt.Sprintln(Format)
	err := s.backend.Put(ctx, formatKey, strings.NewReader(mark), int64(len(mark)))
	if err == nil {
		s.formatKnown.Store(true)
	}
	return err
}

func (s *Store) put(ctx context.Context, key string, content io.Reader, size int64) error {
	if !s.formatKnown.Load() {
		if err := s.writeFormat(ctx); err != nil {
			return err
		}
	}
	return s.backend.Put(ctx, key, content, size)
}

func (s *Store) putBytes(ctx context.Context, key string, data []byte) error {
	return s.put(ctx, key, bytes.NewReader(data), int64(len(data)))
}

func (s *Store) putBlob(ctx context.Context, key string, blob Blob, content io.Reader) error {
	checked := newUpload(content, blob)
	if checked.err != nil {
		return checked.err
	}
	err := s.put(ctx, key, checked, blob.Size)
	return cmp.Or(checked.err, err) // a backend may take the content's fault for its own
}

func (s *Store) read(ctx context.Context, key string, limit int) ([]byte, error) {
	return s.readInto(ctx, &bytes.Buffer{}, key, limit)
}

// readInto is read with a buffer that is used again.
func (s *Store) readInto(ctx context.Context, buffer *bytes.Buffer, key string, limit int) ([]byte, error) {
	content, err := s.backend.Open(ctx, key)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	buffer.Reset()
	if _, err = buffer.ReadFrom(io.LimitReader(content, int64(limit)+1)); buffer.Len() > limit {
		return nil, damaged(key, fmt.Errorf("it is longer than %d bytes", limit))
	}
	return buffer.Bytes(), err
}

func (s *Store) readJSON(ctx context.Context, key string, limit int, value interface{ Validate() error }) error {
	data, err := s.read(ctx, key, limit)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, value); err != nil {
		return damaged(key, err)
	}
	if err := value.Validate(); err != nil {
		return damaged(key, err)
	}
	return nil
}

type damagedError struct{ error }

func damaged(key string, cause error) error {
	return damagedError{fmt.Errorf("%s in the file store is damaged (%s); restore it from a backup, or delete it", key, cause.Error())}
}

func (s *Store) has(ctx context.Context, key string) (bool, error) {
	_, err := s.backend.Stat(ctx, key)
	if errors.Is(err, ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}

// locks is a fixed number of mutexes that any number of names share.
type locks [64]sync.Mutex

func (l *locks) lock(name string) (unlock func()) {
	mutex := &l[crc32.ChecksumIEEE([]byte(name))%uint32(len(l))]
	mutex.Lock()
	return mutex.Unlock
}
