package web

import (
	"context"
	"net"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ml/trainyard/internal/notebook"
	"github.com/trainyard-ml/trainyard/internal/notebook/control"
	"github.com/trainyard-ml/trainyard/internal/notebook/proxy"
)

// NotebookCommands is the notebooks' part of Commands.
type NotebookCommands interface {
	Notebooks(ctx context.Context) control.Control
}

func notebookRoutes(s *server) {
	const one = " /notebooks/{namespace}/{name}"
	s.api("GET /notebooks", (*request).notebooks)
	change := func(route string, work func(x *request, notebooks control.Control, key client.ObjectKey, o notebook.Options) error) {
		s.api(route, func(x *request) (any, error) { return x.changeNotebook(work) })
	}
	change("POST"+one, func(x *request, notebooks control.Control, key client.ObjectKey, o notebook.Options) error {
		return notebooks.Create(x.ctx, key, o)
	})
	change("POST"+one+"/resize", func(x *request, notebooks control.Control, key client.ObjectKey, o notebook.Options) error {
		_, err := notebooks.Resize(x.ctx, key, o, true)
		return err
	})
	for verb, stopped := range map[string]bool{"/start": false, "/stop": true} {
		change("POST"+one+verb, func(x *request, notebooks control.Control, key client.ObjectKey, _ notebook.Options) error {
			return notebooks.SetStopped(x.ctx, key, stopped)
		})
	}
	change("POST"+one+"/delete", func(x *request, notebooks control.Control, key client.ObjectKey, _ notebook.Options) error {
		_, err := notebooks.Remove(x.ctx, key, x.query("purge") != "")
		return err
	})
}

func (x *request) notebooks() (any, error) {
	summaries, err := x.Commands.Notebooks(x.ctx).List(x.ctx, x.namespace())
	_, port, _ := net.SplitHostPort(x.Host) // the browser's, which a tunnel may have changed
	for i, summary := range summaries {
		summaries[i].URL = proxy.Doors(x.Secret).URL(client.ObjectKey{Namespace: summary.Namespace, Name: summary.Name}, port)
	}
	return summaries, err
}

// changeNotebook answers with the warnings.
func (x *request) changeNotebook(work func(*request, control.Control, client.ObjectKey, notebook.Options) error) (any, error) {
	var options notebook.Options
	if err := x.decode(&options, smallBody); err != nil {
		return nil, err
	}
	notebooks, warnings := x.Commands.Notebooks(x.ctx), []string{}
	notebooks.Warn = func(text string) { warnings = append(warnings, text) }
	err := work(x, notebooks, client.ObjectKey{Namespace: x.namespace(), Name: x.PathValue("name")}, options)
	return map[string][]string{"warnings": warnings}, err
}
