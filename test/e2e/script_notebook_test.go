//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
)

// runNotebookAsJob trains the example, and then has one of its cells fail.
func runNotebookAsJob(s *session) {
	example, err := os.ReadFile(s.repoPath("examples/analysis.ipynb"))
	s.check(err)
	s.dir = s.folderOf(files{"analysis.ipynb": string(example)})
	executed := func(job, folder string) string {
		content, err := os.ReadFile(filepath.Join(s.download(job), folder, "analysis.executed.ipynb"))
		s.check(err)
		return string(content)
	}
	s.wantIn(s.run("analysis.ipynb", "-p", "epoch=2").exits(1).stderr, `did you mean "epochs"?`)

	logs := s.run("analysis.ipynb", "--workers", "2", "--name", "rings", "-p", "epochs=5").ok()
	s.wantIn(logs, "[master-0] epoch=5 loss=", "[worker-0] accuracy=0.9")
	s.wantIn(executed("rings", ""), `epochs = 5\n`, "epoch=5 loss=", "text/markdown")
	s.wantIn(executed("rings", "replicas/worker-0"), "accuracy=0.9")

	failed := s.run("analysis.ipynb", "--name", "broken", "-p", "epochs=many").exits(1)
	s.wantIn(failed.stdout, "trainyard: cell 6 of analysis.ipynb failed")
	s.wantIn(failed.stderr, "analysis.ipynb (cell 6)")
	s.wantIn(executed("broken", ""), `"ename": "TypeError"`)
}
