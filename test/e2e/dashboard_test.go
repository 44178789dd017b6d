//go:build e2e

package e2e

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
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
	lab.followClientsLink()
	dashboard.followJob()
	dashboard.resizeNotebook()
	lab.visit(dashboard.link(`[aria-label="Open lab"]`))
	lab.see(".jp-DirListing-content", "notes.txt")
	lab.visit(strings.Replace(dashboard.link(`[aria-label="Open lab"]`), "/?", "/lab/tree/notes.txt?", 1))
	lab.see("#jp-main-dock-panel", "still here")
	dashboard.uploadAndRunPipeline()
	dashboard.visitOtherSections()
	if s.testcluster != "" { // one machine is one person's
		dashboard.beRefused(address.Host, other)
	}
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

func (t tab) followClientsLink() {
	page := t.newTab()
	page.visit(t.link(`.jp-OutputArea a[href*="experiments"]`))
	page.see("h1", "from-cell")
}

func (t tab) followJob() {
	t.click(`nav a[href^="#/runs"]`)
	t.see("main", "from-cell", "PyTorchJob", "Running")
	t.click(`main a[href*="/from-cell"]`)
	t.see("#replicas", "master-0")

	// Each must grow while the page stays as it is.
	grows := func(selector, function string) {
		t.Helper()
		first := 0
		t.await(func() error {
			var now int
			if err := t.evaluate(selector, function, &now); err != nil {
				return err
			} else if first = cmp.Or(first, now); now <= first {
				return fmt.Errorf("%s has had %d, and has %d", selector, first, now)
			}
			return nil
		})
	}
	t.click("#tab-logs")
	grows("[role=tabpanel]", `panel => Math.max(0, ...[...panel.innerText.matchAll(/epoch=(\d+) loss=/g)].map(match => match[1]))`)
	t.screenshot("logs")
	t.fill("#log-search", "epoch=0 ")
	t.await(func() error {
		if text, err := t.text("[role=tabpanel]"); err != nil || strings.Count(text, "loss=") != 1 {
			return errors.Join(err, fmt.Errorf("want one match in:\n%s", text))
		}
		return nil
	})
	t.click("#tab-metrics")
	grows(`[data-metric="loss"] path.curve`, `curve => curve.getAttribute('d').match(/[ML]/g).length`)
	t.screenshot("metrics")

	t.click("#stop")
	t.see("#state", "Suspended")
	t.wantState("from-cell", "Suspended")
}

func (t tab) uploadAndRunPipeline() {
	compiled := filepath.Join(t.TempDir(), "greeting.yaml")
	t.command(t.pythonOf("jupyter"), "notebook/greet.py", cmp.Or(t.jupyterImage(), "unused"), compiled).ok()
	t.click(`nav a[href^="#/pipelines"]`)
	t.click("#upload-pipeline")
	t.do("choosing the file", chromedp.SetUploadFiles("dialog #field-file", []string{compiled}, chromedp.ByQuery))
	t.click("dialog [type=submit]")
	t.click("#start-pipeline")
	const name = `<img src=x onerror=alert(1)> $(id)`
	t.fill("#field-param-name", name)
	t.click("#start [type=submit]")
	t.see("#state", "Succeeded")
	t.click(`[data-step="shout"]`)
	t.see("#step", strings.ToUpper(name))
	t.click("#part-logs")
	t.see("#step", "loudly, "+strings.ToUpper(name))
	t.screenshot("pipeline")
}

func (t tab) visitOtherSections() {
	for section, shown := range map[string]string{"tuning": "trainyard tune", "models": "trainyard model save", "gpus": "Queue", "submit": "Submit"} {
		t.click("#nav-" + section)
		t.see("main", shown)
		if alert, err := t.text("main [role=alert]"); err != nil || alert != "" {
			t.Errorf("the page of %s has the alert %q (%v)", section, alert, err)
		}
		t.screenshot(section)
	}
}

func (t tab) beRefused(dashboard, other string) {
	t.admin().in(other).create(`{apiVersion: batch/v1, kind: Job, metadata: {name: theirs}, spec: {suspend: true, template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}}`)
	for _, route := range []string{"/runs?ns=" + other, "/jobs/" + other + "/theirs?kind=Job", "/notebooks?ns=" + other, "/pipelines?ns=" + other, "/models?ns=" + other} {
		page := t.newTab()
		page.visit(dashboard + "/#" + route)
		page.see("main [role=alert]", "You are not allowed", other)
		page.screenshot("refused")
		page.do("closing the tab", chromedp.Navigate("about:blank"))
	}
	t.visit(dashboard + "/#/notebooks/new")
	t.fill("#field-name", "intruder")
	t.fill("#field-namespace", other)
	t.click("#new-notebook [type=submit]")
	t.see("#new-notebook [role=alert]", "You are not allowed", other)
	if made := t.admin().in(other).kubectl("get", "notebooks,persistentvolumeclaims,pytorchjobs,pipelineexperiments", "-o", "name").ok(); made != "" {
		t.Errorf("the other namespace has:\n%s", made)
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
