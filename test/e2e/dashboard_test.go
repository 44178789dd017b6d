//go:build e2e

package e2e

import (
	"os"
	"strings"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// workInBrowser is a day's work with no command but "trainyard ui".
func workInBrowser(s *session) {
	if !s.isCluster { // it changes what pods get from "up"
		s.target = startLocal(s.T, "process")
		using("jupyter", func(s *session) { s.trainyard("up").ok() })(s.in(s.namespace))
	}
	other := s.newSession(s.T).namespace
	var address struct{ URL, Host string }
	s.Cleanup(s.serve(&address, s.isCluster, "ui"))
	dashboard := s.openBrowser()
	dashboard.visit(address.Host + "/#/notebooks")
	dashboard.see("body", "trainyard ui")
	dashboard.visit(address.URL)

	dashboard.createNotebook()
	if !s.isCluster {
		s.trainyard("up").ok() // jobs get PyTorch
	}
	lab := dashboard.newTab()
	lab.visit(dashboard.link(`[aria-label="Open lab"]`))
	lab.submitFromCell(other)
	lab.wantNoRightsOn(address.Host)
	dashboard.resizeNotebook()
	lab.visit(dashboard.link(`[aria-label="Open lab"]`))
	lab.see(".jp-DirListing-content", "notes.txt")
	lab.visit(strings.Replace(dashboard.link(`[aria-label="Open lab"]`), "/?", "/lab/tree/notes.txt?", 1))
	lab.see("#jp-main-dock-panel", "still here")
}

const notebookCard = `[data-notebook="lab"]`

func (t tab) createNotebook() {
	t.click(`nav a[href^="#/notebooks"]`)
	t.see("main", "No notebooks yet", "trainyard notebook start")
	t.click(`a[href^="#/notebooks/new"]`)
	t.fill("#field-name", "lab")
	t.fill("#field-memory", "much")
	t.click("#new-notebook [type=submit]")
	t.see("#new-notebook [role=alert]", "no size for the memory")
	t.fill("#field-memory", "1Gi")
	if t.isCluster {
		t.fill("#field-image", t.jupyterImage())
		t.fill("#field-nodePool", "kubernetes.io/hostname=node1")
		t.fill("#field-tolerations", "dedicated=research:NoSchedule")
	}
	t.screenshot("new-notebook")
	t.click("#new-notebook [type=submit]")
	t.see(notebookCard, "Running", "1Gi")
	t.screenshot("notebooks")
}

func (t tab) submitFromCell(otherNamespace string) {
	cell, err := os.ReadFile(t.repoPath("test/e2e/testdata/notebook/submit.py"))
	t.check(err)
	t.click(`.jp-LauncherCard[data-category="Notebook"]`)
	t.see("#jp-main-statusbar", "Idle")
	t.click(".jp-Notebook .cm-content")
	t.do("running a cell",
		input.InsertText(strings.NewReplacer("{image}", t.image, "{host path}", t.hostPath(), "{other namespace}", otherNamespace).Replace(string(cell))),
		chromedp.KeyEvent(kb.Enter, chromedp.KeyModifiers(input.ModifierShift)))
	t.see(".jp-OutputArea", "job refused: True", "kfp refused: True")
	t.screenshot("jupyterlab")
	t.wantJobs("from-cell")
}

// wantNoRightsOn has a notebook's page, which anybody's code may control, try the dashboard.
func (t tab) wantNoRightsOn(dashboard string) {
	var outcome string
	t.do("asking the dashboard", chromedp.Evaluate(`(async () => {
		const token = localStorage.getItem('trainyard.token');
		const read = await fetch('`+dashboard+`/ui/api/session', {credentials: 'include'}).then(() => 'read', () => 'blocked');
		return token + ' ' + read;
	})()`, &outcome, awaitPromise))
	if outcome != "null blocked" {
		t.Errorf("a notebook's page has the dashboard's token and answer as %q", outcome)
	}
}

func (t tab) resizeNotebook() {
	before := t.pods()["lab-0"].UID
	t.click(`nav a[href^="#/notebooks"]`)
	t.click(`[aria-label="Resize lab"]`)
	t.fill("dialog #field-memory", "2Gi")
	t.screenshot("resize")
	t.click("dialog [type=submit]")
	t.see(notebookCard, "Running", "2Gi")
	if pod := t.pods()["lab-0"]; pod.UID == before || pod.Spec.Containers[0].Resources.Limits.Memory().String() != "2Gi" {
		t.Errorf("the resized notebook's pod has %v", pod.Spec.Containers[0].Resources)
	}
}
