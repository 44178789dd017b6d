package checkpoint

import (
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/trainyard-ml/trainyard/internal/store"
)

// noteLingering leaves out a small file that stays open while checkpoints are written beside it, such as a database.
func (k *Keeper) noteLingering(l look, now time.Time) {
	since := map[string]time.Time{}
	for name := range l.open {
		if since[name] = k.openSince[name]; since[name].IsZero() {
			since[name] = now
		}
	}
	for written, file := range l.files {
		began, wasOpen := k.openSince[written]
		if l.open[written] || file == k.pace.files[written] && !wasOpen {
			continue
		}
		if !wasOpen {
			began = now
		}
		for name, opened := range since {
			if began.Sub(opened) >= longestPause && l.files[name].size < file.size/minorRatio && !k.lingering[name] {
				k.lingering[name] = true
				k.Say("warning: %q stays open, so it is left out of the checkpoints; close it, or if it is a log, end its name with .log", name)
			}
		}
	}
	k.openSince = since
}

// noteRemoved remembers the folders that the checkpoint before had, and this one has not.
func (k *Keeper) noteRemoved() {
	folders := foldersOf(k.pace.files)
	k.removed = maps.Clone(k.removed) // parts share it
	maps.DeleteFunc(k.removed, func(folder string, _ time.Time) bool { return folders[folder] })
	for folder := range foldersOf(k.pace.whole) {
		if _, err := os.Lstat(filepath.Join(k.Folder, folder)); !folders[folder] && err != nil {
			k.removed[folder] = k.pace.from.Add(k.ahead).Round(0)
		}
	}
	byAge := slices.SortedFunc(maps.Keys(k.removed), func(a, b string) int { return k.removed[a].Compare(k.removed[b]) })
	for _, folder := range byAge[:max(0, len(byAge)-store.MaxRemoved)] {
		delete(k.removed, folder)
	}
}

// removed lists the folders that a set's replicas have removed, and when.
type removed map[string]time.Time

func (s Set) removed(journals []store.Journal) removed {
	all := removed{}
	for _, journal := range journals {
		if i, found := s.parts[journal.Replica]; found {
			for folder, at := range journal.Parts[i].Removed {
				if at.After(all[folder]) {
					all[folder] = at
				}
			}
		}
	}
	return all
}

// covers reports whether a file would have gone with its folder, had all replicas shared one disk.
func (r removed) covers(file store.File) bool {
	for folder := path.Dir(file.Path); folder != "."; folder = path.Dir(folder) {
		if r[folder].After(file.ModifiedAt) {
			return true
		}
	}
	return false
}

// followRemovals deletes our shards of the checkpoints that another replica has removed, as scripts leave that to rank 0.
func (k *Keeper) followRemovals(gone removed) {
	for name, file := range k.stored {
		full := filepath.Join(k.Folder, name)
		if k.halted != nil || !gone.covers(file.File) {
			continue
		}
		if info, err := os.Lstat(full); err != nil || stampOf(info) != file.stamp || os.Remove(full) != nil {
			continue
		}
		k.pace.forget(name)
		delete(k.taken, name)
		for folder := path.Dir(name); !gone[folder].IsZero(); folder = path.Dir(folder) {
			_ = os.Remove(filepath.Join(k.Folder, folder)) // unless it holds more
		}
	}
}
