package proxy

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	"github.com/trainyard-ml/trainyard/internal/notebook"
)

type echo struct{}

func (echo) Forward(w http.ResponseWriter, r *http.Request, key client.ObjectKey) {
	fmt.Fprint(w, key, " ", r.Header.Get("Cookie"))
}

func TestWhoIsLetIn(t *testing.T) {
	doors := Doors("secret")
	address := func(doors Doors, name string) *url.URL {
		parsed, _ := url.Parse(doors.URL(client.ObjectKey{Namespace: "team", Name: name}, "8000"))
		return parsed
	}
	lab, other := address(doors, "lab"), address(doors, "other")
	page, cookie := "http://"+lab.Host+lab.Path, "Cookie: "+lab.RawQuery
	handler := Serve(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTeapot) }), doors, echo{})
	for name, c := range map[string]struct {
		method, url string
		headers     []string
		status      int
		shows       string
	}{
		"the printed address":        {url: lab.String() + "&file=a", status: 302, shows: "Location:[/notebook/team/lab/?file=a]"},
		"its cookie":                 {url: lab.String(), status: 302, shows: "HttpOnly; SameSite=Lax"},
		"with the cookie":            {url: page, headers: []string{cookie + `; user="a|b"`}, status: 200, shows: `team/lab user="a|b"`},
		"through a tunnel":           {url: strings.Replace(page, "8000", "9000", 1), headers: []string{cookie}, status: 200},
		"its own page":               {method: "POST", url: page, headers: []string{cookie, "Origin: http://" + lab.Host, "Sec-Fetch-Site: same-origin"}, status: 200},
		"a link from the dashboard":  {url: page, headers: []string{cookie, "Sec-Fetch-Site: cross-site", "Sec-Fetch-Mode: navigate", "Sec-Fetch-Dest: document"}, status: 200},
		"nothing":                    {url: page, status: 401},
		"an empty key":               {url: page + "?trainyard-key=", headers: []string{"Cookie: trainyard-key="}, status: 401},
		"another notebook's key":     {url: page + "?" + other.RawQuery, headers: []string{"Cookie: " + other.RawQuery}, status: 401},
		"another secret's key":       {url: page + "?" + address("guess", "lab").RawQuery, status: 401},
		"another notebook's path":    {url: "http://" + lab.Host + other.Path + "?" + other.RawQuery, headers: []string{cookie}, status: 404},
		"another notebook's page":    {url: page, headers: []string{cookie, "Origin: http://" + other.Host}, status: 403},
		"another port's page":        {url: page, headers: []string{cookie, "Origin: http://" + lab.Hostname() + ":1"}, status: 403},
		"a sandboxed page":           {method: "POST", url: page, headers: []string{cookie, "Origin: null"}, status: 403},
		"a frame of another site":    {url: page, headers: []string{cookie, "Sec-Fetch-Site: cross-site", "Sec-Fetch-Mode: navigate", "Sec-Fetch-Dest: iframe"}, status: 403},
		"the dashboard on its host":  {url: "http://" + lab.Host + "/ui/api/session", headers: []string{cookie}, status: 404},
		"it on the dashboard's host": {url: "http://127.0.0.1:8000" + lab.Path, headers: []string{cookie}, status: http.StatusTeapot},
		"a name that was rebound":    {url: "http://" + lab.Hostname() + ".example.com:8000" + lab.Path, headers: []string{cookie}, status: http.StatusTeapot},
		"a link of Kubeflow's":       {url: "http://" + lab.Host + "/pipeline/", status: 302, shows: "Location:[http://127.0.0.1:8000/]"},
	} {
		request, response := httptest.NewRequest(c.method, c.url, nil), httptest.NewRecorder()
		for _, header := range c.headers {
			key, value, _ := strings.Cut(header, ": ")
			request.Header.Set(key, value)
		}
		handler.ServeHTTP(response, request)
		if shown := fmt.Sprint(response.Header(), response.Body); response.Code != c.status || !strings.Contains(shown, c.shows) {
			t.Errorf("%s: got %d with %s, want %d with %q", name, response.Code, shown, c.status, c.shows)
		}
	}
}

func TestKubeflowsAnnotationsShapeTheRequest(t *testing.T) {
	for want, annotations := range map[string]map[string]string{
		"/notebook/team/lab/a%2Fb?x=1;y token T ":  nil,
		"/a%2Fb?x=1;y token T /notebook/team/lab/": {kubeflowv1.NotebookRewriteURI: "/", kubeflowv1.NotebookHeaders: `{"X-RStudio-Root-Path": "/notebook/team/lab/"}`},
	} {
		to := &route{notebook.New("team", "lab", "", "home"), &corev1.Pod{}, "T"}
		to.Annotations = annotations
		in := httptest.NewRequest(http.MethodGet, "/notebook/team/lab/a%2Fb?x=1;y", nil)
		out := in.Clone(t.Context())
		to.rewrite(&httputil.ProxyRequest{In: in, Out: out})
		if got := fmt.Sprint(out.URL.RequestURI(), " ", out.Header.Get("Authorization"), " ", out.Header.Get("X-RStudio-Root-Path")); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestNoticesKeepTextAsText(t *testing.T) {
	response := httptest.NewRecorder()
	if page(response, http.StatusServiceUnavailable, "<b>", "<script>"); strings.Contains(response.Body.String(), "<script>") || strings.Contains(response.Body.String(), "<b>") {
		t.Error(response.Body)
	}
}
