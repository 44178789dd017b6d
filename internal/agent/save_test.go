package agent

import (
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"testing"
	"time"

	"github.com/trainyard-ml/trainyard/internal/store"
	"github.com/trainyard-ml/trainyard/internal/workspace"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// flakyStore is down for some uploads, and counts those that arrive.
type flakyStore struct {
	store.Files
	outage, puts int
}

func (f *flakyStore) PutOutput(ctx context.Context, job store.Job, replica string, blob store.Blob, content io.ReaderAt) error {
	if f.outage > 0 {
		f.outage--
		return store.ErrUnavailable
	}
	f.puts++
	return f.Files.PutOutput(ctx, job, replica, blob, content)
}

var testJob = store.Job{Namespace: "ns", Name: "t", UID: "u"}

func newStore(t *testing.T) *flakyStore {
	files := &flakyStore{Files: store.New(store.Dir(t.TempDir()))}
	_, err := files.Register(t.Context(), store.Record{Job: testJob, Kind: "PyTorchJob"})
	check(t, err)
	return files
}

// newAttempt is a replica's start in an empty pod.
func newAttempt(t *testing.T, files store.Files, attempt int) *saver {
	s := &saver{files: files, job: testJob, settle: time.Minute, workspace: workspace.Workspace(t.TempDir()), saved: store.Outputs{Replica: "master-0", Attempt: attempt}, sent: map[string]store.File{}}
	check(t, s.workspace.Fill(nil, ""))
	check(t, s.restore(t.Context()))
	return s
}

func (s *saver) write(t *testing.T, path, content string, age time.Duration) {
	check(t, os.WriteFile(s.workspace.Path(path), []byte(content), 0o644))
	check(t, os.Chtimes(s.workspace.Path(path), time.Time{}, time.Now().Add(-age)))
}

func expectSaved(t *testing.T, files store.Files, want map[string]string) {
	t.Helper()
	sets, err := files.Outputs(t.Context(), testJob, "master-0")
	check(t, err)
	got := map[string]string{}
	for _, file := range sets[0].Files {
		content, err := files.OpenOutput(t.Context(), testJob, "master-0", file.Digest)
		check(t, err)
		data, err := io.ReadAll(content)
		check(t, err)
		check(t, content.Close())
		got[file.Path] = string(data)
	}
	if !maps.Equal(got, want) {
		t.Errorf("the store has %q, want %q", got, want)
	}
}

func TestAFileInTheWritingKeepsItsLastSavedContent(t *testing.T) {
	files := newStore(t)
	s := newAttempt(t, files, 0)
	s.write(t, "project/last.pt", "epoch 1", time.Hour)
	check(t, s.save(t.Context(), anyTime))
	s.write(t, "project/last.pt", "epo", 0)
	check(t, s.save(t.Context(), anyTime))
	expectSaved(t, files, map[string]string{"project/last.pt": "epoch 1"})

	s.write(t, "project/last.pt", "epoch 2", 0)
	check(t, s.save(t.Context(), afterSuccess))
	check(t, s.save(t.Context(), afterSuccess))
	expectSaved(t, files, map[string]string{"project/last.pt": "epoch 2"})
	if files.puts != 2 {
		t.Errorf("there were %d uploads of 2 versions", files.puts)
	}
}

func TestFilesAreSavedTogetherWhenTheyRest(t *testing.T) {
	files := newStore(t)
	s := newAttempt(t, files, 0)
	s.write(t, "project/model.pt", "1", 2*time.Hour)
	s.write(t, "project/optimizer.pt", "1", 2*time.Hour)
	check(t, s.save(t.Context(), atRest))
	s.write(t, "project/model.pt", "2", time.Hour)
	s.write(t, "project/optimizer.pt", "2", 0)
	if err := s.save(t.Context(), atRest); !errors.Is(err, errChanging) {
		t.Errorf("got %v", err)
	}
	expectSaved(t, files, map[string]string{"project/model.pt": "1", "project/optimizer.pt": "1"})
}

func TestAHalfWrittenFileReplacesNothingAtTheEnd(t *testing.T) {
	for half, killedAt := range map[string]time.Time{"epo": time.Now(), "PK\x03\x04 without an end": {}} {
		files := newStore(t)
		r := &replica{saver: newAttempt(t, files, 0)}
		r.saver.write(t, "project/last.pt", "epoch 1", 2*time.Hour)
		check(t, r.saver.save(t.Context(), atRest))
		r.saver.write(t, "project/optimizer.pt", "epoch 2", time.Hour)
		r.saver.write(t, "project/last.pt", half, 0)
		r.saver.write(t, "project/train.log", "saving", 0)
		check(t, r.conclude(t.Context(), 1, killedAt))
		expectSaved(t, files, map[string]string{"project/last.pt": "epoch 1", "project/train.log": "saving"})
	}
}

func TestARotatedCheckpointStaysUntilItsSuccessorIsSaved(t *testing.T) {
	files := newStore(t)
	s := newAttempt(t, files, 0)
	s.write(t, "project/epoch4.pt", "4", time.Hour)
	check(t, s.save(t.Context(), anyTime))
	check(t, os.Remove(s.workspace.Path("project/epoch4.pt")))
	s.write(t, "project/epoch5.pt", "5", 0)
	s.write(t, "project/train.log", "a log is always being written", 0)
	check(t, s.save(t.Context(), anyTime))
	expectSaved(t, files, map[string]string{"project/epoch4.pt": "4", "project/train.log": "a log is always being written"})

	s.write(t, "project/epoch5.pt", "5", time.Hour)
	check(t, s.save(t.Context(), anyTime))
	expectSaved(t, files, map[string]string{"project/epoch5.pt": "5", "project/train.log": "a log is always being written"})
}

func TestANewFileDoesNotPushASavedOneOverTheLimit(t *testing.T) {
	files := newStore(t)
	s := newAttempt(t, files, 0)
	s.limit = 10
	s.write(t, "project/model.pt", "weights", 0)
	check(t, s.save(t.Context(), afterSuccess))
	s.write(t, "project/a-download", "images", 0)
	check(t, s.save(t.Context(), afterSuccess))
	expectSaved(t, files, map[string]string{"project/model.pt": "weights"})
}

func TestTheNextAttemptStartsFromWhatWasSaved(t *testing.T) {
	files := newStore(t)
	first := newAttempt(t, files, 0)
	first.write(t, "outputs/epoch1.pt", "1", 0)
	check(t, first.save(t.Context(), afterSuccess))

	second := newAttempt(t, files, 1)
	if content, _ := os.ReadFile(second.workspace.Path("outputs/epoch1.pt")); string(content) != "1" {
		t.Errorf("it found %q", content)
	}
	second.write(t, "outputs/epoch2.pt", "2", 0)
	check(t, second.save(t.Context(), afterSuccess))
	expectSaved(t, files, map[string]string{"outputs/epoch1.pt": "1", "outputs/epoch2.pt": "2"})
	if files.puts != 2 {
		t.Errorf("there were %d uploads of 2 files", files.puts)
	}
}

func TestTheLastSaveOutlastsAnOutage(t *testing.T) {
	files := newStore(t)
	r := &replica{saver: newAttempt(t, files, 0)}
	r.saver.write(t, "outputs/model.pt", "weights", 0)
	files.outage = 2
	check(t, r.conclude(t.Context(), 0, time.Time{}))
	expectSaved(t, files, map[string]string{"outputs/model.pt": "weights"})
}

func TestAFileThatReplacesAFolderTakesItsFilesAway(t *testing.T) {
	files := withVanished([]store.File{{Path: "outputs/last"}}, []store.File{{Path: "outputs/last/a/model.pt"}, {Path: "outputs/best"}})
	if len(files) != 2 || files[1].Path != "outputs/best" {
		t.Errorf("the set is %v", files)
	}
}
