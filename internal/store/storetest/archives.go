package storetest

import (
	"errors"
	"io"
	"strings"
	"time"

	"github.com/trainyard-ml/trainyard/internal/store"
)

// large takes several parts in a bucket.
func large() string { return strings.Repeat("0123456789abcde\n", 33<<16) }

func archives(s scene) {
	for _, content := range []string{"", "code", large()} {
		digest := BlobOf(content).Digest
		s.equal(s.hasArchive(digest), false)
		s.fails(errorOf(s.files.OpenArchive(s.Context(), Job.Namespace, digest)), store.ErrNotFound)
		s.putArchive(content)
		s.equal(s.hasArchive(digest), true)
		s.equal(s.text(s.files.OpenArchive(s.Context(), Job.Namespace, digest)) == content, true)
		s.fails(errorOf(s.files.OpenArchive(s.Context(), Job.Namespace+"2", digest)), store.ErrNotFound)
	}
}

var errUnreadable = errors.New("the disk failed")

type unreadable struct{}

func (unreadable) ReadAt([]byte, int64) (int, error) { return 0, errUnreadable }

func wrongContent(s scene) {
	for _, content := range []string{"code", large()} {
		blob, short := BlobOf(content), content[:len(content)-1]
		for _, wrong := range []io.ReaderAt{strings.NewReader(short), strings.NewReader(short + "!")} {
			s.fails(s.files.PutArchive(s.Context(), Job.Namespace, blob, wrong), store.ErrChecksum)
		}
		s.fails(s.files.PutArchive(s.Context(), Job.Namespace, blob, unreadable{}), errUnreadable)
		s.fails(s.files.PutArchive(s.Context(), Job.Namespace, store.Blob{Digest: blob.Digest}, strings.NewReader("")), store.ErrChecksum)
		s.equal(s.hasArchive(blob.Digest), false)
	}
	digest := s.putArchive("code")
	s.fails(s.files.PutArchive(s.Context(), Job.Namespace, BlobOf("code"), strings.NewReader("evil")), store.ErrChecksum)
	s.equal(s.text(s.files.OpenArchive(s.Context(), Job.Namespace, digest)), "code")
}

func badNames(s scene) {
	ctx, blob := s.Context(), BlobOf("x")
	s.register(Job)
	for _, bad := range []string{"", ".", "..", "../team", "a/b", `a\b`, "a b", "%2e%2e", "a?b", "a\x00", "한", strings.Repeat("a", 254)} {
		s.fails(errorOf(s.files.Jobs(ctx, bad, "")), store.ErrInvalid)
		s.fails(errorOf(s.files.OpenArchive(ctx, bad, blob.Digest)), store.ErrInvalid)
		s.fails(errorOf(s.files.HasArchive(ctx, Job.Namespace, store.Digest("sha256:"+bad))), store.ErrInvalid)
		s.fails(s.files.Remove(ctx, store.Job{Namespace: Job.Namespace, Name: bad, UID: Job.UID}), store.ErrInvalid)
		s.fails(s.files.Remove(ctx, store.Job{Namespace: Job.Namespace, Name: Job.Name, UID: bad}), store.ErrInvalid)
		s.fails(s.files.PutOutput(ctx, Job, bad, blob, strings.NewReader("x")), store.ErrInvalid)
		s.fails(errorOf(s.files.OpenLog(ctx, Job, store.Log{Replica: "worker-0", Pod: "p", Container: bad})), store.ErrInvalid)
		s.fails(errorOf(s.files.Register(ctx, store.Record{Job: Job, Kind: "Job", Archives: []store.Digest{store.Digest(bad)}})), store.ErrInvalid)
		if bad != "" {
			s.fails(errorOf(s.files.Jobs(ctx, Job.Namespace, bad)), store.ErrInvalid)
		}
	}
	s.fails(s.files.PutArchive(ctx, Job.Namespace, store.Blob{Digest: blob.Digest, Size: store.MaxBlobSize + 1}, unreadable{}), store.ErrInvalid)
	s.equal(len(s.jobs(Job.Namespace, "")), 1)
}

func sharedArchives(s scene) {
	other := store.Job{Namespace: Job.Namespace, Name: "other", UID: "u"}
	shared, own, absent := s.putArchive("shared"), s.putArchive("own"), BlobOf("absent").Digest
	s.equal(s.register(Job, shared, absent), []store.Digest{absent})
	s.equal(s.register(Job, own), []store.Digest(nil))
	s.register(other, shared)
	s.ok(s.files.Remove(s.Context(), Job))
	s.equal([]bool{s.hasArchive(shared), s.hasArchive(own)}, []bool{true, false})
	s.ok(s.files.Remove(s.Context(), other))
	s.equal(s.hasArchive(shared), false)
}

func unusedArchives(s scene) {
	named, unused := s.putArchive("named"), s.putArchive("unused")
	s.register(Job, named)
	s.ok(s.direct.RemoveUnusedArchives(s.Context(), Job.Namespace, time.Now().Add(-time.Hour)))
	s.equal(s.hasArchive(unused), true)
	s.ok(s.direct.RemoveUnusedArchives(s.Context(), Job.Namespace, time.Now().Add(time.Hour)))
	s.equal([]bool{s.hasArchive(named), s.hasArchive(unused)}, []bool{true, false})
}
