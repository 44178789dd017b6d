package integration

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trainyard-ml/trainyard/internal/kfp"
	"github.com/trainyard-ml/trainyard/internal/pipeline"
	"github.com/trainyard-ml/trainyard/internal/server/access"
	"github.com/trainyard-ml/trainyard/internal/settings"
)

// kfpClient speaks the API of Kubeflow's client.
type kfpClient struct {
	t           *testing.T
	Host, Token string
}

// ask takes a method and a path below /apis, and returns the answer's status and body.
func (c kfpClient) ask(route, body string) string {
	method, path, _ := strings.Cut(route, " ")
	request := must(http.NewRequestWithContext(c.t.Context(), method, c.Host+"/apis/"+path, strings.NewReader(body)))
	request.Header.Set("Authorization", "Bearer "+c.Token)
	response, err := http.DefaultClient.Do(request)
	check(c.t, err)
	defer response.Body.Close()
	return fmt.Sprint(response.StatusCode, " ", string(must(io.ReadAll(response.Body))))
}

// start returns the ID of a new run of a workflow, or else the answer.
func (c kfpClient) start(text string) string {
	answer := c.ask("POST v1beta1/runs", pipeline.JSON(map[string]any{"name": "r", "pipeline_spec": map[string]any{"workflow_manifest": text}}))
	var made struct{ Run struct{ ID string } }
	if json.Unmarshal([]byte(strings.TrimPrefix(answer, "200 ")), &made) != nil {
		return answer
	}
	return made.Run.ID
}

var oneStep = workflow("", "{name: s, template: s}", shellStep("s", "", "echo hi"))

func TestAMachinesTokenIsForOneNamespace(t *testing.T) {
	m := newMachine(t)
	c := kfpClient{t: t}
	check(t, json.Unmarshal([]byte(m.output("endpoint", "-o", "json")), &c))
	expectIn(t, c.ask("GET v2beta1/runs", ""), "200 {}")
	expectIn(t, c.ask("GET v2beta1/runs?namespace=default", ""), "403 ", "trainyard endpoint -n default")
	expectIn(t, c.ask("GET v2beta1/runs/default.any", ""), "403 ")
	_, secret, _ := strings.Cut(c.Token, ".")
	for _, token := range []string{"", secret, "default." + secret} {
		expectIn(t, kfpClient{t, c.Host, token}.ask("GET v2beta1/runs", ""), "401 ", "trainyard endpoint")
	}

	expectIn(t, c.start(workflow("", "{name: a, template: s, dependencies: [a]}", shellStep("s", "", "true"))), "400 ", "a: it waits for itself")
	expectIn(t, c.start(strings.Replace(oneStep, "command:", "resources: {limits: {nvidia.com/mig-7g.80gb: 1}}, command:", 1)), "400 ", "nvidia.com/mig-7g.80gb")
	expectIn(t, c.ask("POST v2beta1/runs", `{"display_name": "r", "plugins_input": {"a": {}}}`), "400 ", "plugins_input is not supported")
	expectIn(t, c.ask("POST v2beta1/experiments", `{"display_name": "`+strings.Repeat("x", 32<<20)+`"}`), "413 ", "32 MiB")
	expectIn(t, c.ask("POST v2beta1/runs/a.b:juggle", ""), "501 ")
	expectIn(t, c.ask("GET v1beta1/runs", "")+c.ask("GET v1beta1/experiments", ""), "200 {}\n200 {}\n")
}

func TestTheOperatorLendsNoRightToAClient(t *testing.T) {
	t.Parallel()
	f, own := newFileServer(t), namespaceOf(t)
	running := httptest.NewServer(kfp.Serve(http.NotFoundHandler(), func(ctx context.Context, token string) (*kfp.Caller, error) {
		account, err := f.gate.Account(ctx, token)
		return &kfp.Caller{API: f.gate.API(), Files: f.files, Namespace: account.Namespace, May: account.May}, err
	}))
	t.Cleanup(running.Close)
	account := func(name, verbs, audience string) kfpClient {
		f.create(fmt.Sprintf("{apiVersion: v1, kind: ServiceAccount, metadata: {name: %s}}", name))
		f.create(fmt.Sprintf("{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: %s}, rules: [{apiGroups: [trainyard.dev], resources: ['*'], verbs: [%s]}]}", name, verbs))
		f.create(fmt.Sprintf("{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: %s}, roleRef: {kind: Role, name: %[1]s}, subjects: [{kind: ServiceAccount, name: %[1]s}]}", name))
		request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{Audiences: strings.Fields(audience)}}
		check(t, f.api.SubResource("token").Create(t.Context(), &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: name}}, request))
		return kfpClient{t, running.URL, request.Status.Token}
	}
	editor, viewer := account("editor", "'*'", access.ClientAudience), account("viewer", "get, list", access.ClientAudience)
	for _, c := range []kfpClient{editor, viewer} {
		await(t, "200 ", func() string { return c.ask("GET v2beta1/runs", "") })
	}
	id := editor.start(oneStep)
	expectIn(t, viewer.ask("GET v2beta1/runs/"+id, ""), "200 ", `"state":"PENDING"`, `"namespace":"`+own)
	expectIn(t, viewer.start(oneStep), "403 ", "may not create pipelineruns.trainyard.dev in namespace "+own)
	for _, route := range []string{"POST v2beta1/runs/%s:terminate", "POST v2beta1/runs/%s:archive", "DELETE v1beta1/runs/%s", "GET v2beta1/runs/%s/nodes/s/log"} {
		expectIn(t, viewer.ask(fmt.Sprintf(route, id), ""), "403 ")
	}
	for _, route := range []string{
		"GET v2beta1/runs?namespace=default", "GET v2beta1/runs?experiment_id=default.a", "GET v2beta1/runs/default.a", "GET v1beta1/pipelines/default.a/templates",
	} {
		expectIn(t, editor.ask(route, ""), "403 ", "namespace default")
	}
	expectIn(t, editor.ask("POST v2beta1/runs", `{"display_name": "r", "pipeline_version_reference": {"pipeline_id": "default.a"}}`), "403 ")
	expectIn(t, account("pod", "'*'", settings.TokenAudience).ask("GET v2beta1/runs", "")+account("plain", "'*'", "").ask("GET v2beta1/runs", "")[:4], "401 ", "}\n401 ")
	f.denied(fetchCode(t, f.holderOf(editor.Token), own), "not for this server")
	expectIn(t, editor.ask("DELETE v2beta1/runs/"+id, ""), "200 ")
}
