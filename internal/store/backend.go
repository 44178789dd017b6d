package store

import (
	"context"
	"io"
	"time"
)

// Backend holds bytes under keys, which are names joined by slashes.
type Backend interface {
	// Put replaces a key's bytes with the size bytes of content, at one moment.
	// If content fails, nothing changes and Put returns that error.
	Put(ctx context.Context, key string, content io.Reader, size int64) error
	// Open gives ErrNotFound for a key that is absent.
	Open(ctx context.Context, key string) (io.ReadCloser, error)
	// Stat gives ErrNotFound for a key that is absent.
	Stat(ctx context.Context, key string) (Object, error)
	// List returns all that is below a folder, at any depth and in any order.
	List(ctx context.Context, folder string) ([]Object, error)
	// Delete passes over keys that are absent.
	Delete(ctx context.Context, keys ...string) error
}

// Object is what a backend knows about one key.
type Object struct {
	Key        string
	Size       int64
	ModifiedAt time.Time
}

func keysOf(objects []Object) []string {
	keys := make([]string, len(objects))
	for i, object := range objects {
		keys[i] = object.Key
	}
	return keys
}
