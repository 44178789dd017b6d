package checkpoint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/trainyard-ml/trainyard/internal/store"
)

const (
	parallelTransfers = 4
	// Of the checkpoints in one slot of the clock only the first is saved, and the last if it stays. So
	// replicas that cannot save every one save the same ones. A slot doubles until a save fits it twice.
	slotAlone, slotInCompany = 2 * time.Second, 8 * time.Second
	// syncInterval is how often a replica that has written tells the store that its part still stands.
	syncInterval = 10 * time.Second
	retryDelay   = 3 * time.Second
	logInterval  = time.Minute
	// warnAfter is how long a folder may go unsaved without a word.
	warnAfter = 3 * time.Minute
)

// Keeper keeps one replica's checkpoint folder. Call Restore, Watch, perhaps Halt, and then End and Flush.
type Keeper struct {
	Store   store.Checkpoints
	Job     store.Job
	Replica string
	Attempt int
	// WithGroup says that all replicas start now, in an attempt that is new.
	WithGroup bool
	// Folder is the script's. Stage holds copies on their way to the store.
	Folder, Stage string
	// Say tells the user something.
	Say func(format string, args ...any)

	// journal, stored and storedLogs belong to whoever saves, which one goroutine does at a time.
	journal            store.Journal
	stored, storedLogs map[string]saved
	// borrowed are the files that came from other replicas. They are not ours to save or delete, until they are written to.
	borrowed listing
	began    time.Time
	// ahead is added to this machine's times.
	ahead time.Duration
	// company says that other replicas write too.
	company bool
	// took is how long the last save took.
	took time.Duration
	// unsent says that the store may not have the journal as it is.
	unsent bool
	stop   func()

	mu   sync.Mutex
	pace *rhythm
	// openSince says when the open files were first seen so. Those that linger are left out.
	openSince map[string]time.Time
	lingering map[string]bool
	// removed holds the folders that the script has removed.
	removed map[string]time.Time
	// moved says that the store has yet to hear that the last part is over.
	moved bool
	// parts are the journal's, and current the one that the folder still equals, if any.
	parts   []*store.Part
	current *store.Part
	// taken is the folder as it was last saved, and takenFrom when it became so.
	taken     listing
	takenFrom time.Time
	// flaw says why the folder as it is was not accepted.
	flaw   string
	halted *halt
	// final says that the folder is to be saved as the ranks left it, and last that they wrote it as they ended.
	final, last bool
}

// Watch saves checkpoints as they are written. It calls replaced if it learns that this replica has been.
func (k *Keeper) Watch(replaced func(error)) {
	k.look()
	k.pace.from, k.pace.large.from = k.pace.seen, k.pace.seen // installing packages was no rest
	var working sync.WaitGroup
	ended, looked := make(chan struct{}), make(chan struct{}, 1)
	k.stop = sync.OnceFunc(func() { close(ended); working.Wait() })
	working.Go(func() {
		defer close(looked)
		for delay := lookInterval; ; {
			select {
			case <-ended:
				return
			case <-time.After(delay):
			}
			k.mu.Lock()
			start := time.Now()
			k.observe()
			delay = min(max(lookInterval, 20*time.Since(start)), longestPause/2)
			k.mu.Unlock()
			select {
			case looked <- struct{}{}:
			default:
			}
		}
	})
	working.Go(func() {
		if err := k.saveMeanwhile(looked); err != nil {
			replaced(err)
		}
	})
}

// observe looks at the folder, while the ranks are well.
func (k *Keeper) observe() {
	if k.halted != nil {
		return
	}
	k.look()
	if k.flaw == "" && k.pace.ripe() && k.examine() {
		k.noteRemoved()
		k.pace.accept()
	}
}

func (k *Keeper) look() {
	// What is seen was so at least until the look began.
	now := time.Now()
	l := k.lookAt(k.pace.whole)
	k.noteLingering(l, now)
	if !k.pace.observe(l, now) {
		if k.current != nil {
			k.current.Over, k.moved = true, true
		}
		if len(k.parts) == 0 {
			k.announce(now)
		}
		k.current, k.flaw = nil, ""
	} else if k.current != nil && k.halted == nil {
		k.current.Until = now.Add(k.ahead)
	}
}

// announce keeps the other replicas' first checkpoint from counting before this one's share of it is stored.
func (k *Keeper) announce(now time.Time) {
	blank := k.newPart(k.began)
	blank.Inherited, blank.Until = true, now.Add(k.ahead)
	k.parts = []*store.Part{blank}
}

func (k *Keeper) examine() bool {
	if name := cutShort(k.Folder, k.pace.files, k.pace.whole); name != "" {
		k.flaw = fmt.Sprintf("%q lacks its end", name)
	}
	return k.flaw == ""
}

func (k *Keeper) newPart(from time.Time) *store.Part {
	until := k.pace.seen
	if k.halted != nil && !from.After(k.halted.at) {
		until = k.halted.at
	}
	return &store.Part{
		Attempt: k.Attempt, From: from.Add(k.ahead).Round(0), Until: until.Add(k.ahead), Removed: k.removed,
		LogFolders: slices.Sorted(maps.Keys(foldersOf(k.pace.logs))), WroteFiles: k.pace.large.wrote.files, WroteBytes: k.pace.large.wrote.bytes,
	}
}

// due reports whether the folder holds a checkpoint that is to be saved now.
func (k *Keeper) due() bool {
	if k.halted != nil || !k.pace.dirty.IsZero() || k.current != nil || len(k.parts) == 0 {
		return false
	}
	slot := slotAlone
	if k.company {
		slot = slotInCompany
	}
	for slot < 2*k.took {
		slot *= 2
	}
	return !k.pace.from.Truncate(slot).Equal(k.takenFrom.Truncate(slot)) || k.pace.stood() >= slot
}

// Halt is called when the ranks begin to end, unless they succeed. Only the first call counts.
func (k *Keeper) Halt(cause Cause) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.halted == nil {
		k.look()
		k.halted = k.pace.halt(cause)
	}
}

// End is called once the ranks are gone. Without a Halt they have succeeded.
func (k *Keeper) End(end Ending) {
	k.mu.Lock()
	k.look()
	if k.halted == nil {
		k.halted, k.final, k.last = k.pace.halt(Stopped), k.pace.obstacle == "", true
	} else {
		k.final, k.last = k.pace.trusts(k.halted, end)
	}
	if k.final = k.final && k.examine(); !k.final && !maps.Equal(k.pace.files, k.taken) {
		k.Say("a restart gets the checkpoint before the last changes to its folder: %s", cmp.Or(k.pace.obstacle, k.flaw, k.halted.obstacle, "the script may not have finished them"))
	} else if k.final {
		k.noteRemoved()
		k.pace.large.accept()
	}
	k.mu.Unlock()
	k.stop()
}

// Flush saves what End found. After a failure it may be called again.
func (k *Keeper) Flush(ctx context.Context) error {
	if k.unsent {
		if err := k.commit(ctx); err != nil {
			return err
		}
	}
	if k.final && k.current == nil && len(k.parts) > 0 {
		if err := k.savePart(ctx, true); errors.Is(err, errMoved) {
			k.Say("warning: a process of the script still writes to the checkpoint folder, so a restart gets the checkpoint before")
		} else if err != nil {
			return err
		}
	}
	if k.current != nil && k.final {
		k.current.Last = k.last
	}
	if _, err := k.saveLogs(ctx); err != nil || len(k.parts)+len(k.journal.Logs) == 0 && !k.unsent {
		return err
	}
	k.journal.EndedAt = time.Now().Add(k.ahead)
	if err := k.commit(ctx); err != nil {
		return err
	}
	_, _ = k.prune(ctx) // it only saves space
	return nil
}

// Saved reports whether Flush has left nothing of the folder out but its drafts.
func (k *Keeper) Saved() bool { return k.current != nil && len(k.lingering) == 0 }

func filesOf(files map[string]saved) []store.File {
	list := []store.File{}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		list = append(list, files[name].File)
	}
	return list
}
