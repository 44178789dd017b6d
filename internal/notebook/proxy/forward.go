package proxy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	"github.com/trainyard-ml/trainyard/internal/job"
	"github.com/trainyard-ml/trainyard/internal/notebook"
	"github.com/trainyard-ml/trainyard/internal/notebook/control"
)

const (
	// A notebook's pod and token are looked up again after rememberFor, which also asks whether its visitor may still come.
	rememberFor    = 5 * time.Second
	rememberAtMost = 256
	// noteEvery is how often the controller is told that somebody is at work.
	noteEvery = 2 * time.Second
	// A JupyterLab asks for many files at once.
	idleConnections = 16
)

// Forwarder is the Upstream of a target.
type Forwarder struct {
	control       control.Control
	transport     http.RoundTripper
	routes, noted *cache.LRUExpireCache
}

// route leads to a notebook that is serving.
type route struct {
	notebook.Notebook
	pod   *corev1.Pod
	token string
}

type routeKey struct{}

// NewForwarder returns one that has a person's rights.
func NewForwarder(notebooks control.Control) *Forwarder {
	dial := func(ctx context.Context, network, _ string) (net.Conn, error) {
		pod := ctx.Value(routeKey{}).(*route).pod
		if notebooks.Target.IsLocal() {
			return (&net.Dialer{}).DialContext(ctx, network, job.HostPort(job.LoopbackHost, notebook.PortOf(&pod.Spec)))
		}
		return notebooks.Target.DialPod(ctx, pod, notebook.PortOf(&pod.Spec))
	}
	return &Forwarder{
		control: notebooks, routes: cache.NewLRUExpireCache(rememberAtMost), noted: cache.NewLRUExpireCache(rememberAtMost),
		transport: &http.Transport{DialContext: dial, MaxIdleConnsPerHost: idleConnections, IdleConnTimeout: time.Minute, DisableCompression: true},
	}
}

var errNotServing = errors.New("not serving")

func (f *Forwarder) find(ctx context.Context, key client.ObjectKey) (*route, error) {
	if known, ok := f.routes.Get(key); ok {
		return known.(*route), nil
	}
	n, pod, err := f.control.Get(ctx, key)
	if err != nil {
		return nil, err
	} else if !n.Serving(pod) {
		return nil, errNotServing
	}
	token, err := f.control.Token(ctx, n)
	if err != nil {
		return nil, err
	}
	found := &route{n, pod, token}
	f.routes.Add(key, found, rememberFor)
	return found, nil
}

// Forward implements Upstream.
func (f *Forwarder) Forward(w http.ResponseWriter, r *http.Request, key client.ObjectKey) {
	to, err := f.find(r.Context(), key)
	if err != nil {
		f.refuse(w, r, key, err)
		return
	}
	prefix := notebook.Prefix(key.Namespace, key.Name)
	if r.URL.Path == prefix {
		http.Redirect(w, r, prefix+"/", http.StatusFound)
		return
	}
	ctx, cancel := context.WithCancel(context.WithValue(r.Context(), routeKey{}, to))
	defer cancel()
	// An open JupyterLab keeps asking, so only what changes something counts. Other servers say nothing of their use.
	if !to.IsJupyter() || r.Method != http.MethodGet && r.Method != http.MethodHead {
		go f.noteUse(ctx, to)
	}
	// A kernel may be silent for longer than the server waits for other clients.
	deadlines := http.NewResponseController(w)
	_, _ = deadlines.SetReadDeadline(time.Time{}), deadlines.SetWriteDeadline(time.Time{})
	(&httputil.ReverseProxy{
		Transport: f.transport, FlushInterval: -1, Rewrite: to.rewrite, ErrorLog: log.New(io.Discard, "", 0),
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			f.routes.Remove(key)
			f.refuse(w, r, key, err)
		},
	}).ServeHTTP(w, r.WithContext(ctx))
}

func (to *route) rewrite(request *httputil.ProxyRequest) {
	out := request.Out
	// Connections are kept by this name, so none to an earlier pod is used again.
	out.URL.Scheme, out.URL.Host, out.Host = "http", string(to.pod.UID), request.In.Host
	out.URL.RawQuery = request.In.URL.RawQuery
	if instead := to.Annotations[kubeflowv1.NotebookRewriteURI]; instead != "" {
		prefix := notebook.Prefix(to.Namespace, to.Name) + "/"
		out.URL.Path, out.URL.RawPath = strings.Replace(out.URL.Path, prefix, instead, 1), strings.Replace(out.URL.RawPath, prefix, instead, 1)
	}
	out.Header.Set("Authorization", "token "+to.token)
	headers, _ := to.Headers() // its status tells of bad ones
	for name, value := range headers {
		out.Header.Set(name, value)
	}
}

// noteUse goes on for as long as a request does, such as an editor's WebSocket.
func (f *Forwarder) noteUse(ctx context.Context, to *route) {
	pace := notebook.LookEvery / 4
	if timeout, _ := to.IdleTimeout(0); timeout > 0 {
		pace = min(pace, max(timeout/4, noteEvery))
	}
	for {
		if _, lately := f.noted.Get(to.UID); !lately {
			f.noted.Add(to.UID, true, pace)
			noting, cancel := context.WithTimeout(context.WithoutCancel(ctx), pace)
			_ = f.control.NoteUse(noting, to.Notebook) // the next request tries again
			cancel()
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pace):
		}
	}
}

func (f *Forwarder) refuse(w http.ResponseWriter, r *http.Request, key client.ObjectKey, err error) {
	summary, describeErr := f.control.Describe(r.Context(), key)
	switch {
	case errors.Is(describeErr, control.ErrNoNotebook):
		page(w, http.StatusNotFound, "The notebook is gone", "Make it again with: trainyard notebook start "+key.Name+" -n "+key.Namespace)
	case apierrors.IsForbidden(err):
		page(w, http.StatusForbidden, "You may not open this notebook", f.control.Target.Explain(err).Error())
	case describeErr != nil || summary.State == notebook.Running && !errors.Is(err, errNotServing):
		page(w, http.StatusServiceUnavailable, "The notebook cannot be reached", f.control.Target.Explain(err).Error())
	default:
		lines := []string{summary.Message}
		if summary.State == notebook.Stopped {
			lines = append(lines, "Its files are kept. Start it in the dashboard, or with: trainyard notebook start "+key.Name+" -n "+key.Namespace)
		}
		for _, finding := range summary.Findings {
			lines = append(lines, finding.Message, finding.Evidence, finding.Fix)
		}
		page(w, http.StatusServiceUnavailable, fmt.Sprintf("Notebook %s is %s", key.Name, strings.ToLower(string(summary.State))), lines...)
	}
}
