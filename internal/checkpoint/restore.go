package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"slices"
	"time"

	"github.com/trainyard-ml/trainyard/internal/bounded"
	"github.com/trainyard-ml/trainyard/internal/store"
	"github.com/trainyard-ml/trainyard/internal/workspace"
)

// maxLinkTarget is the longest path that a link may lead to.
const maxLinkTarget = 4096

// Restore fills the folder with the job's checkpoint, and returns when that was
// written, or zero if there is none. After a failure it may be called again.
func (k *Keeper) Restore(ctx context.Context) (time.Time, error) {
	journals, err := k.Store.Journals(ctx, k.Job)
	if err != nil {
		return time.Time{}, err
	}
	set := Choose(journals)
	if k.WithGroup {
		set = chooseBefore(journals, k.Replica, k.Attempt)
	}
	entries := set.Entries(journals)
	if err := k.fill(ctx, entries); errors.Is(err, store.ErrNotFound) { // a replica that runs on has saved a newer one
		return time.Time{}, fmt.Errorf("%w: %s", store.ErrUnavailable, err.Error())
	} else if err != nil {
		return time.Time{}, err
	}
	if writer, at := set.passedOver(journals, k.Attempt); writer != "" {
		k.Say("what %s saved at %s is passed over, as another replica that writes checkpoints had no share in it", writer, at.UTC().Format(time.RFC3339))
	}
	if k.inherit(journals, set, entries) {
		// From here on the store refuses earlier attempts, and has nothing that they wrote after this set.
		err = k.commit(ctx)
	}
	return set.At, err
}

func (k *Keeper) fill(ctx context.Context, entries []Entry) error {
	if err := errors.Join(os.RemoveAll(k.Folder), os.MkdirAll(k.Folder, 0o777)); err != nil {
		return err
	}
	root, err := os.OpenRoot(k.Folder)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	return store.InParallel(ctx, parallelTransfers, len(entries), func(ctx context.Context, i int) error {
		entry := entries[i]
		open := func(store.File) (io.ReadCloser, error) {
			return k.Store.OpenCheckpointFile(ctx, k.Job, entry.Replica, entry.Digest)
		}
		if entry.Link {
			return fetchLink(root, entry.File, open)
		}
		return workspace.Fetch(root, entry.File, open)
	})
}

func fetchLink(root *os.Root, file store.File, open workspace.Opener) error {
	content, err := open(file)
	if err != nil {
		return err
	}
	defer func() { _ = content.Close() }()
	target, err := bounded.ReadAll(content, maxLinkTarget)
	if err != nil {
		return fmt.Errorf("the target of the link %s: %w", file.Path, err)
	}
	return errors.Join(root.MkdirAll(path.Dir(file.Path), 0o777), root.Symlink(string(target), file.Path))
}

// inherit takes up the replica's journal where the set leaves it, and reports whether there was one.
func (k *Keeper) inherit(journals []store.Journal, set Set, entries []Entry) bool {
	k.borrowed, k.lingering, k.removed = nil, map[string]bool{}, map[string]time.Time{}
	start := k.lookAt(nil)
	k.journal = store.Journal{Replica: k.Replica, Attempt: k.Attempt}
	k.borrowed, k.stored, k.storedLogs, k.parts, k.current = listing{}, map[string]saved{}, map[string]saved{}, nil, nil
	for _, entry := range entries {
		found, own := start.files, k.stored
		if isLog(entry.Path) {
			found, own = start.logs, k.storedLogs
		}
		if entry.Replica == k.Replica {
			own[entry.Path] = saved{entry.File, found[entry.Path]}
		} else {
			k.borrowed[entry.Path] = found[entry.Path]
			delete(found, entry.Path)
		}
	}
	k.journal.Logs = filesOf(k.storedLogs)
	for _, journal := range journals {
		k.company = k.company || journal.Replica != k.Replica && len(journal.Parts) > 0
		for _, part := range journal.Parts {
			if part.Attempt < k.Attempt || journal.Replica == k.Replica { // this machine's clock may be behind the last one's
				k.ahead = max(k.ahead, time.Until(part.From)+time.Millisecond)
			}
		}
	}
	k.pace = newRhythm(start, time.Now())
	k.began, k.taken = k.pace.from, start.files

	own := slices.IndexFunc(journals, func(journal store.Journal) bool { return journal.Replica == k.Replica })
	if own < 0 {
		return false
	}
	parts := journals[own].Parts
	var base store.Part
	if i, chosen := set.parts[k.Replica]; chosen {
		// It counts for this set, and for nothing that is written from now on.
		base = parts[i]
		base.Until, base.Last, base.Chosen = proof(base, set.At), false, true
		k.pace.large.wrote = volume{base.WroteFiles, base.WroteBytes}
		maps.Copy(k.removed, base.Removed)
	} else if len(parts) > 0 && isBlank(parts[0]) { // it is why the others' parts were not chosen
		base = parts[0]
	} else {
		return true
	}
	k.current = k.newPart(k.began)
	k.current.Inherited, k.current.Files = true, filesOf(k.stored)
	k.parts = []*store.Part{&base, k.current}
	return true
}
