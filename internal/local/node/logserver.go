package node

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/trainyard-ml/trainyard/internal/local/node/lifecycle"
	"github.com/trainyard-ml/trainyard/internal/local/node/podlog"
	"github.com/trainyard-ml/trainyard/internal/local/node/shim"
	"github.com/trainyard-ml/trainyard/internal/report"
)

const (
	maxRequestBytes = 64 << 10
	requestTimeout  = 10 * time.Second
	maxSinceSeconds = 100 * 365 * 24 * 3600
)

// serveLogs answers the API server's requests for logs, and commands' for reports, until ctx ends.
func (n *node) serveLogs(ctx context.Context, listener net.Listener) error {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /containerLogs/{namespace}/{pod}/{container}", n.containerLogs)
	routes.HandleFunc(report.Route, n.serveReport)
	for route, command := range map[string]string{"/exec/": "exec", "/attach/": "attach", "/portForward/": "port-forward"} {
		routes.HandleFunc(route, func(response http.ResponseWriter, _ *http.Request) {
			http.Error(response, "Trainyard's local mode has no "+command+": pods run on this machine, "+
				"so reach their ports at 127.0.0.1 and read their output with `kubectl logs -f`", http.StatusBadRequest)
		})
	}
	server := &http.Server{Handler: routes, TLSConfig: n.TLS.Clone(), ReadHeaderTimeout: requestTimeout, MaxHeaderBytes: maxRequestBytes}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.ServeTLS(listener, "", ""); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (n *node) containerLogs(response http.ResponseWriter, request *http.Request) {
	key, container := request.PathValue("namespace")+"/"+request.PathValue("pod"), request.PathValue("container")
	object, _, _ := n.pods.GetByKey(key)
	pod, found := object.(*corev1.Pod)
	if !found || containerSpec(pod, container) == nil {
		http.Error(response, fmt.Sprintf("container %q of pod %s is not on this node", container, key), http.StatusNotFound)
		return
	}
	query, err := parseLogQuery(request.URL.Query(), time.Now())
	var run shim.Run
	if err == nil {
		run, err = n.chooseRun(pod, container, query.previous)
	}
	if err != nil {
		http.Error(response, err.Error(), http.StatusBadRequest)
		return
	}
	if query.follow {
		query.FollowUntil = run.Ended()
	}
	response.Header().Set("Content-Type", "text/plain")
	out := flushingWriter{response}
	_, _ = out.Write(nil) // A follower gets the headers before there is any output.
	if err := podlog.Copy(request.Context(), out, string(run), query.Options); err != nil && request.Context().Err() == nil {
		slog.Warn("cannot send a log", "pod", key, "container", container, "error", err)
		panic(http.ErrAbortHandler) // So that the client does not take it for complete.
	}
}

// chooseRun returns the latest run or, for previous, that of the status's lastState.
func (n *node) chooseRun(pod *corev1.Pod, container string, previous bool) (shim.Run, error) {
	dir, status := podDirOf(n.Dir, pod.UID), containerStatus(pod, container)
	numbers := dir.runNumbers(container)
	if previous {
		// During a back-off, lastState is the latest run.
		last := status.LastTerminationState.Terminated
		if len(numbers) > 0 && last != nil && last.ContainerID == lifecycle.RunID(pod.UID, container, numbers[0]) {
			return dir.run(container, numbers[0]), nil
		}
		if len(numbers) < 2 {
			return "", fmt.Errorf("previous terminated container %q in pod %q not found", container, pod.Name)
		}
		return dir.run(container, numbers[1]), nil
	}
	for _, number := range numbers {
		if run := dir.run(container, number); run.Began() {
			return run, nil
		}
	}
	if status.State.Terminated != nil || lifecycle.Terminal(pod.Status.Phase) {
		return "", fmt.Errorf("container %q in pod %q has no log: it never started", container, pod.Name)
	}
	reason := lifecycle.ReasonCreating
	if status.State.Waiting != nil {
		reason = status.State.Waiting.Reason
	}
	return "", fmt.Errorf("container %q in pod %q is waiting to start: %s", container, pod.Name, reason)
}

type logQuery struct {
	podlog.Options
	follow, previous bool
}

func parseLogQuery(values url.Values, now time.Time) (logQuery, error) {
	var errs error
	flag := func(name string) bool {
		set, _ := strconv.ParseBool(values.Get(name))
		return set
	}
	number := func(name string) *int64 {
		if !values.Has(name) {
			return nil
		}
		value, err := strconv.ParseInt(values.Get(name), 10, 64)
		if err != nil || value < 0 {
			errs = errors.Join(errs, fmt.Errorf("%s must be a whole number, 0 or more", name))
		}
		return &value
	}
	query := logQuery{follow: flag("follow"), previous: flag("previous")}
	query.Timestamps, query.TailLines = flag("timestamps"), number("tailLines")
	if limit := number("limitBytes"); limit != nil {
		query.LimitBytes = *limit
	}
	if seconds := number("sinceSeconds"); seconds != nil {
		query.Since = now.Add(-time.Duration(min(*seconds, maxSinceSeconds)) * time.Second)
	}
	if values.Has("sinceTime") {
		var err error
		if query.Since, err = time.Parse(time.RFC3339, values.Get("sinceTime")); err != nil {
			errs = errors.Join(errs, errors.New("sinceTime must be in RFC 3339 form"))
		}
	}
	return query, errs
}

type flushingWriter struct{ response http.ResponseWriter }

func (w flushingWriter) Write(data []byte) (int, error) {
	count, err := w.response.Write(data)
	if err != nil {
		return count, err
	}
	return count, http.NewResponseController(w.response).Flush()
}
