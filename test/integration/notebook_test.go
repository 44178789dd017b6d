package integration

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ml/trainyard/internal/install"
	"github.com/trainyard-ml/trainyard/internal/job"
	"github.com/trainyard-ml/trainyard/internal/notebook"
)

const standInName = "stand-in-jupyter"

// Under that name this binary is a notebook's server. It is idle while the file $IDLE exists.
func init() {
	if filepath.Base(os.Args[0]) != standInName {
		return
	}
	own := os.Getenv("TRAINYARD_NOTEBOOK_FOLDER")
	panic(http.ListenAndServe("127.0.0.1:"+os.Getenv("TRAINYARD_NOTEBOOK_PORT"), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer, idle := map[string]any{}, 0
		if _, err := os.Stat(os.Getenv("IDLE")); err == nil {
			idle = 3600
		}
		if r.URL.Path == "/trainyard/activity" {
			answer["idleSeconds"] = idle
		} else if r.Header.Get("Authorization") == "token "+string(must(os.ReadFile(filepath.Join(own, notebook.TokenKey)))) {
			answer["pid"], answer["kubeconfig"] = os.Getpid(), os.Getenv("KUBECONFIG")
		}
		_ = json.NewEncoder(w).Encode(answer)
	})))
}

type standInAnswer struct {
	PID        int
	Kubeconfig string
}

// openStandIn starts the notebook lab, and asks its server through the proxy.
func (m *machine) openStandIn() (answer standInAnswer) {
	m.t.Helper()
	var summary notebook.Summary
	check(m.t, json.Unmarshal([]byte(m.output("notebook", "start", "lab", "-o", "json")), &summary))
	address := must(url.Parse(summary.URL))
	await(m.t, `"pid"`, func() string {
		request := must(http.NewRequestWithContext(m.t.Context(), http.MethodGet, "http://127.0.0.1:"+address.Port()+address.Path, nil))
		request.Host, request.Header["Cookie"] = address.Host, []string{address.RawQuery}
		response, err := http.DefaultClient.Do(request)
		check(m.t, err)
		defer func() { _ = response.Body.Close() }()
		body := must(io.ReadAll(response.Body))
		_ = json.Unmarshal(body, &answer)
		return string(body)
	})
	return answer
}

func TestANotebookFromAManifestIsResizedCulledAndRemoved(t *testing.T) {
	m := newMachine(t)
	server := filepath.Join(m.dir, standInName)
	check(t, os.Symlink(must(os.Executable()), server))
	file := m.write("lab.yaml", fmt.Sprintf(`{apiVersion: kubeflow.org/v1, kind: Notebook, metadata: {name: lab}, spec: {template: {spec: {serviceAccountName: default-editor,
		containers: [{name: server, image: example.invalid/jupyter, command: [%q], env: [{name: IDLE, value: %q}]}]}}}}`, server, filepath.Join(m.dir, "idle")))
	expectIn(t, m.refusal("run", m.write("bare.yaml", `{apiVersion: kubeflow.org/v1, kind: Notebook, metadata: {name: bare}, spec: {template: {spec: {containers: [{name: a, image: a}]}}}}`)), "command")
	_, said := m.run(0, "run", file)
	expectIn(t, said, "notebook start lab")
	first := m.openStandIn()

	account := must(clientcmd.BuildConfigFromFlags("", first.Kubeconfig))
	await(t, "<nil>", func() string {
		return fmt.Sprint(newClient(account, namespaceOf(t)).List(t.Context(), &corev1.PodList{}))
	})
	for namespace, list := range map[string]client.ObjectList{"default": &corev1.PodList{}, namespaceOf(t): &corev1.SecretList{}} {
		if err := newClient(account, namespace).List(t.Context(), list); !apierrors.IsForbidden(err) {
			t.Errorf("its account lists a %T in %s: %v", list, namespace, err)
		}
	}

	m.run(0, "run", file)
	expectIn(t, m.refusal("notebook", "start", "lab", "--cpus", "0.2"), "ends its kernels")
	if m.openStandIn().PID != first.PID {
		t.Error("it restarted, though nothing had changed")
	}
	m.run(0, "notebook", "resize", "lab", "--cpus", "0.2")
	if m.openStandIn().PID == first.PID {
		t.Error("a resize left its pod")
	}

	m.write("idle", "")
	m.site().patch(parse("{apiVersion: kubeflow.org/v1, kind: Notebook, metadata: {name: lab}}"), `metadata: {annotations: {trainyard.dev/idle-timeout: 5s}}`)
	await(t, "stopped for being idle", func() string { return m.output("notebook", "ls") })
	m.run(0, "notebook", "resize", "lab", "--idle-timeout", "0")
	m.openStandIn()

	m.run(0, "notebook", "rm", "lab")
	for _, kind := range []string{"Pod", "Secret"} {
		m.site().awaitNames(kind)
	}
}

func TestANotebookThatCannotStartSaysWhyAndKeepsItsHome(t *testing.T) {
	m := newMachine(t)
	m.run(0, "ls") // or the shared home could start with this PATH
	m.env = []string{"PATH=" + m.dir, "VIRTUAL_ENV=", "CONDA_PREFIX="}
	s := m.site()
	expectIn(t, m.refusal("notebook", "start", "lab", "--no-browser", "--cpus", "4096"), "error: unschedulable")
	expectIn(t, m.refusal("notebook", "resize", "lab", "--cpus", "0.1"), "server-ended", "neither python3 nor python", "start it again")
	m.run(0, "notebook", "rm", "lab")
	s.awaitNames("PersistentVolumeClaim", "lab-home")
	m.run(0, "notebook", "start", "lab", "-d")
	m.run(0, "notebook", "rm", "lab", "--purge")
	s.awaitNames("PersistentVolumeClaim")
}

func TestANotebookMeetsTheRestrictedLevelWhereThatHolds(t *testing.T) {
	m := newMachine(t)
	s := site{t, newClient(sharedCluster(), namespaceOf(t))}
	s.create(fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: %s, labels: {pod-security.kubernetes.io/enforce: restricted}}}", namespaceOf(t)))
	s.awaitNames("ServiceAccount", "default")
	m.run(0, "notebook", "start", "lab", "-d", "--kubeconfig", clusterKubeconfig())
	object := notebook.Empty()
	check(t, s.api.Get(t.Context(), client.ObjectKey{Name: "lab"}, object))
	site := notebook.Site{Network: job.ClusterDNS{AgentImage: "localhost/trainyard:test"}, Account: "default"}
	pod := &corev1.Pod{Spec: must(must(notebook.From(object)).StatefulSet(site)).Spec.Template.Spec}
	pod.Name = "lab-0"
	check(t, s.api.Create(t.Context(), pod, client.DryRunAll))
}

func TestAnotherInstallationKeepsItsNotebooks(t *testing.T) {
	t.Parallel()
	config := startControlPlane(filepath.Join(must(os.MkdirTemp(scratch, "")), "c")).Config
	ctx, api := t.Context(), must(client.New(config, client.Options{}))
	crd := site{t, newClient(config, "default")}.create(foreignCRD("kubeflow.org", "v1", "Notebook"))
	if rivals := must(install.FindRivals(ctx, api)); len(rivals.CRDs) > 0 {
		t.Errorf("%v would be taken over", rivals.CRDs)
	}
	check(t, install.Definitions(ctx, api))
	check(t, api.Get(ctx, client.ObjectKeyFromObject(crd), crd))
	if crd.GetGeneration() != 1 || !must(install.HasNotebooks(ctx, api)) {
		t.Errorf("its CRD has been changed: %v", crd.GetLabels())
	}
}
