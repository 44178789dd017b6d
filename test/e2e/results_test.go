//go:build e2e

package e2e

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// download returns the folder that "trainyard outputs" has filled.
func (s *session) download(job string) string {
	s.Helper()
	folder := filepath.Join(s.TempDir(), "results")
	s.trainyard("outputs", job, folder).ok()
	return folder
}

// wantOutputs checks that a job's outputs are just these.
func (s *session) wantOutputs(job string, want files) {
	s.Helper()
	folder, got := os.DirFS(s.download(job)), files{}
	s.check(fs.WalkDir(folder, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(folder, path)
		got[path] = string(content)
		return err
	}))
	if !maps.Equal(got, want) {
		s.Errorf("the outputs of %s are %q, want %q", job, got, want)
	}
}

// storedJob is a row of "trainyard ls --stored -o json".
type storedJob struct {
	Name, UID string
	Deleted   bool
}

func (s *session) stored() (jobs []storedJob) {
	s.Helper()
	s.trainyard("ls", "--stored", "-o", "json").decode(&jobs)
	return jobs
}

// jobs returns the names of the namespace's PyTorchJobs and TFJobs.
func (s *session) jobs() []string {
	s.Helper()
	return strings.Fields(s.kubectl("get", "pytorchjobs,tfjobs", "-o", "jsonpath={.items[*].metadata.name}").ok())
}

func (s *session) wantJobs(want ...string) {
	s.Helper()
	if got := s.jobs(); !slices.Equal(got, want) {
		s.Errorf("the jobs are %v, want %v", got, want)
	}
}

func (s *session) onlyJob() string {
	s.Helper()
	names := s.jobs()
	if len(names) != 1 {
		s.Fatalf("the jobs are %v, want one", names)
	}
	return names[0]
}

// deleteWithKubectl deletes a job behind Trainyard's back, which leaves its files.
func (s *session) deleteWithKubectl(job string) {
	s.Helper()
	s.kubectl("delete", "pytorchjob", job).ok()
	s.awaitNoPods()
}

// wantFromBoth checks that each of two workers printed a line.
func (s *session) wantFromBoth(logs, line string) {
	s.Helper()
	s.wantIn(logs, "[master-0] "+line+"\n", "[worker-0] "+line+"\n")
}
