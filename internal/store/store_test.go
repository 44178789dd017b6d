package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"testing"
)

var (
	someJob = Job{Namespace: "team", Name: "train", UID: "u"}
	someLog = Log{Replica: "worker-0", Pod: "p", Container: "c"}
)

// hookedDir calls a function before each Put, which fails if that does.
type hookedDir struct {
	Dir
	beforePut func() error
}

func (h *hookedDir) Put(ctx context.Context, key string, content io.Reader, size int64) error {
	if h.beforePut != nil {
		if err := h.beforePut(); err != nil {
			return err
		}
	}
	return h.Dir.Put(ctx, key, content, size)
}

func withJob(t *testing.T) (*Store, *hookedDir) {
	dir := &hookedDir{Dir: newDir(t)}
	s := New(dir)
	_, err := s.Register(t.Context(), Record{Job: someJob, Kind: "Job"})
	check(t, err)
	return s, dir
}

func putCode(t *testing.T, s *Store) Digest {
	blob, err := Hash(strings.NewReader("code"))
	check(t, errors.Join(err, s.PutArchive(t.Context(), someJob.Namespace, blob, strings.NewReader("code"))))
	return blob.Digest
}

func TestReadingMakesNothing(t *testing.T) {
	dir := newDir(t)
	_, err := New(dir).Jobs(t.Context(), "team", "")
	check(t, err)
	if _, err := os.Stat(string(dir)); !os.IsNotExist(err) {
		t.Errorf("the folder was made: %v", err)
	}
}

func TestANewerFormatIsRefused(t *testing.T) {
	_, dir := withJob(t)
	if mark, _ := os.ReadFile(dir.path(formatKey)); string(mark) != "1\n" {
		t.Errorf("the store is marked %q", mark)
	}
	check(t, os.WriteFile(dir.path(formatKey), []byte("2\n"), 0o600))
	s := New(dir)
	for _, err := range []error{s.Check(t.Context()), s.Remove(t.Context(), someJob)} {
		if !strings.Contains(fmt.Sprint(err), "has format 2, and this Trainyard knows only 1; upgrade") {
			t.Errorf("got %v", err)
		}
	}
}

func TestDamageShowsAtTheEndOfARead(t *testing.T) {
	s, dir := withJob(t)
	digest := putCode(t, s)
	check(t, os.WriteFile(dir.ArchivePath(someJob.Namespace, digest), []byte("rust"), 0o600))
	content, err := s.OpenArchive(t.Context(), someJob.Namespace, digest)
	check(t, err)
	defer content.Close()
	if _, err := io.ReadAll(content); !errors.Is(err, ErrChecksum) {
		t.Errorf("got %v", err)
	}
}

func TestAWriteThatARemovalOvertakesIsTakenBack(t *testing.T) {
	s, dir := withJob(t)
	dir.beforePut = func() error { return s.Remove(t.Context(), someJob) }
	blob, _ := Hash(strings.NewReader("x"))
	if err := s.PutOutput(t.Context(), someJob, "worker-0", blob, strings.NewReader("x")); !errors.Is(err, ErrNotFound) {
		t.Errorf("got %v", err)
	}
	wantTree(t, dir.Dir, ". 700", ".partial 700", "format 600")
}

func TestAnArchiveIsKeptOrReportedMissing(t *testing.T) {
	s, _ := withJob(t)
	ctx, successor := t.Context(), Job{Namespace: someJob.Namespace, Name: "next", UID: "u"}
	for range 30 {
		archives := []Digest{putCode(t, s)}
		_, err := s.Register(ctx, Record{Job: someJob, Kind: "Job", Archives: archives})
		check(t, err)
		var removal sync.WaitGroup
		var removeErr error
		removal.Go(func() { removeErr = s.Remove(ctx, someJob) })
		missing, err := s.Register(ctx, Record{Job: successor, Kind: "Job", Archives: archives})
		removal.Wait()
		has, hasErr := s.HasArchive(ctx, someJob.Namespace, archives[0])
		check(t, errors.Join(err, removeErr, hasErr, s.Remove(ctx, successor)))
		if has == (len(missing) > 0) {
			t.Fatalf("the archive is stored: %t, and reported missing: %v", has, missing)
		}
	}
}

func readLog(t *testing.T, s *Store) string {
	content, err := s.OpenLog(t.Context(), someJob, someLog)
	check(t, err)
	defer content.Close()
	text, err := io.ReadAll(content)
	check(t, err)
	return string(text)
}

func TestALongLogKeepsItsBeginningAndItsEnd(t *testing.T) {
	s, _ := withJob(t)
	s.chunkSize, s.logChunks = 8, 4
	for i := range 10 { // a new writer for each line, as after a restart
		writer, err := s.AppendLog(t.Context(), someJob, someLog)
		check(t, err)
		check(t, errors.Join(writer.Write(t.Context(), fmt.Appendf(nil, "T%d too long", i)), writer.Flush(t.Context())))
	}
	got := readLog(t, s)
	if !strings.HasPrefix(got, "T0 too \nT1 too \nT8 [trainyard: the middle") || !strings.HasSuffix(got, "]\nT8 too \nT9 too \n") || strings.Count(got, "\n") != 5 {
		t.Errorf("the log is %q", got)
	}
}

func TestALogWriterTakesOneChunkInAnOutage(t *testing.T) {
	s, dir := withJob(t)
	s.chunkSize = 8
	ctx := t.Context()
	writer, err := s.AppendLog(ctx, someJob, someLog)
	check(t, err)
	dir.beforePut = func() error { return ErrUnavailable }
	check(t, errors.Join(writer.Flush(ctx), writer.Write(ctx, []byte("T a\n")), writer.Write(ctx, []byte("T b\n"))))
	if err := writer.Write(ctx, []byte("T c\n")); !errors.Is(err, ErrUnavailable) || len(writer.Last()) > 0 {
		t.Errorf("got %v, with %q stored", err, writer.Last())
	}
	dir.beforePut = nil
	check(t, errors.Join(writer.Write(ctx, []byte("T c\n")), writer.Flush(ctx)))
	if got := readLog(t, s); got != "T a\nT b\nT c\n" || string(writer.Last()) != "T c\n" {
		t.Errorf("the log is %q, and ends in %q", got, writer.Last())
	}
}
