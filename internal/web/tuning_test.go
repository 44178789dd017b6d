package web

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/target"
)

// oneSearch has a search with one trial, both made with a token.
type oneSearch struct{ client.WithWatch }

func madeBy(verb string) string {
	return `"annotations": {"` + trainyard.MadeBy + `": "{\"command\": [\"` + verb + `\", \"--env\", \"HF_TOKEN=hunter2\"]}"}`
}

func (oneSearch) Get(_ context.Context, _ client.ObjectKey, object client.Object, _ ...client.GetOption) error {
	return json.Unmarshal([]byte(`{"apiVersion": "kubeflow.org/v1beta1", "kind": "Experiment", "metadata": {"name": "s", "uid": "u", `+madeBy("tune")+`}}`), object)
}

func (oneSearch) List(_ context.Context, list client.ObjectList, _ ...client.ListOption) error {
	return json.Unmarshal([]byte(`{"items": [{"metadata": {"name": "s-1", "ownerReferences": [{"uid": "u", "controller": true}]},
		"spec": {"objective": {"type": "maximize", "objectiveMetricName": "a"}, "runSpec": {"apiVersion": "batch/v1", "kind": "Job", "metadata": {`+madeBy("run")+`}}},
		"status": {"conditions": [{"type": "Succeeded", "status": "True"}], "observation": {"metrics": [{"name": "a", "min": "1", "max": "1", "latest": "1"}]}}}]}`), list)
}

func TestASearchsPageMasksSecrets(t *testing.T) {
	s := &server{now: time.Now}
	s.Target = &target.Target{Client: oneSearch{}}
	x := &request{Request: httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil), server: s, ctx: t.Context()}
	x.SetPathValue("name", "s")
	answer, err := x.showSearch()
	if text, _ := json.Marshal(answer); err != nil || strings.Contains(string(text), "hunter2") || !strings.Contains(string(text), `"repeat":["run","--env","HF_TOKEN=***"]`) {
		t.Errorf("got %s, %v", text, err)
	}
}
