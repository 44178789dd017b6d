package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/trainyard-ml/trainyard/internal/store"
	"github.com/trainyard-ml/trainyard/internal/wholefile"
	"github.com/trainyard-ml/trainyard/internal/workspace"
)

const parallelTransfers = 4

// errChanging says that a file was written to while it was being saved.
var errChanging = errors.New("is still being written")

// saver keeps a replica's outputs in the file store.
type saver struct {
	files     store.Files
	job       store.Job
	workspace workspace.Workspace
	limit     int64
	// settle is how long a running script must have left a file alone before it is saved.
	settle time.Duration
	// killedAt is when a rank was killed, if one was.
	killedAt time.Time
	// saved is the last set that was committed.
	saved store.Outputs

	mu sync.Mutex
	// sent holds, by path, the files whose content is in the store.
	sent map[string]store.File
}

// restore brings back what the replica saved in earlier attempts, which its next set would otherwise replace.
func (s *saver) restore(ctx context.Context) error {
	files, err := s.savedBy(ctx, s.saved.Replica)
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(string(s.workspace))
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	s.saved.Files = files
	s.remember(s.saved.Files)
	return store.InParallel(ctx, parallelTransfers, len(s.saved.Files), func(ctx context.Context, i int) error {
		return workspace.Fetch(root, s.saved.Files[i], s.opener(ctx, s.saved.Replica))
	})
}

func (s *saver) opener(ctx context.Context, replica string) workspace.Opener {
	return func(file store.File) (io.ReadCloser, error) {
		return s.files.OpenOutput(ctx, s.job, replica, file.Digest)
	}
}

func (s *saver) savedBy(ctx context.Context, replica string) ([]store.File, error) {
	sets, err := s.files.Outputs(ctx, s.job, replica)
	if len(sets) > 0 {
		return sets[0].Files, err
	} else if errors.Is(err, store.ErrNotFound) {
		return nil, nil
	}
	return nil, err
}

// occasion is when a save is made, which says what becomes of a file that may be unfinished.
type occasion int

const (
	// afterSuccess doubts no file.
	afterSuccess occasion = iota
	// afterFailure and afterKill leave all but the logs as they were last saved. The first doubts
	// only a file that lacks its end, and the second also one that was written as a rank died.
	afterFailure
	afterKill
	// atRest saves nothing, and gives errChanging.
	atRest
	// anyTime is for a folder that never rests, and leaves only that file as it was last saved.
	anyTime
)

// save commits the workspace's changes as one set.
func (s *saver) save(ctx context.Context, when occasion) error {
	changes, err := s.workspace.Changes(s.limit, s.saved.Files...)
	if err != nil {
		return err
	}
	next := store.Outputs{Replica: s.saved.Replica, Attempt: s.saved.Attempt, Files: changes.Files, Omitted: changes.Omitted}
	if i := slices.IndexFunc(next.Files, func(file store.File) bool { return s.unfinished(file, when) }); i >= 0 && when == atRest {
		return fmt.Errorf("%s %w", next.Files[i].Path, errChanging)
	} else if i >= 0 && when != anyTime {
		next.Omitted = fmt.Sprintf("%q may be half written, so all outputs but the logs are as they were saved before", workspace.Name(next.Files[i].Path))
		next.Files = withVanished(slices.DeleteFunc(next.Files, func(file store.File) bool { return !isUsefulUnfinished(file.Path) }), s.saved.Files)
	}
	err = store.InParallel(ctx, parallelTransfers, len(next.Files), func(ctx context.Context, i int) (err error) {
		if next.Files[i].Digest == "" {
			next.Files[i], err = s.send(ctx, next.Files[i], when)
		}
		if when == anyTime && errors.Is(err, errChanging) {
			return nil
		}
		return err
	})
	if err != nil {
		return err
	}
	listed := len(next.Files)
	if next.Files = slices.DeleteFunc(next.Files, func(file store.File) bool { return file.Digest == "" }); len(next.Files) < listed {
		// The new file may be a checkpoint, for which the script has deleted the one before.
		next.Files = withVanished(next.Files, s.saved.Files)
	}
	if next.Omitted == s.saved.Omitted && slices.EqualFunc(next.Files, s.saved.Files, func(a, b store.File) bool { return unchanged(a, b) && a.Digest == b.Digest }) {
		return nil
	}
	err = s.files.CommitOutputs(ctx, s.job, next)
	if err == nil {
		s.saved = next
		s.remember(next.Files) // the store has freed all else
	} else if errors.Is(err, store.ErrNotFound) {
		// An earlier commit arrived although its answer did not, and freed content that we count on.
		s.remember(nil)
		return fmt.Errorf("%w: %s", store.ErrUnavailable, err.Error())
	}
	return err
}

// withVanished adds the earlier files whose paths are still free, and lie below no file.
func withVanished(files, earlier []store.File) []store.File {
	isFile, isFolder := map[string]bool{}, map[string]bool{}
	for _, file := range files {
		isFile[file.Path] = true
		for name := path.Dir(file.Path); name != "."; name = path.Dir(name) {
			isFolder[name] = true
		}
	}
	for _, file := range earlier {
		taken := isFolder[file.Path]
		for name := file.Path; name != "."; name = path.Dir(name) {
			taken = taken || isFile[name]
		}
		if !taken {
			files = append(files, file)
		}
	}
	return files[:min(len(files), store.MaxFiles)]
}

// isUsefulUnfinished reports whether a file is of a kind that only grows, and whose beginning is of use by itself.
func isUsefulUnfinished(name string) bool {
	return slices.Contains([]string{".log", ".out", ".txt", ".csv", ".tsv", ".jsonl"}, path.Ext(name)) || strings.Contains(path.Base(name), ".tfevents.")
}

func (s *saver) remember(files []store.File) {
	s.sent = make(map[string]store.File, len(files))
	for _, file := range files {
		s.sent[file.Path] = file
	}
}

func (s *saver) lastSent(path string) store.File {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.sent[path]
}

// unfinished reports whether the script may be, or have been, in the middle of writing a file.
func (s *saver) unfinished(file store.File, when occasion) bool {
	if when == afterSuccess || isUsefulUnfinished(file.Path) || unchanged(s.lastSent(file.Path), file) {
		return false
	}
	path := s.workspace.Path(file.Path)
	switch when {
	case afterKill:
		return file.ModifiedAt.After(s.killedAt.Add(-s.settle)) || wholefile.CutShort(path)
	case afterFailure:
		return wholefile.CutShort(path)
	}
	return time.Since(file.ModifiedAt).Abs() <= s.settle || wholefile.BeingWritten(path) || wholefile.CutShort(path)
}

// send stores a file's content. If it cannot, it returns the version that it stored before, if any.
func (s *saver) send(ctx context.Context, file store.File, when occasion) (store.File, error) {
	earlier := s.lastSent(file.Path)
	if unchanged(earlier, file) {
		return earlier, nil
	}
	err := errChanging
	if when != anyTime || !s.unfinished(file, when) {
		file.Blob, err = s.put(ctx, file)
	}
	if err != nil {
		return earlier, fmt.Errorf("%s: %w", file.Path, err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sent[file.Path] = file
	return file, nil
}

func (s *saver) put(ctx context.Context, file store.File) (store.Blob, error) {
	content, err := os.Open(s.workspace.Path(file.Path))
	if errors.Is(err, fs.ErrNotExist) {
		return store.Blob{}, errChanging
	} else if err != nil {
		return store.Blob{}, err
	}
	defer func() { _ = content.Close() }()
	blob, err := store.Hash(io.LimitReader(content, file.Size))
	if err == nil {
		err = s.files.PutOutput(ctx, s.job, s.saved.Replica, blob, content)
	}
	now, statErr := content.Stat()
	changed := statErr == nil && (now.Size() != file.Size || !now.ModTime().Equal(file.ModifiedAt))
	// A log's beginning that passed the store's checksum was read twice with one result.
	if changed && (err != nil || blob.Size != file.Size || !isUsefulUnfinished(file.Path)) {
		return blob, errChanging
	}
	return blob, err
}

func unchanged(a, b store.File) bool {
	return a.Path == b.Path && a.Size == b.Size && a.ModifiedAt.Equal(b.ModifiedAt) && a.Executable == b.Executable
}
