package probe

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

func parse[T any](t *testing.T, text string) *T {
	t.Helper()
	value := new(T)
	if err := yaml.UnmarshalStrict([]byte(text), value); err != nil {
		t.Fatal(err)
	}
	return value
}

func TestNetworkProbes(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		if request.URL.Path == "/moved" {
			http.Redirect(response, request, "/broken", http.StatusFound)
		} else if request.URL.RequestURI() != "/ok?a=1" || request.Header.Get("Key") != "v" {
			response.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	defer server.Close()
	target := Target{Container: parse[corev1.Container](t, fmt.Sprintf("ports: [{name: web, containerPort: %d}]", server.Listener.Addr().(*net.TCPAddr).Port))}
	for probe, passes := range map[string]bool{
		`httpGet: {port: web, path: "ok?a=1", httpHeaders: [{name: Key, value: v}]}`: true,
		`httpGet: {port: web, path: /moved}`:                                         true,
		`httpGet: {port: web, path: /broken}`:                                        false,
		`tcpSocket: {port: web}`:                                                     true,
		`tcpSocket: {port: unnamed}`:                                                 false,
	} {
		if err := target.check(t.Context(), parse[corev1.Probe](t, "timeoutSeconds: 30\n"+probe)); (err == nil) != passes {
			t.Errorf("%s: %v", probe, err)
		}
	}
}

func TestWatch(t *testing.T) {
	// Each command is the series of its results; the last one repeats.
	for container, want := range map[string]string{
		`readinessProbe: {exec: {command: [-++---+]}, successThreshold: 2, initialDelaySeconds: 5}`:             "25s ready, 55s started, 1m15s ready",
		`{startupProbe: {exec: {command: [--+]}}, livenessProbe: {exec: {command: [+--+-]}, periodSeconds: 1}}`: "20s ready, 26s The container failed its liveness probe.",
		`startupProbe: {exec: {command: ["-"]}, failureThreshold: 2}`:                                           "10s The container failed its startup probe.",
		`lifecycle: {postStart: {sleep: {seconds: 3}}}`:                                                         "3s ready",
		`lifecycle: {postStart: {exec: {command: ["-"]}}}`:                                                      "0s The container's postStart hook failed.",
	} {
		synctest.Test(t, func(t *testing.T) {
			var changes []string
			calls, began := map[string]int{}, time.Now()
			watcher := &Watcher{StartedAt: began, Warn: func(string, string) {}, Changed: func(health Health) {
				state := health.Fatal
				if state == "" {
					state = map[bool]string{true: "ready", false: "started"}[health.Ready]
				}
				changes = append(changes, fmt.Sprint(time.Since(began), " ", state))
			}}
			watcher.Target = Target{Container: parse[corev1.Container](t, container), Exec: func(_ context.Context, argv []string) error {
				series := argv[0]
				if calls[series]++; series[min(calls[series], len(series))-1] == '-' {
					return errors.New("failed")
				}
				return nil
			}}
			ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
			defer cancel()
			watcher.Watch(ctx, Initial(watcher.Target.Container))
			if got := strings.Join(changes, ", "); got != want {
				t.Errorf("%s:\n got %s\nwant %s", container, got, want)
			}
		})
	}
}
