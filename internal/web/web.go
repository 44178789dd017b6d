// Package web is the dashboard: its pages, and the routes that they call. It acts with one
// person's own credentials, so the API server decides what they see and do.
package web

import (
	"net/http"
	"strings"
	"time"

	"github.com/trainyard-ml/trainyard/internal/refusal"
	"github.com/trainyard-ml/trainyard/internal/signature"
	"github.com/trainyard-ml/trainyard/internal/target"
)

// groups are the routes, with one file to a group.
var groups = []func(*server){
	notebookRoutes,
	sessionRoutes,
	signingRoutes,
	runRoutes,
	jobRoutes,
	historyRoutes,
	logRoutes,
	metricRoutes,
	outputRoutes,
	pipelineRoutes, pipelineRunRoutes, scheduleRoutes, tuningRoutes, gpuRoutes, modelRoutes, submitRoutes,
}

// Commands is what the dashboard has the command line do, so that both do it alike.
// Each group of routes declares its own part.
type Commands interface {
	NotebookCommands
	JobCommands
	MetricCommands
	OutputCommands
	submitter
}

// Config is what a dashboard acts with.
type Config struct {
	Target   *target.Target
	Commands Commands
	// Secret is what the token and the files' signatures derive from.
	Secret string
	// Namespace is the one shown at first. Empty is all, which is for this machine alone.
	Namespace string
	// Flags make a command act on the same target, such as "--context team".
	Flags string
}

type server struct {
	Config
	mux *http.ServeMux
	now func() time.Time
}

// New returns a dashboard. It asks nothing of the target until a page does.
func New(config Config) http.Handler { return newServer(config) }

func newServer(config Config) *server {
	s := &server{Config: config, mux: http.NewServeMux(), now: time.Now}
	staticRoutes(s)
	for _, add := range groups {
		add(s)
	}
	s.mux.Handle(apiPrefix+"/", s.authenticated(func(x *request) (any, error) {
		return nil, refusal.NotFoundf("the dashboard has no route %s %.200q; reload the page", x.Method, x.URL.Path)
	}))
	return s
}

// Token opens the dashboard that has this secret.
func Token(secret string) string { return signature.Of(secret, "holder of the dashboard") }

// URL signs a browser in. The token is in the fragment, which no request carries.
func URL(base, secret string) string { return base + "/#token=" + Token(secret) }

// Beside shares a port. The browsers' handler gets the dashboard's paths and all names under localhost,
// and the programs' handler the rest.
func Beside(programs, browsers http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/" || strings.HasPrefix(r.URL.Path, "/ui/") || strings.HasSuffix(hostname(r), ".localhost") {
			browsers.ServeHTTP(w, r)
		} else {
			programs.ServeHTTP(w, r)
		}
	})
}
