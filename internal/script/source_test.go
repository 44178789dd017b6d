package script

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// inFolderAbove changes to a folder that holds the project proj, and returns that folder.
func inFolderAbove(t *testing.T) string {
	dir, _ := filepath.EvalSymlinks(t.TempDir())
	for _, name := range []string{"proj/requirements.txt", "proj/train.py", "proj/conf/a.yaml", "proj/src/pkg/fit.py", "proj/tool/__main__.py", "shared/d.txt"} {
		path := filepath.Join(dir, name)
		if os.MkdirAll(filepath.Dir(path), 0o755) != nil || os.WriteFile(path, nil, 0o644) != nil {
			t.Fatal("cannot write ", path)
		}
	}
	t.Chdir(dir)
	return dir
}

func TestACommandsScriptIsFound(t *testing.T) {
	dir := inFolderAbove(t)
	t.Chdir("proj")
	for command, want := range map[string]string{
		"torchrun train.py": "train.py", "python " + dir + "/proj/train.py": "train.py", "python -m pkg.fit": "src/pkg/fit.py",
		"python -m tool": "tool/__main__.py", "python -m torch.distributed.run train.py": "train.py", "python -m json.tool": "",
	} {
		if source, err := Locate("", strings.Fields(command), ""); err != nil || source.Script != want {
			t.Errorf("%s: got %+v, %v", command, source, err)
		}
	}
}

func TestPathsThatTheJobWillMiss(t *testing.T) {
	dir := inFolderAbove(t)
	expect := func(script, word, want string) {
		t.Helper()
		source, err := Locate(script, nil, "")
		if err != nil {
			t.Fatal(err)
		}
		if got := strings.Join(source.Strays([]string{word}, []string{"../mounted"}, false), ""); !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%s gives %q, want %q", word, got, want)
		}
	}
	expect("proj/train.py", "--config=proj/conf/a.yaml", "write conf/a.yaml")
	t.Chdir("proj")
	expect("train.py", "conf/a.yaml", "")
	expect("train.py", "0.1", "")
	expect("train.py", dir+"/shared/d.txt", "")
	expect("train.py", dir+"/proj/conf/a.yaml", "write conf/a.yaml")
	expect("train.py", "../shared/d.txt", "outside the project")
}
