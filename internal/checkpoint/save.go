package checkpoint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/trainyard-ml/trainyard/internal/store"
)

const (
	// keptParts is the most parts that a replica offers while it waits for the others'.
	keptParts = 10
	// startWindow is how long the set that an attempt began with is kept for replicas that start late.
	startWindow = 10 * time.Minute
)

// saveMeanwhile acts on each look until there are no more. Its only error is store.ErrSuperseded.
func (k *Keeper) saveMeanwhile(looked <-chan struct{}) error {
	// A save under way is finished, as it may be the last good one.
	ctx := context.Background()
	var synced, retry time.Time
	logged, matched := time.Now(), time.Now()
	failing, warned := false, false
	for range looked {
		if time.Now().Before(retry) {
			continue
		}
		k.mu.Lock()
		due, writes, dirty := k.due(), len(k.parts) > 0, k.pace.dirty
		obstacle := cmp.Or(k.pace.obstacle, k.flaw, "the script never leaves it alone")
		moved := k.moved && k.company
		k.mu.Unlock()
		sync := k.unsent || moved || writes && (len(k.journal.Parts) == 0 || time.Since(synced) >= syncInterval)
		var err error
		if sync {
			err = k.commit(ctx)
		}
		if err == nil && due {
			if err = k.savePart(ctx, false); errors.Is(err, errMoved) {
				err = nil
			}
		}
		if err == nil && (k.unsent || time.Since(logged) >= logInterval) {
			logged = time.Now()
			var changed bool
			if changed, err = k.saveLogs(ctx); err == nil && (changed || k.unsent) {
				sync, err = true, k.commit(ctx)
			}
		}
		if err == nil && sync {
			var chosen bool
			if chosen, err = k.prune(ctx); chosen {
				matched = time.Now()
			}
			synced = time.Now()
		}
		switch {
		case errors.Is(err, store.ErrSuperseded):
			return err
		case err != nil:
			if !failing {
				k.Say("training goes on, but its checkpoints cannot be saved for now: %v", err)
			}
			retry = time.Now().Add(max(retryDelay, k.took))
		case warned:
		case !dirty.IsZero() && time.Since(dirty) > warnAfter:
			warned = true
			k.Say("warning: the checkpoint folder has not been saved for %d minutes: %s", warnAfter/time.Minute, obstacle)
		case !writes:
			matched = time.Now()
		case time.Since(matched) > warnAfter:
			warned = true
			k.Say("warning: for %d minutes no checkpoint has been complete on all the replicas that write; let them write at the same step and at most once a second, or use a shared volume", warnAfter/time.Minute)
		}
		failing = err != nil
	}
	return nil
}

// savePart stores the folder's files and adds them to the journal. Unless the ranks have ended, it first looks again.
func (k *Keeper) savePart(ctx context.Context, ended bool) error {
	start := time.Now()
	k.mu.Lock()
	if k.observe(); !ended && !k.due() {
		k.mu.Unlock()
		return nil
	}
	files, from := k.pace.files, k.pace.from
	if len(files) == 0 && !slices.ContainsFunc(k.parts, func(part *store.Part) bool { return !isBlank(*part) }) {
		// It only had a scratch file, as Keras's workers do, and must not hold up those that write.
		k.parts, k.taken, k.unsent = nil, files, true
		k.mu.Unlock()
		return nil
	}
	held, err := hold(k.Folder, files, k.stored)
	if err == nil && !maps.Equal(k.lookAt(files).files, files) {
		held.release()
		err = errMoved
	}
	part := k.newPart(from)
	if err == nil {
		k.current = part
	}
	k.mu.Unlock()
	if err != nil {
		return err
	}

	err = k.upload(ctx, held)
	k.took = time.Since(start)
	if !ended { // the ranks may have died in the middle of it, and we not know yet
		time.Sleep(time.Until(from.Add(breath)))
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if err == nil && !ended && k.halted != nil && k.halted.cause != Stopped && k.halted.at.Sub(from) < breath {
		err = errMoved
	}
	if err != nil {
		k.current, k.unsent = nil, !errors.Is(err, errMoved)
		return err
	}
	part.Files = filesOf(held.files)
	k.parts, k.stored, k.taken, k.takenFrom, k.unsent = append(k.parts, part), held.files, files, from, true
	if len(k.parts) > keptParts { // the first two may be the one that the attempt began with, and the chosen one
		k.parts = slices.Delete(k.parts, 2, 3)
	}
	return nil
}

// saveLogs stores the logs that have changed, and reports whether any had.
func (k *Keeper) saveLogs(ctx context.Context) (bool, error) {
	k.mu.Lock()
	logs := k.pace.logs
	k.mu.Unlock()
	held, err := hold(k.Folder, logs, k.storedLogs)
	if errors.Is(err, errMoved) || err == nil && len(held.held) == 0 && len(logs) == len(k.storedLogs) {
		return false, nil
	}
	if err == nil {
		err = k.upload(ctx, held)
	}
	if err == nil {
		k.storedLogs, k.journal.Logs, k.unsent = held.files, filesOf(held.files), true
	}
	return err == nil, err
}

func (k *Keeper) upload(ctx context.Context, held *capture) error {
	defer func() { _ = os.RemoveAll(k.Stage) }()
	if err := errors.Join(os.RemoveAll(k.Stage), os.MkdirAll(k.Stage, 0o700)); err != nil {
		held.release()
		return err
	}
	copies, err := held.stage(k.Stage)
	if err != nil {
		return err
	}
	for _, file := range k.stored { // a renamed file need not be sent again
		delete(copies, file.Blob)
	}
	blobs := slices.Collect(maps.Keys(copies))
	return store.InParallel(ctx, parallelTransfers, len(blobs), func(ctx context.Context, i int) error {
		content, err := os.Open(copies[blobs[i]])
		if err != nil {
			return err
		}
		defer func() { _ = content.Close() }()
		return k.Store.PutCheckpointFile(ctx, k.Job, k.Replica, blobs[i], content)
	})
}

func (k *Keeper) commit(ctx context.Context) error {
	k.mu.Lock()
	k.journal.Parts, k.moved = make([]store.Part, len(k.parts)), false
	for i, part := range k.parts {
		k.journal.Parts[i] = *part
	}
	k.mu.Unlock()
	err := k.Store.CommitJournal(ctx, k.Job, k.journal)
	if k.unsent = err != nil; errors.Is(err, store.ErrNotFound) {
		return k.forgetUnstored(ctx, err)
	}
	return err
}

// forgetUnstored goes back to the journal that the store has. A commit that we
// gave up on may have arrived late, and freed content that we count on.
func (k *Keeper) forgetUnstored(ctx context.Context, cause error) error {
	journals, err := k.Store.Journals(ctx, k.Job)
	own := slices.IndexFunc(journals, func(journal store.Journal) bool { return journal.Replica == k.Replica })
	if err != nil || own < 0 {
		return cmp.Or(err, cause)
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.parts, k.current, k.stored, k.storedLogs, k.journal.Logs = nil, nil, nil, nil, journals[own].Logs
	for i := range journals[own].Parts {
		k.parts = append(k.parts, &journals[own].Parts[i])
	}
	return fmt.Errorf("%w: %s", store.ErrUnavailable, cause.Error())
}

// prune drops the parts that no restart would choose, and reports whether one would choose a recent one.
func (k *Keeper) prune(ctx context.Context) (bool, error) {
	journals, err := k.Store.Journals(ctx, k.Job)
	if err != nil {
		return false, err
	}
	k.company = slices.ContainsFunc(journals, func(journal store.Journal) bool { return journal.Replica != k.Replica && len(journal.Parts) > 0 })
	set := Choose(journals)
	chosen, found := set.parts[k.Replica]
	k.mu.Lock()
	count, first := len(k.parts), 0
	if found = found && chosen < count; found && chosen > 0 {
		if base := k.parts[0]; k.WithGroup && time.Since(k.began) < startWindow && (base.Attempt < k.Attempt || isBlank(*base)) {
			first = 1
		}
		k.parts[chosen].Chosen = true
		k.parts = slices.Delete(k.parts, first, chosen)
	}
	k.followRemovals(set.removed(journals))
	pruned := len(k.parts) < count
	recent := count == 0 || k.parts[len(k.parts)-1].Inherited || found && chosen == count-1 || time.Since(set.At) < lateness+2*syncInterval
	k.mu.Unlock()
	if pruned {
		err = k.commit(ctx)
	}
	return recent, err
}
