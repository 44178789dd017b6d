//go:build e2e

package e2e

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"time"

	"github.com/gorilla/websocket"
	corev1 "k8s.io/api/core/v1"
)

// notebooks need JupyterLab: on a cluster in an image, and on one machine in its environment.
var notebooks = []scenario{
	{"dashboard", as(certificateUser, workInBrowser)},
	{"notebook-manifest", as(pluginUser, guardAndCullKubeflowsNotebook)},
}

func (s *session) jupyterImage() string {
	s.Helper()
	if !s.isCluster {
		return ""
	}
	return requireEnv(s.T, "TRAINYARD_E2E_JUPYTER_IMAGE")
}

type notebookSummary struct {
	Name, State, Message, Memory, URL string
	Findings                          []struct{ ID, Message, Evidence string }
}

func (s *session) notebook(name string) notebookSummary {
	s.Helper()
	var all []notebookSummary
	s.trainyard("notebook", "ls", "-o", "json").decode(&all)
	for _, one := range all {
		if one.Name == name {
			return one
		}
	}
	return notebookSummary{}
}

// jupyter is a client of a notebook's server, which has come in by the address that "notebook start" prints.
type jupyter struct {
	*session
	base   *url.URL
	client *http.Client
}

// dialLoopback does for Go what browsers do for names under localhost.
func dialLoopback(ctx context.Context, network, address string) (net.Conn, error) {
	_, port, _ := net.SplitHostPort(address)
	return (&net.Dialer{}).DialContext(ctx, network, "127.0.0.1:"+port)
}

func (s *session) startNotebook(name string, flags ...string) jupyter {
	s.Helper()
	var started notebookSummary
	s.Cleanup(s.serve(&started, s.isCluster, append([]string{"notebook", "start", name}, flags...)...))
	base, err := url.Parse(started.URL)
	s.check(err)
	jar, _ := cookiejar.New(nil)
	j := jupyter{s, base, &http.Client{Jar: jar, Transport: &http.Transport{DialContext: dialLoopback}, Timeout: awaitTimeout}}
	j.ask(http.StatusUnauthorized, http.MethodGet, "api/kernels", "")
	s.wantIn(j.ask(http.StatusOK, http.MethodGet, "?"+base.RawQuery, ""), "JupyterLab")
	return j
}

func (j jupyter) address(route string) string {
	return "http://" + j.base.Host + j.base.Path + route
}

func (j jupyter) ask(status int, method, route, body string) string {
	j.Helper()
	request, err := http.NewRequestWithContext(j.Context(), method, j.address(route), strings.NewReader(body))
	j.check(err)
	response, err := j.client.Do(request)
	j.check(err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if j.check(err); response.StatusCode != status {
		j.Fatalf("%s %s: got %s, want %d:\n%s", method, route, response.Status, status, answer)
	}
	return string(answer)
}

// startInTerminal types a command, waits for a text from it, and closes the terminal's tab.
func (j jupyter) startInTerminal(command, awaited string) {
	j.Helper()
	j.ask(http.StatusOK, http.MethodPost, "api/terminals", `{"name": "work"}`)
	socket, response, err := (&websocket.Dialer{NetDialContext: dialLoopback, Jar: j.client.Jar}).Dial("ws"+strings.TrimPrefix(j.address("terminals/websocket/work"), "http"), nil)
	j.check(err)
	defer response.Body.Close()
	defer socket.Close()
	j.check(socket.SetReadDeadline(time.Now().Add(awaitTimeout)))
	j.check(socket.WriteJSON([]string{"stdin", command + "\n"}))
	for shown := ""; !strings.Contains(shown, awaited); {
		_, message, err := socket.ReadMessage()
		if shown += string(message); err != nil {
			j.Fatalf("the terminal showed %q, and then: %v", shown, err)
		}
	}
}

// keepHomeOfNotebook needs no mount namespace.
func keepHomeOfNotebook(s *session) {
	lab := s.startNotebook("lab")
	lab.ask(http.StatusCreated, http.MethodPut, "api/contents/notes.txt", `{"type": "file", "format": "text", "content": "still here"}`)
	s.wantIn(s.trainyard("notebook", "start", "lab", "--memory", "1Gi").exits(1).stderr, "ends its kernels", "notebook resize lab")

	s.trainyard("notebook", "stop", "lab").ok()
	s.awaitNoPods()
	s.wantIn(lab.ask(http.StatusServiceUnavailable, http.MethodGet, "lab", ""), "Notebook lab is stopped")
	s.trainyard("notebook", "rm", "lab").ok()
	s.wantIn(s.startNotebook("lab").ask(http.StatusOK, http.MethodGet, "files/notes.txt", ""), "still here")

	s.trainyard("notebook", "rm", "lab", "--purge").ok()
	s.kubectl("wait", "persistentvolumeclaim/lab-home", "--for", "delete", "--timeout", awaitTimeout.String()).ok()
}

// As Kubeflow's images do, it listens everywhere and switches the token off.
const kubeflowsNotebook = `apiVersion: kubeflow.org/v1beta1
kind: Notebook
metadata:
  name: theirs
spec:
  template:
    spec:
      serviceAccountName: default-editor
      containers:
        - name: theirs
          image: %q
          env: [{name: HOME, value: %q}]
          workingDir: %[2]q
          command: [sh, -c, 'exec %s lab --ip=0.0.0.0 --port=8888 --no-browser --allow-root --ServerApp.token="" --ServerApp.password="" --ServerApp.allow_origin="*" --ServerApp.base_url="$NB_PREFIX"']
`

func guardAndCullKubeflowsNotebook(s *session) {
	home, program := "/tmp", "jupyter"
	if !s.isCluster {
		home, program = s.TempDir(), s.pythonOf("jupyter")+" -m jupyter"
	}
	s.create(fmt.Sprintf(kubeflowsNotebook, cmp.Or(s.jupyterImage(), "unused"), home, program))
	lab := s.startNotebook("theirs")
	s.kubectl("wait", "notebook/theirs", "--for", "condition=Guarded", "--for", "jsonpath={.status.readyReplicas}=1", "--timeout", awaitTimeout.String()).ok()
	s.wantIn(s.kubectl("get", "statefulsets").ok(), "theirs")
	s.wantStrangerRefused(s.pods()["theirs-0"])

	// Each kind of work must outlast the timeout twice over, by the notebook's own account. Neither prints anything.
	outlast := func() {
		s.Helper()
		since := time.Now()
		s.await(func() error {
			if summary := s.notebook("theirs"); summary.State != "Running" {
				s.Fatalf("a notebook at work is %+v", summary)
			}
			last, _ := time.Parse(time.RFC3339, s.kubectl("get", "notebook/theirs", "-o", `jsonpath={.metadata.annotations.notebooks\.kubeflow\.org/last-activity}`).ok())
			if last.Sub(since) < 12*time.Second {
				return fmt.Errorf("its last activity was at %s", last)
			}
			return nil
		})
	}
	lab.startInTerminal(`echo $((6*7))started; until [ -e next ]; do sleep 2; done; python3 -c '
import os, time
while not os.path.exists("end"): sum(range(2_000_000)); time.sleep(0.05)' &`, "42started")
	s.trainyard("notebook", "resize", "theirs", "--idle-timeout", "6s").ok()
	outlast()
	lab.ask(http.StatusCreated, http.MethodPut, "api/contents/next", `{"type": "file", "format": "text", "content": ""}`)
	outlast()
	lab.ask(http.StatusCreated, http.MethodPut, "api/contents/end", `{"type": "file", "format": "text", "content": ""}`)
	s.await(func() error { return contains(fmt.Sprint(s.notebook("theirs")), "Stopped", "idle") })
	s.awaitNoPods()
}

// wantStrangerRefused asks a notebook's own port for its kernels: on a cluster from another pod, as the test cluster enforces no NetworkPolicy.
func (s *session) wantStrangerRefused(notebook corev1.Pod) {
	s.Helper()
	base := fmt.Sprintf("http://%s:%d/notebook/%s/theirs/api", notebook.Status.PodIP, notebook.Spec.Containers[0].Ports[0].ContainerPort, s.namespace)
	ask := []string{"busybox", "sh", "-c", `busybox wget -Y off -qO- "$0"; busybox wget -Y off -qO- --post-data '{}' "$0/kernels" 2>&1; busybox wget -Y off -qO- "$0/kernels" 2>&1; true`, base}
	var answers string
	if s.isCluster {
		s.wantIn(s.kubectl("get", "services,networkpolicies").ok(), "80/TCP", "notebook-name=theirs")
		s.kubectl(append([]string{"run", "stranger", "--restart", "Never", "--image", s.image, "--command", "--"}, ask...)...).ok()
		s.kubectl("wait", "pod/stranger", "--for", "jsonpath={.status.phase}=Succeeded", "--timeout", awaitTimeout.String()).ok()
		answers = s.kubectl("logs", "stranger").ok()
		s.kubectl("delete", "pod", "stranger").ok()
	} else {
		answers = s.command(ask[0], ask[1:]...).ok()
	}
	if s.wantIn(answers, `"version"`); strings.Count(answers, "403 Forbidden") != 2 {
		s.Errorf("a stranger was not refused twice:\n%s", answers)
	}
}

func explainNotebookThatCannotStart(s *session) {
	start := []string{"notebook", "start", "lab", "--image", s.jupyterImage()}
	s.admin().kubectl("create", "quota", "small", "--hard", "requests.memory=100Mi").ok()
	s.admin().kubectl("wait", "quota/small", "--for", "jsonpath={.status.used}", "--timeout", awaitTimeout.String()).ok()
	s.wantIn(s.trainyard(start...).exits(1).stderr, "exceeded quota: small")
	s.admin().kubectl("delete", "quota", "small").ok()
	s.awaitPods(corev1.PodRunning, "lab-0")

	s.wantIn(s.trainyard("notebook", "resize", "lab", "--memory", "64Ti").exits(1).stderr, "more than any node has", "--memory")
	s.wantIn(s.trainyard("notebook", "resize", "lab", "--memory", "1Gi", "--node-pool", "absent").exits(1).stderr, "No node takes the notebook", "--node-pool")
	s.trainyard("notebook", "resize", "lab", "--node-pool", "kubernetes.io/hostname=node2").ok()
	if node := s.pods()["lab-0"].Spec.NodeName; node != "node2" {
		s.Errorf("the notebook is on %q, want node2", node)
	}
}
