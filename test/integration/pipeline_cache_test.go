package integration

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestTheCacheSeesFilesHoweverAStepFindsThem(t *testing.T) {
	m := newMachine(t)
	outside := &machine{t: t, dir: t.TempDir()}
	site := filepath.Join("venv", "lib", "python3.12", "site-packages")
	for _, folder := range []string{site + "/b-1.dist-info", "venv/bin", "pth", "finder", "relative", "linked", "text", "list", "variable", "glob"} {
		check(t, os.MkdirAll(filepath.Join(outside.dir, folder), 0o700))
	}
	outside.write("venv/bin/python3", "")
	outside.write(site+"/a.pth", filepath.Join(outside.dir, "pth")+"\n")
	outside.write(site+"/__editable__.b.pth", "import finder\n")
	outside.write(site+"/b-1.dist-info/direct_url.json", `{"url": "file://`+outside.dir+`/finder", "dir_info": {"editable": true}}`)
	check(t, os.Symlink(filepath.Join(outside.dir, "linked"), filepath.Join(m.dir, "link")))
	m.env = []string{"PATH=" + outside.dir + "/venv/bin:" + os.Getenv("PATH"), "PYTHONPATH=" + must(filepath.Rel(m.dir, outside.dir)) + "/relative"}
	step := shellStep("s", "", `: "$(echo open "`+outside.dir+`/text/file")"`, `["`+outside.dir+`/list/file"]`, outside.dir+"/glob/*")
	m.write("w.yaml", workflow("", "{name: s, template: s}", strings.Replace(step, "command:", "env: [{name: DATA, value: '"+outside.dir+"/variable'}], command:", 1)))

	for _, changed := range []string{"", "pth", "finder", "relative", "linked", "text", "list", "variable", "glob", ""} {
		want := "Step s succeeded"
		if outside.write(filepath.Join(changed, "file"), "new"); changed == "" && outside.file("glob/file")() != "" {
			want = "Step s is cached"
		}
		if _, said := m.run(0, "run", "w.yaml"); !strings.Contains(said, want) {
			t.Errorf("after a change in %q, want %q in:\n%s", changed, want, said)
		}
	}
}

func TestTwinsKeepTheirOwnResultsAndHandlersAlwaysRun(t *testing.T) {
	m := newMachine(t)
	m.write("w.yaml", workflow("onExit: bye,", "{name: draw, template: draw, withItems: [1, 2, 3]}",
		shellStep("draw", makesFile, `od -An -N8 -tx8 /dev/urandom > "$1"`, "/tmp/outputs/file/data"),
		"{name: bye, dag: {tasks: [{name: say, template: say}]}}", shellStep("say", "", "echo bye")))
	drawn := func(run string) map[string]bool {
		values := map[string]bool{}
		expectIn(t, m.output("run", "w.yaml", "--name", run), "] bye")
		for line := range strings.Lines(m.outputsAsLines(run)) {
			if _, value, found := strings.Cut(line, "="); found {
				values[value] = true
			}
		}
		return values
	}
	first, second := drawn("first"), drawn("second")
	for value := range first {
		if !second[value] || len(first) != 3 {
			t.Fatalf("three turns drew %v, and from the cache %v", first, second)
		}
	}
}
