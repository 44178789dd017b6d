package outputs

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/trainyard-ml/trainyard/internal/store"
	"github.com/trainyard-ml/trainyard/internal/workspace"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// treeOf reads workspaces that hold these files, each named REPLICA/FOLDER/PATH.
func treeOf(t *testing.T, files map[string]string) *Tree {
	dir := t.TempDir()
	for name, content := range files {
		replica, _, _ := strings.Cut(name, "/")
		if w := workspace.Workspace(filepath.Join(dir, replica)); !w.Ready() {
			check(t, w.Fill(nil, ""))
		}
		check(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		check(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
	tree, err := Read(t.Context(), Folder(dir))
	check(t, err)
	return tree
}

func expectFiles(t *testing.T, dir string, want map[string]string) {
	t.Helper()
	got := map[string]string{}
	check(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			content, _ := os.ReadFile(filepath.Join(dir, path))
			got[path] = string(content)
		}
		return err
	}))
	if !maps.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestMergingLosesNoContent(t *testing.T) {
	tree := treeOf(t, map[string]string{
		"master-0/outputs/model.pt": "a", "master-0/project/model.pt": "b", "master-0/project/logs/0": "c", "master-0/project/note": "d",
		"worker-2/outputs/model.pt": "a", "worker-2/project/logs/2": "e", "worker-2/project/note/deep": "f", "worker-2/project/shared": "g",
		"worker-10/outputs/model.pt": "h", "worker-10/project/model.pt": "i", "worker-10/project/logs": "j", "worker-10/project/shared": "k",
	})
	dir := t.TempDir()
	check(t, tree.Download(t.Context(), dir, false))
	expectFiles(t, dir, map[string]string{
		"model.pt": "a", "replicas/master-0/model.pt": "b", "logs/0": "c", "note": "d",
		"logs/2": "e", "replicas/worker-2/note/deep": "f", "shared": "g",
		"replicas/worker-10/model.pt": "h", "replicas/worker-10/project/model.pt": "i", "replicas/worker-10/logs": "j", "replicas/worker-10/shared": "k",
	})
}

func TestADownloadOverwritesNothingUnasked(t *testing.T) {
	dir := t.TempDir()
	first := treeOf(t, map[string]string{"master-0/project/model.pt": "old"})
	check(t, first.Download(t.Context(), dir, false))
	check(t, first.Download(t.Context(), dir, false))

	second := treeOf(t, map[string]string{"master-0/project/a.txt": "a", "master-0/project/model.pt": "new"})
	if err := second.Download(t.Context(), dir, false); !errors.Is(err, ErrWouldOverwrite) {
		t.Fatalf("got %v", err)
	}
	expectFiles(t, dir, map[string]string{"model.pt": "old"})
	check(t, second.Download(t.Context(), dir, true))
	expectFiles(t, dir, map[string]string{"a.txt": "a", "model.pt": "new"})
}

func TestADownloadStaysInItsFolder(t *testing.T) {
	dir, outside := t.TempDir(), t.TempDir()
	check(t, os.Symlink(outside, filepath.Join(dir, "logs")))
	if treeOf(t, map[string]string{"master-0/project/logs/a": "a"}).Download(t.Context(), dir, true) == nil {
		t.Error("it reported no error")
	}
	expectFiles(t, outside, nil)
}

func TestWithinIsAsDeepAsItCanBe(t *testing.T) {
	for want, files := range map[string]map[string]string{
		"master-0/project": {"master-0/project/a": "", "worker-0/project/a": ""},
		"master-0":         {"master-0/project/a": "", "master-0/outputs/b": ""},
		".":                {"master-0/project/a": "", "worker-0/project/b": ""},
	} {
		if got := treeOf(t, files).Within(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAFileTooLargeForTheStoreIsAnOutputInPlaceButNoModel(t *testing.T) {
	dir := t.TempDir()
	w := workspace.Workspace(filepath.Join(dir, "master-0"))
	check(t, w.Fill(nil, ""))
	check(t, os.WriteFile(w.Path("outputs/huge"), nil, 0o644))
	check(t, os.Truncate(w.Path("outputs/huge"), store.MaxBlobSize+1)) // a hole takes no room
	tree, err := Read(t.Context(), Folder(dir))
	check(t, err)
	if len(tree.Files) != 1 || tree.Size() != store.MaxBlobSize+1 || len(tree.Warnings) > 0 {
		t.Fatalf("got %+v, and the warnings %q", tree.Files, tree.Warnings)
	}
	if _, err := tree.Save(t.Context(), nil, store.Draft{}); err == nil || !strings.Contains(err.Error(), "huge is over the 128 GiB") {
		t.Errorf("saving it gives %v", err)
	}
}
