package server

import (
	"context"
	"net/http"

	"github.com/trainyard-ml/trainyard/internal/report"
	"github.com/trainyard-ml/trainyard/internal/server/access"
	"github.com/trainyard-ml/trainyard/internal/store"
)

// Viewer refuses the holder of a token who may not view a namespace, and otherwise says which others they may.
type Viewer func(ctx context.Context, token, namespace string) (report.MayView, error)

// WithReports serves reports, and leaves every other request to rest.
func WithReports(rest http.Handler, reports report.Set, viewer Viewer) http.Handler {
	answer := func(x *exchange) error {
		if err := store.ValidateNamespace(x.Job.Namespace); err != nil {
			return err
		}
		mayView, err := viewer(x.ctx, x.token, x.Job.Namespace)
		if err != nil {
			return err
		}
		value, err := reports.Make(x.ctx, x.request.PathValue("report"), mayView)
		if err != nil {
			return err
		}
		return x.sendJSON(value)
	}
	mux := http.NewServeMux()
	mux.Handle("/", rest)
	mux.HandleFunc(report.Route, func(w http.ResponseWriter, r *http.Request) {
		x := newExchange(w, r, access.Read, stallTimeout)
		finish(x, answer(x))
	})
	return mux
}
