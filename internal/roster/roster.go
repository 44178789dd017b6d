// Package roster keeps a row for each run of a namespace, fed by watches under one person's rights,
// so that a list of thousands costs the API server nothing.
package roster

import (
	"context"
	"slices"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// idleAfter is how long a namespace other than the usual one is watched after it was last asked for.
	idleAfter = 10 * time.Minute
	// maxFeeds is how many namespaces are watched at once.
	maxFeeds = 8
)

// Roster holds nothing until it is asked.
type Roster struct {
	api   client.WithWatch
	usual string

	mu    sync.Mutex
	feeds map[string]*feed
}

// New returns one that reads through a client. Once asked for, the usual namespace is watched for good, so that its list never waits again.
// If that is empty, the person must have the same rights in every namespace, as one set of watches then serves them all.
func New(api client.WithWatch, usual string) *Roster {
	return &Roster{api: api, usual: usual, feeds: map[string]*feed{}}
}

// Rows returns the runs of a namespace, or of all if it is empty, in no order, and the kinds that the person may not list.
// The first call waits for them to be read. Rows are shared, and never change.
func (r *Roster) Rows(ctx context.Context, namespace string) (rows []*Row, denied []string, err error) {
	watched := namespace
	if r.usual == "" {
		watched = ""
	}
	f := r.feedOf(watched)
	select {
	case <-ctx.Done():
		return nil, nil, ctx.Err()
	case <-f.listed:
	}
	if rows, denied, err = f.snapshot(); err != nil {
		r.drop(f) // the next call starts afresh, with the rights of that moment
	} else if watched != namespace {
		rows = slices.DeleteFunc(rows, func(row *Row) bool { return row.Namespace != namespace })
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
		f.idle = time.AfterFunc(idleAfter, func() { r.drop(f) })
		r.feeds[namespace] = f
	}
	if f.usedAt = time.Now(); namespace == r.usual {
		f.idle.Stop()
	} else {
		f.idle.Reset(idleAfter)
	}
	return f
}

func (r *Roster) makeRoom() {
	var oldest *feed
	for _, f := range r.feeds {
		if f.namespace != r.usual && (oldest == nil || f.usedAt.Before(oldest.usedAt)) {
			oldest = f
		}
	}
	if len(r.feeds) == maxFeeds {
		delete(r.feeds, oldest.namespace)
		oldest.end()
	}
}

func (r *Roster) drop(f *feed) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if f.end(); r.feeds[f.namespace] == f {
		delete(r.feeds, f.namespace)
	}
}
