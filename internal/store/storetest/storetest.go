// Package storetest is the suite that every way to the file store must pass.
package storetest

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/trainyard-ml/trainyard/internal/store"
)

// Run tests files. Each call of open returns a new, empty store, and the Files that lead to it.
func Run(t *testing.T, open func(*testing.T) (*store.Store, store.Files)) {
	for name, test := range map[string]func(scene){
		"archives":                        archives,
		"wrong content never appears":     wrongContent,
		"bad names are refused":           badNames,
		"jobs":                            jobs,
		"an archive outlives one job":     sharedArchives,
		"a removed job stays removed":     lateWriters,
		"outputs":                         outputs,
		"commits that are refused":        refusedCommits,
		"journals":                        journals,
		"observations":                    observations,
		"reports are not trusted":         untrustedReports,
		"logs are taken up and joined":    logs,
		"unused archives can be removed":  unusedArchives,
		"models":                          models,
		"racing saves get a version each": racingSaves,
	} {
		t.Run(name, func(t *testing.T) {
			direct, files := open(t)
			test(scene{t, direct, files})
		})
	}
}

type scene struct {
	*testing.T
	direct *store.Store
	files  store.Files
}

// Job is the job of most tests.
var Job = store.Job{Namespace: "team", Name: "train.v2", UID: "0a1b-2c"}

var epoch = time.Date(2020, 1, 2, 3, 4, 5, 0, time.UTC)

// BlobOf describes content.
func BlobOf(content string) store.Blob {
	blob, _ := store.Hash(strings.NewReader(content)) // a string cannot fail
	return blob
}

func (s scene) ok(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s scene) fails(err, want error) {
	s.Helper()
	if !errors.Is(err, want) {
		s.Errorf("got error %v, want %v", err, want)
	}
}

func (s scene) equal(got, want any) {
	s.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		s.Errorf("-want +got:\n%.2000s", diff)
	}
}

func (s scene) text(content io.ReadCloser, err error) string {
	s.Helper()
	s.ok(err)
	defer content.Close()
	var text bytes.Buffer
	_, err = text.ReadFrom(content)
	s.ok(err)
	return text.String()
}

func errorOf[T any](_ T, err error) error { return err }

func (s scene) putArchive(content string) store.Digest {
	s.Helper()
	s.ok(s.files.PutArchive(s.Context(), Job.Namespace, BlobOf(content), strings.NewReader(content)))
	return BlobOf(content).Digest
}

func (s scene) hasArchive(digest store.Digest) bool {
	s.Helper()
	has, err := s.files.HasArchive(s.Context(), Job.Namespace, digest)
	s.ok(err)
	return has
}

func (s scene) register(job store.Job, archives ...store.Digest) []store.Digest {
	s.Helper()
	missing, err := s.files.Register(s.Context(), store.Record{Job: job, Kind: "PyTorchJob", CreatedAt: epoch, Archives: archives})
	s.ok(err)
	return missing
}

func (s scene) putOutput(replica, path, content string) store.File {
	s.Helper()
	s.ok(s.files.PutOutput(s.Context(), Job, replica, BlobOf(content), strings.NewReader(content)))
	return store.File{Path: path, Blob: BlobOf(content), ModifiedAt: epoch}
}

func (s scene) outputs(replica string) []store.Outputs {
	s.Helper()
	all, err := s.files.Outputs(s.Context(), Job, replica)
	s.ok(err)
	return all
}

func (s scene) jobs(namespace, name string) []store.Usage {
	s.Helper()
	all, err := s.files.Jobs(s.Context(), namespace, name)
	s.ok(err)
	return all
}
