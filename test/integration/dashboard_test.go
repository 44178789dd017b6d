package integration

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// dashboardPage calls the routes as a page does.
type dashboardPage struct {
	t           *testing.T
	Host, Token string
}

// fetch returns the answer's status and body.
func (p dashboardPage) fetch(method, path, body string) string {
	request := must(http.NewRequestWithContext(p.t.Context(), method, p.Host+path, strings.NewReader(body)))
	request.Header.Set("Authorization", "Bearer "+p.Token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	return fmt.Sprint(response.StatusCode, " ", string(must(io.ReadAll(response.Body))))
}

// ask takes a method and a route, in which NS is the test's namespace.
func (p dashboardPage) ask(route string) string {
	method, path, _ := strings.Cut(strings.ReplaceAll(route, "NS", namespaceOf(p.t)), " ")
	return p.fetch(method, "/ui/api"+path, "")
}

func (p dashboardPage) await(route, want string) string {
	p.t.Helper()
	var last string
	await(p.t, want, func() string { last = p.ask(route); return last })
	return last
}

// file reads through a signed address, without the token.
func (p dashboardPage) file(route string) string {
	link := textField(p.fetch(http.MethodPost, "/ui/api/sign", fmt.Sprintf(`{"path": %q}`, strings.ReplaceAll(route, "NS", namespaceOf(p.t)))), "url")
	return dashboardPage{t: p.t, Host: p.Host}.fetch(http.MethodGet, link, "")
}

// textField returns the first of a name in an answer.
func textField(answer, name string) (text string) {
	if match := regexp.MustCompile(`"` + name + `":("[^"]*")`).FindStringSubmatch(answer); match != nil {
		_ = json.Unmarshal([]byte(match[1]), &text)
	}
	return text
}

func TestTheDashboardFollowsAndControlsAJob(t *testing.T) {
	m := newMachine(t)
	p, forClient := dashboardPage{t: t}, dashboardPage{t: t}
	check(t, json.Unmarshal([]byte(m.output("ui", "-o", "json")), &p))
	check(t, json.Unmarshal([]byte(m.output("endpoint", "-o", "json")), &forClient))
	expectIn(t, forClient.ask("GET /runs"), "401 ", "trainyard ui")
	expectIn(t, p.ask("GET /runs?namespace=NS"), `"total":0`)

	m.run(0, "run", "-d", "--name", "t", "--", "sh", "-c", `echo '<b>made</b>' > "$TRAINYARD_OUTPUT_DIR/a.html"; echo step=1 loss=0.5; echo step=2 loss=0.25; `+untilFile(filepath.Join(m.dir, "end"))+"; echo ValueError: bad; exit 3")
	p.await("GET /runs?namespace=NS&state=Running", `"running":1`)
	expectIn(t, p.ask("GET /runs?namespace=another"), `"all":0`)
	logs := p.await("GET /jobs/NS/t/logs", `"podName"`)
	log, ofPod := "GET "+textField(logs, "route"), "?from=0.0&pod="+textField(logs, "podName")
	if live := p.await(log+ofPod, "loss=0.25"); strings.Count(live, "loss=0.5") != 1 || !strings.Contains(live, `"grows":true`) {
		t.Errorf("the live log is %s", live)
	}
	p.await(log, "loss=0.25")
	if stored := p.ask(log + ofPod); strings.Contains(stored, `"fresh"`) {
		t.Errorf("stored lines come from the node too: %s", stored)
	}
	expectIn(t, p.ask(log+"/search?q=STEP%3D2"), `"text":"step=2 loss=0.25"`)
	expectIn(t, p.ask("GET /jobs/NS/t/metrics"), `"points":[[1,0.5],[2,0.25]]`)
	expectIn(t, p.ask("GET /jobs/NS/t/manifest"), "kind: PyTorchJob")
	expectIn(t, p.file("/jobs/NS/t/outputs/file?path=a.html"), "200 <b>made</b>")
	expectIn(t, p.file("/jobs/NS/t/outputs/file?path=../../../../../kubeconfig"), "404 ")

	expectIn(t, p.ask("POST /jobs/NS/t/stop?kind=PyTorchJob"), "200 ")
	p.await("GET /runs?namespace=NS", `"state":"Suspended"`)
	m.write("end", "")
	expectIn(t, p.ask("POST /jobs/NS/t/resume?kind=PyTorchJob"), "200 ")
	p.await("GET /jobs/NS/t", `"kind":"PyTorchJob","state":"Failed"`)
	p.await("GET /jobs/NS/t/findings", "ValueError: bad")
	expectIn(t, p.ask("GET /jobs/NS/t/history"), `"number":0`, `"number":1`)

	again := textField(p.ask("POST /jobs/NS/t/again?kind=PyTorchJob"), "name")
	p.await("GET /runs?namespace=NS&state=Failed", `"total":2`)
	expectIn(t, p.ask("DELETE /jobs/NS/"+again+"?kind=PyTorchJob"), "200 ")
	expectIn(t, p.ask("GET /jobs/NS/"+again+"?kind=PyTorchJob"), "404 ")

	// What kubectl deletes leaves its files.
	check(t, m.site().api.Delete(t.Context(), parse("{apiVersion: kubeflow.org/v1, kind: PyTorchJob, metadata: {name: t}}")))
	p.await("GET /runs?namespace=NS", `"total":0`)
	expectIn(t, p.ask("GET /jobs/NS/t?kind=PyTorchJob"), `"deleted":true`)
	expectIn(t, p.file(textField(p.ask("GET /jobs/NS/t/logs"), "route")), "loss=0.25")
}

func TestTheDashboardHasOnlyItsPersonsRights(t *testing.T) {
	c := newCluster(t)
	job := c.create(torchJob(1, "", "Never", "true"))
	// No controller here aggregates roles, so this does.
	var parts rbacv1.ClusterRoleList
	await(t, "system:aggregate-to-view", func() string {
		return fmt.Sprint(c.api.List(t.Context(), &parts, client.MatchingLabels{"rbac.authorization.k8s.io/aggregate-to-view": "true"}), parts)
	})
	view := &rbacv1.Role{ObjectMeta: metav1.ObjectMeta{Name: "view"}}
	for _, part := range parts.Items {
		view.Rules = append(view.Rules, part.Rules...)
	}
	check(t, c.api.Create(t.Context(), view))
	binding := c.create("{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: viewer}, roleRef: {kind: Role, name: view}, subjects: [{kind: User, name: dashboard-viewer}]}")
	config, m := must(clientcmd.LoadFromFile(clusterKubeconfig())), &machine{t: t, home: t.TempDir(), dir: t.TempDir()}
	for _, auth := range config.AuthInfos {
		auth.Impersonate = "dashboard-viewer"
	}
	check(t, clientcmd.WriteToFile(*config, filepath.Join(m.dir, "kubeconfig")))
	serving := m.start("ui", "--kubeconfig", "kubeconfig", "-n", namespaceOf(t), "-o", "json")
	await(t, "}", serving.stdout.String)
	p := dashboardPage{t: t}
	check(t, json.Unmarshal([]byte(serving.stdout.String()), &p))

	p.await("GET /runs?namespace=NS", `"name":"t"`)
	c.run("t-master-0", "t-worker-0")
	p.await("GET /runs?namespace=NS", `"running":2`)
	expectIn(t, p.ask("GET /jobs/NS/t?kind=PyTorchJob"), "200 ", `"pod":"t-worker-0"`)
	expectIn(t, p.ask("GET /namespaces"), "200 null")
	expectIn(t, p.fetch(http.MethodGet, "/apis/v2beta1/runs", ""), "200 ")
	for _, route := range []string{
		"GET /runs", "GET /runs?namespace=default", "GET /jobs/default/t", "GET /jobs/default/t/manifest?kind=PyTorchJob",
		"POST /jobs/NS/t/stop", "POST /jobs/NS/t/again", "DELETE /jobs/NS/t",
	} {
		expectIn(t, route+": "+p.ask(route), ": 403 ", "dashboard-viewer")
	}
	check(t, c.api.Get(t.Context(), client.ObjectKeyFromObject(job), job))

	check(t, c.api.Delete(t.Context(), binding))
	p.await("GET /runs?namespace=NS", "403 ")
	// A right to one kind shows that kind.
	c.create("{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: torch}, rules: [{apiGroups: [kubeflow.org], resources: [pytorchjobs], verbs: [list, watch]}]}")
	c.create("{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: torch}, roleRef: {kind: Role, name: torch}, subjects: [{kind: User, name: dashboard-viewer}]}")
	expectIn(t, p.await("GET /runs?namespace=NS", `"name":"t"`), `"deniedKinds":["Experiment",`, `"pods":0`)

	check(t, serving.command.Process.Signal(os.Interrupt))
	serving.finish(0)
}
