// Package checkpoint brings a job's checkpoint folder back after a restart. Each
// replica watches a folder of its own and offers parts: its files, as they stood between
// two bursts of writing. A restart gets the newest parts that belong together.
package checkpoint

import (
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/trainyard-ml/trainyard/internal/store"
)

const (
	// lateness is how long after one replica has written a checkpoint another may still begin its share.
	lateness = 30 * time.Second
	// departure is how long after a replica's end the others must write for it to have left the job.
	departure = 5 * time.Minute
)

// Set is one checkpoint of a job.
type Set struct {
	// At is when its last file was written. It is zero if there is no checkpoint.
	At time.Time
	// parts holds, by replica, the index of its part in its journal.
	parts map[string]int
}

// Choose returns the newest set whose parts belong together. Dropping parts
// that it did not choose, or adding inherited ones, never changes its choice.
func Choose(journals []store.Journal) Set {
	var newest Set
	for _, journal := range journals {
		for _, part := range slices.Backward(journal.Parts) {
			if part.Inherited || !part.From.After(newest.At) {
				continue
			}
			if set, complete := setAt(journals, part); complete {
				newest = set
			}
		}
	}
	return newest
}

// setAt returns what each replica had when one wrote a part. Once that was
// settled, a replica that has only since begun to write has no say.
func setAt(journals []store.Journal, written store.Part) (Set, bool) {
	at, settled := written.From, written.Chosen
	set := Set{At: at, parts: map[string]int{}}
	for _, journal := range journals {
		if len(journal.Parts) == 0 {
			continue
		}
		i := len(journal.Parts) - 1
		for i >= 0 && journal.Parts[i].From.After(at) {
			i--
		}
		switch {
		case i >= 0 && (stands(journal.Parts[i], at) || (settled || !journal.Parts[i].Over) && echoes(journal.Parts[i], written)):
			set.parts[journal.Replica] = i
		case (i < 0 || settled) && isBlank(journal.Parts[max(i, 0)]):
		case !journal.EndedAt.IsZero() && at.Sub(journal.EndedAt) > departure:
		default:
			return Set{}, false
		}
	}
	return set, true
}

// stands reports whether a part was its replica's share of what another wrote at a later
// moment. If it changed soon afterwards, or nobody knows, then that share was still to come.
func stands(part store.Part, at time.Time) bool {
	return part.Last || !part.Until.Before(proof(part, at))
}

// echoes reports whether a part adds nothing to another, as when every rank has written the same configuration.
func echoes(part, other store.Part) bool {
	digests := make(map[string]store.Digest, len(other.Files))
	for _, file := range other.Files {
		digests[file.Path] = file.Digest
	}
	return len(part.Files) > 0 && !slices.ContainsFunc(part.Files, func(file store.File) bool {
		digest, found := digests[file.Path]
		return !found || digest != file.Digest
	})
}

// passedOver returns the first replica that has a part which is newer than the set, and when it wrote that.
func (s Set) passedOver(journals []store.Journal, before int) (replica string, at time.Time) {
	for _, journal := range journals {
		for _, part := range slices.Backward(journal.Parts) {
			if !part.Inherited && part.Attempt < before && part.From.After(s.At) {
				return journal.Replica, part.From
			}
		}
	}
	return "", time.Time{}
}

// proof is how long a part must have stood to count at a moment.
func proof(part store.Part, at time.Time) time.Time { return at.Add(min(at.Sub(part.From), lateness)) }

// isBlank reports whether a part only says that its replica has begun to write.
func isBlank(part store.Part) bool { return part.Inherited && len(part.Files) == 0 }

// chooseBefore gives all replicas of an attempt one set, even if some have saved before the last one starts.
func chooseBefore(journals []store.Journal, replica string, attempt int) Set {
	earlier, pruned := slices.Clone(journals), false
	for i, journal := range earlier {
		if journal.Replica == replica && journal.Attempt >= attempt { // it has run in this attempt before
			return Choose(journals)
		}
		if n := slices.IndexFunc(journal.Parts, func(part store.Part) bool { return part.Attempt >= attempt }); n >= 0 {
			earlier[i].Parts, pruned = journal.Parts[:n], pruned || n == 0 && !isBlank(journal.Parts[0])
		}
	}
	if pruned {
		return Choose(journals)
	}
	return Choose(earlier)
}

// Entry is a file of a set, and the replica that has its content.
type Entry struct {
	store.File
	Replica string
}

// Entries merges a set's parts and the replicas' logs. As on a shared disk, the last to write to a path has it.
func (s Set) Entries(journals []store.Journal) []Entry {
	var all []Entry
	gone, kept := s.removed(journals), listing{}
	for _, journal := range journals {
		if i, found := s.parts[journal.Replica]; found {
			for _, file := range journal.Parts[i].Files {
				if !gone.covers(file) {
					all, kept[file.Path] = append(all, Entry{file, journal.Replica}), stamp{}
				}
			}
		}
	}
	// A log must not bring back the folder of a checkpoint that is not in the set.
	known := foldersOf(kept)
	for _, journal := range journals {
		i, found := s.parts[journal.Replica]
		for _, log := range journal.Logs {
			folder := path.Dir(log.Path)
			if !gone.covers(log) && (folder == "." || known[folder] || len(journal.Parts) == 0 || found && slices.Contains(journal.Parts[i].LogFolders, folder)) {
				all = append(all, Entry{log, journal.Replica})
			}
		}
	}
	slices.SortStableFunc(all, func(a, b Entry) int { return b.ModifiedAt.Compare(a.ModifiedAt) })
	files, folders := map[string]Entry{}, map[string]bool{}
	for _, entry := range all {
		free := !folders[entry.Path]
		for name := entry.Path; name != "."; name = path.Dir(name) {
			free = free && files[name].Path == ""
		}
		if !free {
			continue
		}
		files[entry.Path] = entry
		for name := path.Dir(entry.Path); name != "."; name = path.Dir(name) {
			folders[name] = true
		}
	}
	return slices.SortedFunc(maps.Values(files), func(a, b Entry) int { return strings.Compare(a.Path, b.Path) })
}
