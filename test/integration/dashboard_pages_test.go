package integration

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/trainyard-ml/trainyard/internal/gpu/smi/smitest"
)

func (m *machine) page() dashboardPage {
	p := dashboardPage{t: m.t}
	check(m.t, json.Unmarshal([]byte(m.output("ui", "-o", "json")), &p))
	return p
}

// post is ask with a body.
func (p dashboardPage) post(route, body string) string {
	return p.fetch("POST", "/ui/api"+strings.ReplaceAll(route, "NS", namespaceOf(p.t)), body)
}

// pagesMachine is for a test that runs what a page has started, in the folder of "up". In the shared home that is some other test's.
func pagesMachine(t *testing.T) *machine {
	m := ownMachine(t)
	m.flags = []string{"-n", namespaceOf(t)}
	starter := *m
	starter.dir = t.TempDir()
	starter.run(0, "up")
	check(t, os.Remove(starter.dir))
	return m
}

func TestTheDashboardUploadsStartsAndSchedulesAPipeline(t *testing.T) {
	m := pagesMachine(t)
	p, c := m.page(), kfpClient{t: t}
	check(t, json.Unmarshal([]byte(m.output("endpoint", "-o", "json")), &c))
	text := workflow("arguments: {parameters: [{name: code, value: '0'}]},", "{name: a, template: s}, {name: b, template: s, dependencies: [a], withItems: [1, 2]}",
		shellStep("s", "", `exit "$1"`, "{{workflow.parameters.code}}"))
	uploaded := p.post("/pipelines/NS?title=Mine", text)
	pipeline, version := "/pipelines/NS/"+textField(uploaded, "name"), "/pipeline-versions/NS/"+textField(uploaded, "version")
	expectIn(t, c.ask("GET v2beta1/pipelines", ""), `"display_name":"Mine"`)
	expectIn(t, p.post("/pipelines/NS?title=Mine", text), "409 ", "upload a version")
	expectIn(t, p.post("/pipelines/NS", "kind: Job"), "400 ")
	expectIn(t, p.post("/pipelines/NS?file=p.py", "import kfp"), "400 ", "compile it")
	expectIn(t, p.post("/pipelines/NS?pipeline=absent", text), "404 ")
	expectIn(t, p.post("/pipelines/NS?title=Second&pipeline="+textField(uploaded, "name"), text), "200 ")
	expectIn(t, p.ask("GET /pipelines?namespace=NS"), `"versions":2`)
	expectIn(t, p.ask("GET "+version), `{"name":"code","type":"string","required":false,"default":"0"}`, `"kind":"loop","after":["a"]`)

	expectIn(t, p.post(version+"/start", `{"parameters": {"cod": "1"}}`), `"created":[]`, `did you mean \"code\"?`)
	expectIn(t, p.post(version+"/start", `{"name": "good"}`), `"kind":"PipelineRun"`)
	expectIn(t, p.post(version+"/start", `{"name": "bad", "parameters": {"code": "3"}}`), `"name":"bad"`)
	m.run(0, "wait", "good")
	m.run(1, "wait", "bad")
	expectIn(t, p.ask("GET /pipeline-runs/NS/good?step=b"), `"turns":2,"done":2`, `"turnStates":["Succeeded","Succeeded"]`)
	expectIn(t, p.ask("GET /pipeline-runs/NS/bad?step=a"), `"inputs":[{"name":"code","text":"3"}]`, `"culprit":"a"`, `"state":"Cancelled"`)
	expectIn(t, p.ask("GET /pipeline-runs?namespace=NS&pipeline="+textField(uploaded, "name")), `"total":2`)
	expectIn(t, p.ask("GET /pipeline-runs/NS/absent"), "404 ")

	expectIn(t, p.post(version+"/start", `{"schedule": {"cron": "nonsense"}}`), "422 ", "cron")
	expectIn(t, p.post(version+"/start", `{"name": "often", "schedule": {"intervalSeconds": 1}}`), `"kind":"PipelineSchedule"`)
	p.await("GET /pipeline-runs?namespace=NS&schedule=often", `"state":"Succeeded"`)
	expectIn(t, p.ask("POST /schedules/NS/often/pause")+p.ask("GET /schedules?namespace=NS"), `"suspend":true`)
	expectIn(t, p.ask("DELETE /schedules/NS/often")+p.ask("GET /schedules?namespace=NS"), `"total":0`)
	expectIn(t, p.ask("DELETE "+pipeline)+p.ask("GET "+version), "200 null404 ")
	expectIn(t, p.ask("GET /pipeline-runs/NS/good"), "200 ")
}

func TestTheDashboardRunsAManifestHereOnlyWithConsent(t *testing.T) {
	m := ownMachine(t)
	for _, engine := range []string{"docker", "podman"} {
		check(t, os.WriteFile(filepath.Join(m.dir, engine), []byte("#!/bin/sh\nexit 1\n"), 0o755))
	}
	m.env = []string{"TRAINYARD_RUNTIME=", "PATH=" + m.dir + ":" + os.Getenv("PATH")}
	p, text := m.page(), torchJob(1, "", "Never", "echo ran > proof")
	misspelt := strings.Replace(text, "replicas:", "replica:", 1)
	expectIn(t, p.post("/check", misspelt), `"id":"unknown-field"`, `"line":15`)
	expectIn(t, p.post("/check?text=true", "\ufeff"+text), `"findings":[]`, `"kind":"PyTorchJob"`, `"text":"apiVersion`)
	expectIn(t, p.post("/submit?asProcess=true", misspelt), `"created":[]`, `"line":15`)

	expectIn(t, p.ask("GET /placement"), `"runtime":""`)
	expectIn(t, p.post("/submit", text), "422 ", "tick the box")
	expectIn(t, p.post("/submit?asProcess=true&name=agreed", text), `"name":"agreed"`)
	m.run(0, "wait", "agreed")
	expectIn(t, m.file("proof")(), "ran")
	expectIn(t, p.post("/submit", text), "422 ") // that consent was for one job

	// A page has fields, and no flags.
	withGPU := strings.Replace(text, "command:", "resources: {limits: {nvidia.com/gpu: 64}}\n              command:", 1)
	for want, answer := range map[string]string{
		"fill in another Name": p.post("/submit?asProcess=true&name=agreed", text),
		"tick “Drop the GPUs":  p.post("/submit?asProcess=true", withGPU),
		"Name is for one job":  p.post("/submit?asProcess=true&name=both", text+"\n---\n"+strings.Replace(text, "name: t", "name: u", 1)),
	} {
		if expectIn(t, answer, want); strings.Contains(answer, " --") {
			t.Errorf("a flag is named in %s", answer)
		}
	}
}

func TestTheDashboardWarnsOfAJobThatLeavesTheGPUsUnused(t *testing.T) {
	m := ownMachine(t)
	m.env = []string{"PATH=" + filepath.Dir(string(smitest.New(t))) + ":" + os.Getenv("PATH")}
	p := m.page()
	expectIn(t, p.post("/submit?namespace=NS&asProcess=true", torchJob(1, "", "Never", "true")), "200 ", "sees no GPU")
	expectIn(t, p.ask("POST /jobs/NS/t/again"), "200 ", "sees no GPU")
}

func TestTheDashboardShowsSearchesModelsAndTheQueue(t *testing.T) {
	m := newMachine(t)
	p := m.page()
	m.run(0, "tune", "--name", "s", "--param", "x=1,3,2", "--algorithm", "grid", "--maximize", "score", "--", "sh", "-c", `echo score={x}; printf w{x} > "$TRAINYARD_OUTPUT_DIR/weights"`)
	expectIn(t, p.ask("GET /searches?namespace=NS"), `"algorithm":"grid"`, `"value":3`)
	var search struct {
		Trials []struct {
			Rank   int
			Value  float64
			Counts bool
			Kind   string
		}
	}
	check(t, json.Unmarshal([]byte(strings.TrimPrefix(p.ask("GET /searches/NS/s"), "200 ")), &search))
	for _, trial := range search.Trials {
		if len(search.Trials) != 3 || trial.Rank != 4-int(trial.Value) || !trial.Counts || trial.Kind != "PyTorchJob" {
			t.Errorf("got %+v among %d trials", trial, len(search.Trials))
		}
	}

	m.run(0, "model", "save", "s", "best")
	m.run(0, "model", "save", "s", "best")
	expectIn(t, p.ask("GET /models"), `"name":"best","version":2`, `"headline":"score=3"`)
	expectIn(t, p.ask("GET /models/NS/best:1"), `"experiment":"s"`, `"path":"weights"`)
	expectIn(t, p.file("/models/NS/best:1?path=weights"), "200 w3")
	expectIn(t, p.file("/models/NS/best:1"), "200 \x1f\x8b")
	expectIn(t, p.file("/models/NS/best:1?path=absent"), "404 ")
	expectIn(t, p.ask("GET /models?namespace=NS&name=..%2Fx"), "400 ")
	expectIn(t, p.ask("DELETE /models/NS/best:2")+p.ask("GET /models/NS/best"), `"version":1`)

	m.run(0, "run", "-d", "--name", "held", "--cpus", "0.01", "--", "sleep", "600")
	expectIn(t, p.await("GET /queue?namespace=NS", `"name":"held"`), `"asks":"`, `"enabled":true`)
	expectIn(t, p.ask("GET /gpus"), `"state":"Ready"`)
	m.run(0, "rm", "held")
}
