package roster

import (
	"context"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// recheckEvery is how long a watch lasts. The API server checks rights only when one begins.
	recheckEvery = 15 * time.Second
	relistAfter  = 2 * time.Second
	// listPage bounds how many whole objects are in memory.
	listPage = 500
	// listTimeout is for each page.
	listTimeout = time.Minute
)

// source lists and watches one kind. Unlike an informer it holds no object, and gives all up when it is refused.
type source struct {
	api       client.WithWatch
	namespace string
	// label, if set, is one that the objects must have.
	label   string
	newList func() client.ObjectList
	// change gets nil for an object that is gone.
	change func(uid, owner types.UID, object client.Object)
	// report gets nil after a list that succeeded.
	report func(error)

	// owners has each object that change knows of.
	owners map[types.UID]types.UID
}

// follow returns once each source has been listed or has failed. They go on until ctx ends.
func follow(ctx context.Context, sources []source) {
	var listing sync.WaitGroup
	for _, s := range sources {
		listing.Add(1)
		go s.run(ctx, sync.OnceFunc(listing.Done))
	}
	listing.Wait()
}

func (s *source) run(ctx context.Context, listed func()) {
	for s.owners = map[types.UID]types.UID{}; ; {
		version, err := s.list(ctx)
		if err != nil {
			s.keepOnly(nil)
		}
		s.report(err)
		listed()
		pause := recheckEvery
		if err == nil {
			// Whatever ends the watches, the next list tells whether it lasts.
			s.watchFrom(ctx, version)
			pause = relistAfter
		}
		if rest(ctx, pause); ctx.Err() != nil {
			return
		}
	}
}

func (s *source) watchFrom(ctx context.Context, version string) {
	for ctx.Err() == nil {
		began := time.Now()
		var err error
		if version, err = s.watch(ctx, version); err != nil {
			return
		}
		rest(ctx, time.Second-time.Since(began)) // a proxy may end each at once
	}
}

func rest(ctx context.Context, span time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(span):
	}
}

func (s *source) options(raw *metav1.ListOptions) []client.ListOption {
	options := []client.ListOption{&client.ListOptions{Namespace: s.namespace, Raw: raw}}
	if s.label != "" {
		options = append(options, client.HasLabels{s.label})
	}
	return options
}

func (s *source) list(ctx context.Context) (version string, _ error) {
	seen := map[types.UID]bool{}
	for next := ""; ; {
		list := s.newList()
		asking, cancel := context.WithTimeout(ctx, listTimeout)
		err := s.api.List(asking, list, append(s.options(nil), client.Limit(listPage), client.Continue(next))...)
		if cancel(); err != nil {
			return "", err
		}
		_ = meta.EachListItem(list, func(item runtime.Object) error { // it is a list
			seen[item.(client.Object).GetUID()] = true
			s.put(item.(client.Object))
			return nil
		})
		if next = list.GetContinue(); next == "" {
			s.keepOnly(seen)
			return list.GetResourceVersion(), nil
		}
	}
}

// watch returns the version to go on from.
func (s *source) watch(ctx context.Context, version string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*recheckEvery) // a connection may die in silence
	defer cancel()
	changes, err := s.api.Watch(ctx, s.newList(), s.options(&metav1.ListOptions{ResourceVersion: version, AllowWatchBookmarks: true, TimeoutSeconds: new(int64(recheckEvery.Seconds()))})...)
	if err != nil {
		return "", err
	}
	defer changes.Stop()
	for change := range changes.ResultChan() {
		object, isObject := change.Object.(client.Object)
		if change.Type == watch.Error || !isObject {
			return "", apierrors.FromObject(change.Object)
		}
		if version = object.GetResourceVersion(); change.Type == watch.Deleted {
			s.remove(object.GetUID())
		} else if change.Type != watch.Bookmark {
			s.put(object)
		}
	}
	return version, ctx.Err()
}

func (s *source) put(object client.Object) {
	uid, owner := object.GetUID(), ownerOf(object)
	if earlier, known := s.owners[uid]; known && earlier != owner {
		s.remove(uid)
	}
	s.owners[uid] = owner
	s.change(uid, owner, object)
}

func (s *source) remove(uid types.UID) {
	s.change(uid, s.owners[uid], nil)
	delete(s.owners, uid)
}

func (s *source) keepOnly(kept map[types.UID]bool) {
	for uid := range s.owners {
		if !kept[uid] {
			s.remove(uid)
		}
	}
}
