package operator

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
)

func TestUsageComesFromTheMetricsAPI(t *testing.T) {
	for answer, want := range map[string]string{
		`{"items": [{"metadata": {"name": "a"}, "usage": {"cpu": "250000000n", "memory": "2048Ki"}}]}`: "map[a:[250m cpu 2Mi memory]] <nil>",
		"": "map[] the cluster has no metrics-server",
	} {
		routes := http.NewServeMux()
		if answer != "" {
			routes.HandleFunc("/apis/metrics.k8s.io/v1beta1/nodes", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, answer) })
		}
		server := httptest.NewServer(routes)
		used, err := nodeUsage(typedcorev1.NewForConfigOrDie(&rest.Config{Host: server.URL}).RESTClient())(t.Context())
		if got := fmt.Sprint(used, " ", err); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		server.Close()
	}
}
