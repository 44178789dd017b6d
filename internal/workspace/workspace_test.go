package workspace

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/trainyard-ml/trainyard/internal/project"
	"github.com/trainyard-ml/trainyard/internal/store"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, path, content string) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(t, os.WriteFile(path, []byte(content), 0o644))
}

func read(path string) string {
	content, _ := os.ReadFile(path)
	return string(content)
}

// filled returns a workspace for a project with these files, and the project's folder.
func filled(t *testing.T, files map[string]string) (Workspace, string) {
	live := t.TempDir()
	for name, content := range files {
		write(t, filepath.Join(live, name), content)
	}
	listing, err := project.Scan(live, project.Options{})
	check(t, err)
	archive, err := listing.Pack()
	check(t, err)
	w := Workspace(t.TempDir())
	check(t, w.Fill(io.NewSectionReader(archive, 0, archive.Size), live))
	return w, live
}

func expectChanges(t *testing.T, w Workspace, limit int64, want ...string) Changes {
	t.Helper()
	changes, err := w.Changes(limit)
	check(t, err)
	var got []string
	for _, file := range changes.Files {
		got = append(got, file.Path)
	}
	if !slices.Equal(got, want) {
		t.Errorf("the changes are %q, want %q", got, want)
	}
	return changes
}

func TestOnlyWhatTheScriptWroteIsAnOutput(t *testing.T) {
	w, live := filled(t, map[string]string{"train.py": "code", "config.yaml": "a: 1", "same.txt": "x"})
	expectChanges(t, w, 0)
	write(t, w.Path("project/config.yaml"), "a: 2") // of the same size, and at once
	write(t, w.Path("project/checkpoints/epoch 1.pt"), "weights")
	write(t, w.Path("project/__pycache__/train.pyc"), "")
	write(t, w.Path("project/env/pyvenv.cfg"), "")
	write(t, w.Path("outputs/모델.pt"), "")
	check(t, os.Symlink("epoch 1.pt", w.Path("project/checkpoints/last.pt")))
	check(t, os.Symlink(filepath.Join(live, "train.py"), w.Path("project/outside")))
	write(t, w.Path("project/../results/model.pt"), "")
	expectChanges(t, w, 0, "outputs/모델.pt", "project/checkpoints/epoch 1.pt", "project/checkpoints/last.pt", "project/config.yaml", "results/model.pt")
	if read(filepath.Join(live, "config.yaml")) != "a: 1" {
		t.Error("the project itself was changed")
	}
}

func TestAnEnvironmentAroundTheCodeHidesOnlyItself(t *testing.T) {
	for _, top := range []string{"project/", ""} {
		w, _ := filled(t, nil)
		for _, name := range []string{top + "pyvenv.cfg", top + "bin/pip", top + "lib/site.py", "project/model.pt", "project/runs/lib/a", "outputs/b"} {
			write(t, w.Path(name), "")
		}
		expectChanges(t, w, 0, "outputs/b", "project/model.pt", "project/runs/lib/a")
	}
}

func TestTheLimitSparesTheOutputFolderAndSmallFiles(t *testing.T) {
	w, _ := filled(t, nil)
	write(t, w.Path("outputs/model.pt"), strings.Repeat("x", 100))
	write(t, w.Path("project/a-download"), strings.Repeat("x", 11))
	write(t, w.Path("project/log"), strings.Repeat("x", 10))
	if omitted := expectChanges(t, w, 10, "outputs/model.pt", "project/log").Omitted; !strings.Contains(omitted, `"a-download" is not among`) || !strings.Contains(omitted, "--max-outputs") {
		t.Errorf("it says %q", omitted)
	}
}

func TestAFileThatTheStoreWouldRefuseCostsNoOther(t *testing.T) {
	w, _ := filled(t, nil)
	write(t, w.Path("outputs/model.pt"), "")
	write(t, w.Path("outputs/huge"), "")
	check(t, os.Truncate(w.Path("outputs/huge"), store.MaxBlobSize+1)) // a hole takes no room
	if omitted := expectChanges(t, w, 0, "outputs/model.pt").Omitted; !strings.Contains(omitted, "at most 128 GiB") {
		t.Errorf("it says %q", omitted)
	}
}

func TestIgnoredFilesAreReadInPlaceAndNewOnesAreTheJobs(t *testing.T) {
	large := strings.Repeat("x", maxSmallFile+1)
	files := map[string]string{".gitignore": "data/\nlogs/\nimages/\n", ".env": "KEY=1", "data/large": large, "data/overwritten": large, "logs/old.txt": "old"}
	for i := range maxMirrored {
		files[fmt.Sprint("images/", i)] = ""
	}
	w, live := filled(t, files)
	for _, name := range []string{"data/large", "images"} {
		if target, _ := os.Readlink(w.Path("project", name)); target != filepath.Join(live, name) {
			t.Errorf("%s leads to %q", name, target)
		}
	}
	if read(w.Path("project/logs/old.txt")) != "old" || read(w.Path("project/.env")) != "" {
		t.Error("the log must be there, and .env not")
	}
	expectChanges(t, w, 0)

	write(t, w.Path("project/logs/old.txt"), "changed")
	write(t, w.Path("project/logs/new.txt"), "new")
	write(t, w.Path("project/data/overwritten"), "through the link")
	originals, err := w.Reclaim()
	check(t, err)
	if !slices.Equal(originals, []string{filepath.Join(live, "data/overwritten")}) {
		t.Errorf("it reports %q", originals)
	}
	expectChanges(t, w, 0, "project/data/overwritten", "project/logs/new.txt", "project/logs/old.txt")
	if read(filepath.Join(live, "logs/old.txt"))+read(filepath.Join(live, "logs/new.txt")) != "old" {
		t.Error("the project's logs were changed")
	}
}

func TestEarlierResultsAreSafeFromTheScript(t *testing.T) {
	large := strings.Repeat("x", maxSmallFile+1)
	files := map[string]string{".gitignore": "checkpoints/\n*.pt\nruns/\n", "checkpoints/last.bin": large, "model.pt": large}
	for i := range maxMirrored {
		files[fmt.Sprint("runs/yesterday/", i)] = ""
	}
	w, live := filled(t, files)
	write(t, w.Path("project/checkpoints/last.bin"), "new")
	write(t, w.Path("project/runs/today/0"), "new")
	if read(filepath.Join(live, "checkpoints/last.bin")) != large || read(filepath.Join(live, "runs/today/0")) != "" {
		t.Error("the project was changed")
	}
	check(t, w.Shrink())
	if target, _ := os.Readlink(w.Path("project/model.pt")); target != filepath.Join(live, "model.pt") {
		t.Errorf("the unchanged copy leads to %q", target)
	}
	expectChanges(t, w, 0, "project/checkpoints/last.bin", "project/runs/today/0")
}

func TestBorrowedFilesAreNoOutputsAndSpareOwnOnes(t *testing.T) {
	w, _ := filled(t, nil)
	write(t, w.Path("project/log"), "own")
	for _, checkpoint := range []string{"project/epoch1.pt", "project/epoch2.pt"} {
		check(t, w.Borrow([]store.File{{Path: checkpoint}, {Path: "project/log"}}, func(store.File) (io.ReadCloser, error) {
			return io.NopCloser(strings.NewReader("lent")), nil
		}))
	}
	if got := read(w.Path("project/log")) + "," + read(w.Path("project/epoch1.pt")) + "," + read(w.Path("project/epoch2.pt")); got != "own,,lent" {
		t.Errorf("the files hold %q", got)
	}
	expectChanges(t, w, 0, "project/log")
}

func TestABrokenArchiveLeavesTheWorkspaceUnready(t *testing.T) {
	w := Workspace(t.TempDir())
	if err := w.Fill(bytes.NewReader(bytes.Repeat([]byte("junk"), 200)), ""); err == nil || w.Ready() {
		t.Errorf("got %v, and ready is %t", err, w.Ready())
	}
}
