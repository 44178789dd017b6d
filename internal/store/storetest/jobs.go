package storetest

import (
	"fmt"
	"strings"
	"time"

	"github.com/trainyard-ml/trainyard/internal/store"
)

// Log is the log of most tests.
var Log = store.Log{Attempt: 1, Replica: "worker-0", Pod: "9f-8e", Container: "pytorch", Main: true, Run: 2, PodCreated: 1577934245}

func jobs(s scene) {
	s.equal(s.jobs(Job.Namespace, ""), []store.Usage(nil))
	s.register(Job)
	s.putOutput("worker-0", "model", "12345")
	older := store.Record{Job: store.Job{Namespace: Job.Namespace, Name: Job.Name, UID: "z"}, Kind: "TFJob", CreatedAt: epoch.Add(-time.Hour)}
	s.ok(errorOf(s.files.Register(s.Context(), older)))
	s.register(older.Job) // it keeps its first record
	s.register(store.Job{Namespace: Job.Namespace, Name: Job.Name + "0", UID: "u"})
	s.register(store.Job{Namespace: Job.Namespace + "2", Name: Job.Name, UID: "u"})

	s.equal(len(s.jobs(Job.Namespace, "")), 3)
	namesakes := s.jobs(Job.Namespace, Job.Name)
	if len(namesakes) != 2 {
		s.Fatalf("got %+v, want two jobs", namesakes)
	}
	s.equal(namesakes[0], store.Usage{Record: older, UpdatedAt: older.CreatedAt})
	s.equal([]any{namesakes[1].Job, namesakes[1].Bytes, namesakes[1].UpdatedAt.After(epoch)}, []any{Job, int64(5), true})
	namespaces, err := s.direct.Namespaces(s.Context())
	s.ok(err)
	s.equal(namespaces, []string{Job.Namespace, Job.Namespace + "2"})
}

func lateWriters(s scene) {
	ctx := s.Context()
	s.register(Job)
	file := s.putOutput("worker-0", "model", "x")
	writer, err := s.direct.AppendLog(ctx, Job, Log)
	s.ok(err)
	s.ok(writer.Write(ctx, []byte("2020-01-02T03:04:05Z late\n")))
	s.ok(s.files.Remove(ctx, Job))
	s.ok(s.files.Remove(ctx, Job))

	s.fails(writer.Flush(ctx), store.ErrNotFound)
	s.fails(errorOf(s.direct.AppendLog(ctx, Job, Log)), store.ErrNotFound)
	s.fails(s.files.PutOutput(ctx, Job, "worker-0", file.Blob, strings.NewReader("x")), store.ErrNotFound)
	s.fails(s.files.CommitOutputs(ctx, Job, store.Outputs{Replica: "worker-0"}), store.ErrNotFound)
	s.equal(s.jobs(Job.Namespace, ""), []store.Usage(nil))
	s.register(Job)
	s.equal(s.jobs(Job.Namespace, "")[0].Bytes, int64(0))
}

func outputs(s scene) {
	ctx := s.Context()
	s.register(Job)
	first := store.Outputs{Replica: "worker-1", Omitted: "a socket"}
	for i, path := range []string{"a b/모델.pt", `back\slash`, "100%/%2e%2e", "new\nline", "..dots", "<&>\u2028"} {
		first.Files = append(first.Files, s.putOutput(first.Replica, path, strings.Repeat("x", i)))
	}
	first.Files[0].Executable = true
	s.equal(s.outputs(""), []store.Outputs(nil))
	s.ok(s.files.CommitOutputs(ctx, Job, first))
	other := store.Outputs{Replica: "worker-10", Files: []store.File{s.putOutput("worker-10", "same", "x")}}
	s.ok(s.files.CommitOutputs(ctx, Job, other))
	s.equal(s.outputs(""), []store.Outputs{first, other})
	s.equal(s.outputs("worker-2"), []store.Outputs(nil))

	kept := first.Files[2]
	second := store.Outputs{Replica: first.Replica, Attempt: 1, Files: []store.File{kept, {Path: "copy", Blob: kept.Blob}}}
	s.ok(s.files.CommitOutputs(ctx, Job, second))
	s.equal(s.outputs(first.Replica), []store.Outputs{second})
	s.equal(s.text(s.files.OpenOutput(ctx, Job, first.Replica, kept.Digest)), "xx")
	s.fails(errorOf(s.files.OpenOutput(ctx, Job, first.Replica, BlobOf("x").Digest)), store.ErrNotFound)
	s.equal(s.text(s.files.OpenOutput(ctx, Job, other.Replica, BlobOf("x").Digest)), "x")
}

func refusedCommits(s scene) {
	s.register(Job)
	file := s.putOutput("worker-0", "model", "x")
	commit := func(attempt int, files ...store.File) error {
		return s.files.CommitOutputs(s.Context(), Job, store.Outputs{Replica: "worker-0", Attempt: attempt, Files: files})
	}
	at := func(path string) store.File { return store.File{Path: path, Blob: file.Blob} }
	s.ok(commit(2, file))

	s.fails(commit(1), store.ErrSuperseded)
	s.fails(commit(2, store.File{Path: "absent", Blob: BlobOf("y")}), store.ErrNotFound)
	s.fails(commit(2, store.File{Path: "resized", Blob: store.Blob{Digest: file.Digest, Size: 2}}), store.ErrNotFound)
	for _, path := range []string{"", ".", "..", "../a", "/a", "a/", "a//b", "a/../b", "a\x00", "\xff", strings.Repeat("a", 4097)} {
		s.fails(commit(2, at(path)), store.ErrInvalid)
	}
	s.fails(commit(2, at("a"), at("a")), store.ErrInvalid)
	s.fails(commit(2, at("a/b/c"), at("a")), store.ErrInvalid)
	many := make([]store.File, store.MaxFiles+1)
	for i := range many {
		many[i] = at(fmt.Sprint(i))
	}
	s.fails(commit(2, many...), store.ErrInvalid)
	s.equal(s.outputs(""), []store.Outputs{{Replica: "worker-0", Attempt: 2, Files: []store.File{file}}})
	s.ok(commit(2, many[1:]...))
}

func journals(s scene) {
	ctx := s.Context()
	s.register(Job)
	part := func(content string) store.Part {
		s.ok(s.files.PutCheckpointFile(ctx, Job, "worker-0", BlobOf(content), strings.NewReader(content)))
		return store.Part{From: epoch, Until: epoch.Add(time.Second), Files: []store.File{{Path: "last.pt", Blob: BlobOf(content), ModifiedAt: epoch}}}
	}
	journal := store.Journal{Replica: "worker-0", Attempt: 1, Parts: []store.Part{part("one"), part("two")}}
	s.ok(s.files.CommitJournal(ctx, Job, journal))
	s.ok(s.files.CommitOutputs(ctx, Job, store.Outputs{Replica: "worker-0"})) // which frees none of this
	s.equal(s.text(s.files.OpenCheckpointFile(ctx, Job, "worker-0", BlobOf("one").Digest)), "one")

	journal.Parts = journal.Parts[1:]
	s.ok(s.files.CommitJournal(ctx, Job, journal))
	s.fails(errorOf(s.files.OpenCheckpointFile(ctx, Job, "worker-0", BlobOf("one").Digest)), store.ErrNotFound)
	s.fails(s.files.CommitJournal(ctx, Job, store.Journal{Replica: "worker-0"}), store.ErrSuperseded)
	for want, bad := range map[error]store.File{store.ErrNotFound: {Path: "a", Blob: BlobOf("one")}, store.ErrInvalid: {Path: "../a", Blob: BlobOf("two")}} {
		s.fails(s.files.CommitJournal(ctx, Job, store.Journal{Replica: "worker-0", Attempt: 1, Parts: []store.Part{{Files: []store.File{bad}}}}), want)
	}
	stored, err := s.files.Journals(ctx, Job)
	s.ok(err)
	s.equal(stored, []store.Journal{journal})

	s.ok(s.files.Remove(ctx, Job))
	s.fails(errorOf(s.files.OpenCheckpointFile(ctx, Job, "worker-0", BlobOf("two").Digest)), store.ErrNotFound)
}

func logs(s scene) {
	ctx := s.Context()
	s.register(Job)
	s.fails(errorOf(s.files.OpenLog(ctx, Job, Log)), store.ErrNotFound)
	var want strings.Builder
	line := ""
	for range 3 {
		writer, err := s.direct.AppendLog(ctx, Job, Log)
		s.ok(err)
		last := string(writer.Last())
		s.equal(strings.HasSuffix(want.String(), last) && strings.HasSuffix(last, line), true)
		for range 300 {
			line = fmt.Sprintf("2020-01-02T03:04:05Z %d %s\n", want.Len(), strings.Repeat("한", 200))
			want.WriteString(line)
			s.ok(writer.Write(ctx, []byte(line)))
		}
		s.ok(writer.Flush(ctx))
	}
	listed, err := s.files.Logs(ctx, Job)
	s.ok(err)
	s.equal(listed, []store.Log{Log})
	s.equal(s.text(s.files.OpenLog(ctx, Job, Log)), want.String())

	numbers, err := s.files.LogChunks(ctx, Job, Log)
	s.ok(err)
	s.equal(numbers, []int{0, 1, 2})
	var joined strings.Builder
	for _, number := range numbers {
		joined.WriteString(s.text(s.files.OpenLogChunk(ctx, Job, Log, number)))
	}
	s.equal(joined.String(), want.String())
	s.fails(errorOf(s.files.OpenLogChunk(ctx, Job, Log, 3)), store.ErrNotFound)
}
