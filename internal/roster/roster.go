// Package roster keeps a row for each run of a namespace, fed by watches under one person's rights,
// so that a list of thousands costs the API server nothing.
package roster

import (
	"context"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// idleAfter is how long a namespace is watched after it was last asked for.
	idleAfter = 10 * time.Minute
	// maxFeeds is how many namespaces are watched at once.
	maxFeeds = 8
)

// Roster holds nothing until it is asked.
type Roster struct {
	api client.WithWatch

	mu    sync.Mutex
	feeds map[string]*feed
}

// New returns one that reads through a client.
func New(api client.WithWatch) *Roster { return &Roster{api: api, feeds: map[string]*feed{}} }

// Rows returns the runs of a namespace, or of all if it is empty, in no order, and the kinds that the person may not list.
// The first call waits for them to be read. Rows are shared, and never change.
func (r *Roster) Rows(ctx context.Context, namespace string) (rows []*Row, denied []string, err error) {
	f := r.feedOf(namespace)
	select {
	case <-ctx.Done():
		return nil, nil, ctx.Err()
	case <-f.listed:
	}
	if rows, denied, err = f.snapshot(); err != nil {
		r.drop(namespace, f) // the next call starts afresh, with the rights of that moment
	}
	return rows, denied, err
}

func (r *Roster) feedOf(namespace string) *feed {
	r.mu.Lock()
	defer r.mu.Unlock()
	f := r.feeds[namespace]
	if f == nil {
		r.makeRoom()
		f = startFeed(r.api, namespace)
		f.idle = time.AfterFunc(idleAfter, func() { r.drop(namespace, f) })
		r.feeds[namespace] = f
	}
	f.idle.Reset(idleAfter)
	f.usedAt = time.Now()
	return f
}

func (r *Roster) makeRoom() {
	var oldest *feed
	for _, f := range r.feeds {
		if oldest == nil || f.usedAt.Before(oldest.usedAt) {
			oldest = f
		}
	}
	if len(r.feeds) == maxFeeds {
		delete(r.feeds, oldest.namespace)
		oldest.end()
	}
}

func (r *Roster) drop(namespace string, f *feed) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if f.end(); r.feeds[namespace] == f {
		delete(r.feeds, namespace)
	}
}
