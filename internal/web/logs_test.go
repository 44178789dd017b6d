package web

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/trainyard-ml/trainyard/internal/store/remote"
	"github.com/trainyard-ml/trainyard/internal/target"
)

// olderCluster has an installation that lacks the routes of a log's chunks, and a pod that has printed one line.
func olderCluster(t *testing.T) *target.Target {
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch route := r.URL.Path; {
		case strings.HasSuffix(route, "/chunks"):
			w.Header().Set(remote.ErrorHeader, "invalid")
			http.Error(w, remote.NoRoute, http.StatusBadRequest)
		case strings.HasSuffix(route, "/pods/p"):
			fmt.Fprint(w, `{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p", "namespace": "a", "uid": "u"}, "status": {"containerStatuses": [{"name": "c", "state": {"running": {}}}]}}`)
		case strings.HasSuffix(route, "/pods/p/log"):
			fmt.Fprintln(w, "2030-01-02T03:04:05Z from the node")
		default:
			fmt.Fprint(w, "{}")
		}
	}))
	t.Cleanup(api.Close)
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	text := fmt.Sprintf("{clusters: [{name: c, cluster: {server: %q}}], contexts: [{name: c, context: {cluster: c}}]}", api.URL)
	if err := os.WriteFile(kubeconfig, []byte("# YAML\n"+text), 0o600); err != nil {
		t.Fatal(err)
	}
	older, err := target.Cluster(kubeconfig, "c", rest.NoWarnings{})
	if err != nil {
		t.Fatal(err)
	}
	return older
}

func TestAnOlderInstallationShowsTheNodesLinesAndSaysWhy(t *testing.T) {
	got := answerTo(New(Config{Target: olderCluster(t), Secret: testSecret}), "GET /ui/api/logs/a/job/uid/0_r_1_u_c_0_main?from=0.0&pod=p", "", signedIn)
	for _, want := range []string{`"text":"from the node"`, `"grows":true`, "too old to read a stored log in pages", "trainyard install"} {
		if !strings.Contains(got.Body.String(), want) {
			t.Errorf("%s is not in: %s", want, got.Body)
		}
	}
}
